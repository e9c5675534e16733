// The streams of `process` and `fs`. Each is given a descriptor, or a function that opens a file.

const native = require("./native.cjs");
const EventEmitter = require("./events.cjs");
const { globals, nextTick } = require("./loop.cjs");

const CHUNK_BYTES = 64 * 1024;
/** No file has this descriptor, whereas the next file may get that of a closed one. */
const CLOSED = 2 ** 31;

class ReadStream extends EventEmitter {
  #source;
  /** @type {((bytes: Uint8Array, isLast: boolean) => string) | undefined} */
  #decode;
  /** @type {boolean | undefined} It is `undefined` until the stream is first resumed or paused. */
  #isFlowing;
  #isScheduled = false;
  destroyed = false;

  /** @param {number | (() => number)} source */
  constructor(source) {
    super();
    this.#source = source;
    if (typeof source === "number") this.fd = source;
  }

  /** @param {string} encoding */
  setEncoding(encoding) {
    if (!/^utf-?8$/i.test(encoding)) require("./absent.cjs").refuse(`Streaming text in ${encoding}`);
    const decoder = new (require("./text.cjs").TextDecoder)("utf-8", { ignoreBOM: true });
    this.#decode = (bytes, isLast) => decoder.decode(bytes, { stream: !isLast });
    return this;
  }

  /** The next chunk, or `null` at the end. */
  read() {
    while (!this.destroyed) {
      if (typeof this.#source === "function") this.#source = this.#source();
      const bytes = native.read(this.#source, CHUNK_BYTES);
      if (bytes.length === 0) {
        nextTick(() => this.emit("end"));
        this.destroy();
      }
      const chunk =
        this.#decode?.(bytes, bytes.length === 0) ?? require("./buffer.cjs").Buffer.from(bytes.buffer);
      if (chunk.length > 0) return chunk;
    }
    return null;
  }

  /**
   * @param {string | symbol} name
   * @param {Function} listener
   * @param {boolean} [isOnce]
   */
  on(name, listener, isOnce) {
    if (name === "data" && this.#isFlowing === undefined) this.resume();
    if (name === "readable") globals.setImmediate(() => this.emit("readable"));
    return super.on(name, listener, isOnce);
  }

  resume() {
    this.#isFlowing = true;
    if (!this.#isScheduled && !this.destroyed) globals.setImmediate(() => this.#flow());
    this.#isScheduled = true;
    return this;
  }

  pause() {
    this.#isFlowing = false;
    return this;
  }

  #flow() {
    this.#isScheduled = false;
    let chunk = null;
    try {
      if (this.#isFlowing) chunk = this.read();
    } catch (error) {
      this.destroy().emit("error", error);
    }
    if (chunk !== null) this.emit("data", chunk);
    if (this.#isFlowing) this.resume();
  }

  /** @param {WriteStream} target */
  pipe(target) {
    this.on("data", (/** @type {string | Uint8Array} */ chunk) => target.write(chunk));
    if (target.fd > 2) this.on("end", () => target.end());
    return target;
  }

  destroy() {
    if (this.destroyed) return this;
    this.destroyed = true;
    if (typeof this.#source === "number") native.close(this.#source);
    nextTick(() => this.emit("close"));
    return this;
  }

  async *[Symbol.asyncIterator]() {
    for (let chunk; (chunk = this.read()) !== null;) yield chunk;
  }
}

class WriteStream extends EventEmitter {
  /** @param {number} descriptor */
  constructor(descriptor) {
    super();
    this.fd = descriptor;
  }

  /** @type {(chunk: string | Uint8Array, encoding?: string | Function, done?: Function) => boolean} */
  write(chunk, encoding, done) {
    if (typeof encoding === "function") return this.write(chunk, undefined, encoding);
    const isPlain = typeof chunk === "string" && !encoding;
    native.write(this.fd, isPlain ? chunk.toWellFormed() : require("./buffer.cjs").bytesOf(chunk, encoding));
    if (done) nextTick(done);
    return true;
  }

  /** @param {any[]} args A last chunk, its encoding and a callback, each of which is optional. */
  end(...args) {
    if (typeof args.at(-1) === "function") this.once("finish", args.pop());
    if (args[0] !== undefined) this.write(args[0], args[1]);
    native.close(this.fd);
    if (this.fd > 2) this.fd = CLOSED;
    nextTick(() => ["finish", "close"].forEach((name) => this.emit(name)));
    return this;
  }
}

module.exports = { ReadStream, WriteStream };
