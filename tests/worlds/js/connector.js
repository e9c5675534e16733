// The `connector` world: keeps the last delivery in the store.
import { set } from "alice:addon/store@1.0.0";

/** @type {typeof import("alice:addon/manifest@1.0.0")} */
export const manifest = {
  describe: () =>
    JSON.stringify({
      manifestVersion: 1,
      name: "world-check",
      version: "1.0.0",
      description: "Implements a world in JavaScript.",
      capabilities: { store: true },
      connector: { push: true, media: false },
    }),
};

/** @type {typeof import("alice:addon/sender@1.0.0")} */
export const sender = {
  send(delivery) {
    set("last", new TextEncoder().encode(delivery));
    return "{}";
  },
};

/** @type {typeof import("alice:addon/health@1.0.0")} */
export const health = { check: () => JSON.stringify({ ok: true }) };
