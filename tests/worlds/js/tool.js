// The `tool` world: counts its calls in the store.
import { get, set } from "alice:addon/store@1.0.0";

/** @type {typeof import("alice:addon/manifest@1.0.0")} */
export const manifest = {
  describe: () =>
    JSON.stringify({
      manifestVersion: 1,
      name: "world-check",
      version: "1.0.0",
      description: "Implements a world in JavaScript.",
      capabilities: { store: true },
    }),
};

/** @type {typeof import("alice:addon/tools@1.0.0")} */
export const tools = {
  listTools: () =>
    JSON.stringify([
      { name: "count", description: "Counts its calls.", inputSchema: { type: "object" }, readOnly: false },
    ]),
  call(name) {
    if (name !== "count") throw { code: "not-found", message: `There is no tool named ${name}.` };
    const text = String(Number(new TextDecoder().decode(get("count"))) + 1);
    set("count", new TextEncoder().encode(text));
    return JSON.stringify({ text });
  },
};
