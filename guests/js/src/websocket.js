import { adopt, attempt, drop, imported, millis } from "./bindings.js";
import { Failure } from "./failure.js";

/** @import { RawFrame, RawSocket } from "./imports.js" */

export class Socket {
  /** @type {RawSocket | undefined} */
  #raw;

  /** @param {RawSocket} raw */
  constructor(raw) {
    this.#raw = raw;
  }

  /** @returns {RawSocket} */
  #open() {
    if (!this.#raw) throw new Failure("The socket is closed.", "unavailable");
    return this.#raw;
  }

  /** @param {string | Uint8Array} data */
  send(data) {
    /** @type {RawFrame} */
    const frame = typeof data === "string" ? { tag: "text", val: data } : { tag: "binary", val: data };
    attempt(() => this.#open().send(frame));
  }

  /**
   * Waits for a frame. `undefined` means that the time ran out.
   * @param {number} timeoutMs
   * @returns {import("./types.js").Frame | undefined}
   */
  receive(timeoutMs) {
    const frame = attempt(() => this.#open().receive(millis(timeoutMs)));
    if (frame?.tag === "close") return { type: "close", ...frame.val };
    if (frame?.tag === "text") return { type: "text", data: frame.val };
    return frame && { type: "binary", data: adopt(frame.val) };
  }

  /**
   * Call it also when the other side has closed, since an open socket counts against a limit.
   * @param {number} [code]
   * @param {string} [reason]
   */
  close(code = 1000, reason = "") {
    const raw = this.#raw;
    if (!raw) return;
    this.#raw = undefined;
    try {
      raw.send({ tag: "close", val: { code, reason } });
    } catch {
      // The connection is gone already.
    }
    drop(raw);
  }
}

/** WebSocket clients. Grant: `websocket`. */
export const websocket = {
  /**
   * @param {string} url
   * @param {Record<string, string>} [headers]
   * @returns {Socket}
   */
  connect: (url, headers = {}) =>
    new Socket(attempt(() => imported("websocket").connect(url, Object.entries(headers)))),
};
