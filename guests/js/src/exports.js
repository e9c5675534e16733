// Turns an addon's module into the component's exports. Only the build's entry point calls this.
import { Failure } from "./failure.js";
import { NetworkError } from "./fetch.js";
import { manifestOf } from "./manifest.js";
import { outputOf } from "./output.js";
import { Subscription } from "./runtime.js";
import { describeCrash } from "./stack.js";

/** @import { Connector, Tool } from "./types.js" */

/**
 * A tool, as the build found it.
 * @typedef {object} Found
 * @property {Tool} tool
 * @property {string} exported The function's name.
 * @property {(string | null)[]} parameters Each one's argument, or `null` for one that is destructured.
 */

/**
 * @typedef {object} Built
 * @property {import("./manifest.js").Identity} identity
 * @property {Found[]} tools
 * @property {import("./stack.js").Lines} lines
 * @property {() => never} abort Ends the instance with a trap.
 */

/** @type {Record<string, number>} */
const STATUSES = { invalid: 400, denied: 403, "not-found": 404, quota: 429, unavailable: 503 };

/**
 * Has every export. The component's world says which of them count.
 * @param {import("./manifest.js").Declarations & Record<string, unknown>} addon
 * @param {Built} built
 */
export function exportsOf(addon, { identity, tools, lines, abort }) {
  const manifest = JSON.stringify(manifestOf(identity, addon, tools.length > 0));
  const connector = /** @type {Required<Connector>} */ (addon.connector);

  /**
   * Runs the author's code. A failure goes to `failed`, and anything else that is thrown is a crash.
   * @template T
   * @param {() => Promise<T>} work
   * @param {(failure: Failure) => T} [failed]
   * @returns {Promise<T>}
   */
  async function guard(work, failed = throwAsResult) {
    try {
      return await work();
    } catch (thrown) {
      if (thrown instanceof Failure) return failed(thrown);
      if (thrown instanceof NetworkError) return failed(new Failure(thrown.message, "unavailable"));
      console.error(describeCrash(thrown, lines));
      return abort();
    }
  }

  /** @type {(name: string, json: string) => Promise<string>} */
  async function call(name, json) {
    const found = tools.find(({ tool }) => tool.name === name);
    if (!found) throw new Failure(`This addon has no tool ${name}.`, "not-found");
    const args = JSON.parse(json);
    const values = found.parameters.map((key) => (key === null ? args : Object.hasOwn(args, key) ? args[key] : undefined));
    const tool = /** @type {(...values: unknown[]) => unknown} */ (addon[found.exported]);
    return encode(outputOf(await tool(...values)));
  }

  return {
    manifest: { describe: () => manifest },
    instructions: { body: () => addon.instructions },
    tools: {
      listTools: () => JSON.stringify(tools.map(({ tool }) => tool)),
      /** @type {typeof call} */
      call: (name, json) => guard(() => call(name, json)),
    },
    sender: {
      /** @param {string} delivery */
      send: (delivery) => guard(async () => encode((await connector.send(JSON.parse(delivery))) ?? {})),
    },
    streamer: {
      /** @type {(target: string, reply: import("./imports.js").RawSubscription) => Promise<string>} */
      sendStream: (target, reply) =>
        guard(async () => encode((await connector.sendStream(JSON.parse(target), new Subscription(reply))) ?? {})),
    },
    receiver: { run: () => guard(async () => void (await connector.run())) },
    health: {
      check: () =>
        guard(
          async () => encode((await connector.health?.()) ?? { ok: true }),
          ({ message }) => encode({ ok: false, detail: message }),
        ),
    },
    /** @param {Request} request */
    serve: (request) =>
      guard(
        async () => connector.serve(request),
        ({ code, message }) => Response.json({ error: message }, { status: STATUSES[code] ?? 500 }),
      ),
  };
}

/**
 * The bindings take a thrown value that is not an `Error` as the `err` of a result.
 * @param {Failure} failure
 * @returns {never}
 */
function throwAsResult({ code, message }) {
  throw { code, message };
}

/**
 * Cutting a string can leave half of an emoji, whose escape is not valid JSON to the host.
 * @param {unknown} document
 * @returns {string}
 */
function encode(document) {
  return JSON.stringify(document, (_, value) => (typeof value === "string" ? value.toWellFormed() : value));
}
