// A pack that uses what the templates and the conformance tool leave out of the SDK.
import ms from "ms";
import * as alice from "#alice";
import { type Capabilities, defineConnector, defineSettings, Failure, fs, type Integer, Output, store } from "#alice";

export const capabilities: Capabilities = {
  read: ["workspace"],
  write: ["workspace"],
  http: ["*"],
  store: true,
  memory: true,
  sessions: true,
  schedule: true,
  notify: true,
  skills: true,
  tools: ["read_file"],
};

export const instructions = "Warm the pot first.";

export const settings = defineSettings({
  city: { description: "A city.", default: "Oslo" },
  socketUrl: { description: "Where the connector listens." },
});

/**
 * Reads a duration with a package from npm.
 * @readOnly
 */
export function duration(text: string, times: Integer = 1): number {
  return ms(text) * times;
}

/**
 * Returns what a snapshot could freeze.
 * @readOnly
 */
export async function chance() {
  const before = Date.now();
  await new Promise((done) => setTimeout(done, 20));
  return { random: Math.random(), uuid: crypto.randomUUID(), now: Date.now(), slept: Date.now() - before };
}

/**
 * Fails on purpose.
 * @readOnly
 */
export async function refuse(): Promise<never> {
  throw new Failure("There is no tea left.", "not-found");
}

/**
 * Sends a request.
 * @readOnly
 */
export async function request(url: string): Promise<string> {
  const response = await fetch(url);
  return `${response.status} ${await response.text()}`;
}

/** Uses every file function. */
export function shuffle() {
  const big = new Uint8Array(2_500_000).fill(7);
  fs.mkdir("a/b");
  fs.write("a/b/big", big);
  fs.write("a/one.txt", "é");
  fs.append("/workspace/a/one.txt", "2");
  fs.rename("a/one.txt", "two.txt");
  // More than an instance may have open at once.
  for (let count = 0; count < 1100; count++) fs.readBytes("two.txt");
  const seen = { list: fs.list("a"), mounts: fs.list("/"), size: fs.stat("a/b/big").size, last: fs.readBytes("a/b/big").at(-1) };
  fs.remove("a", { recursive: true });
  const attempts = [() => fs.readText("a"), () => fs.readText("."), () => fs.readText("../x"), () => fs.mkdir("two.txt")];
  return { ...seen, left: fs.exists("a"), failures: attempts.map(codeOf) };
}

/** Uses every service. */
export function serve() {
  store.setJson("count", 1);
  const swaps = [store.compareAndSwap("count", "1", "2"), store.compareAndSwap("count", undefined, "3")];
  store.set("gone", "x");
  store.delete("gone");
  alice.memory.save("The kettle is blue.");
  alice.notify.post({ text: "Tea is ready." });
  return {
    city: settings.get().city,
    handle: alice.config.context().instance.handle,
    store: [swaps, store.getJson("count"), store.keys(), store.get("gone") ?? null],
    found: [alice.memory.search("zebra"), alice.memory.searchSessions("zebra"), alice.schedule.jobs()],
    job: alice.schedule.add({ prompt: "Boil.", every: "2h" }).prompt,
    tools: alice.catalog.available().map(({ name }) => name),
    failures: [() => alice.skills.read("no-such-skill"), () => alice.catalog.invoke("bash")].map(codeOf),
  };
}

/**
 * Makes a file for the chat.
 * @readOnly
 */
export function attach(): Output {
  const data = new Uint8Array([0, 255, 1]);
  return new Output("🫖".slice(0, 1), { attachments: [{ name: "a.bin", mediaType: "application/octet-stream", data }] });
}

export const connector = defineConnector({
  push: true,
  capabilities: { websocket: ["{socketUrl}"] },
  run() {
    const socket = alice.websocket.connect(settings.get().socketUrl ?? "");
    const frame = socket.receive(30_000);
    if (frame?.type !== "text") throw new Failure("Nothing came.", "rejected");
    const { cursor } = alice.runtime.dispatch({ chat: "kitchen", text: frame.data, private: true, subscribed: true });
    const events = alice.runtime.subscribe("kitchen", cursor);
    for (let batch = events.next(30_000); batch?.length; batch = events.next(30_000)) {
      const done = batch.find((event) => event.type === "turn" && event.state === "done");
      if (done?.type !== "turn") continue;
      socket.send(`subscribed: ${done.text}`);
      break;
    }
    events.close();
    socket.close();
    alice.runtime.dispatch({ chat: "kitchen", text: "Is it ready?", private: true });
  },
  send() {},
  sendStream(_target, reply) {
    for (let batch = reply.next(30_000); batch; batch = reply.next(30_000)) {
      const last = batch.find((event) => event.type === "deliver");
      if (last?.type !== "deliver") continue;
      const socket = alice.websocket.connect(settings.get().socketUrl ?? "");
      socket.send(`streamed: ${last.delivery.text}`);
      socket.close();
      return;
    }
  },
});

function codeOf(attempt: () => unknown): string {
  try {
    attempt();
    return "none";
  } catch (error) {
    if (error instanceof Failure) return error.code;
    throw error;
  }
}
