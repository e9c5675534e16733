// The `streaming-connector` world: says hello once, and waits for each reply.
import { dispatch } from "alice:addon/runtime@1.0.0";
import { sender } from "./connector.js";

export { health, manifest, sender } from "./connector.js";

/** @type {typeof import("alice:addon/receiver@1.0.0")} */
export const receiver = {
  run() {
    dispatch(JSON.stringify({ chat: "check", text: "hello" }));
  },
};

/** @type {typeof import("alice:addon/streamer@1.0.0")} */
export const streamer = {
  sendStream(_target, reply) {
    for (let batch = reply.next(1000); batch !== undefined; batch = reply.next(1000)) {
      const last = batch.map((text) => JSON.parse(text)).find((event) => event.type === "deliver");
      if (last) return sender.send(JSON.stringify(last.delivery));
    }
    return "{}";
  },
};
