// `node:readline`, for reading a stream line by line.

const { only, options } = require("./absent.cjs");
const EventEmitter = require("./events.cjs");

class Interface extends EventEmitter {
  #input;
  #output;
  #rest = "";
  /** @type {Function | undefined} */
  #answer;
  closed = false;

  /**
   * @param {any} input
   * @param {any} output
   */
  constructor(input, output) {
    super();
    this.#input = input;
    this.#output = output;
    input.setEncoding("utf8");
    input.on("data", (/** @type {string} */ chunk) => this.#take(chunk));
    input.on("error", (/** @type {unknown} */ error) => this.emit("error", error));
    input.on("end", () => {
      if (this.#rest) this.#take("\n");
      this.close();
    });
  }

  /** @param {string} chunk */
  #take(chunk) {
    const lines = (this.#rest + chunk).split("\n");
    this.#rest = lines.pop() ?? "";
    for (const ended of lines) {
      const line = ended.endsWith("\r") ? ended.slice(0, -1) : ended;
      const answer = this.#answer;
      this.#answer = undefined;
      if (answer) answer(line);
      else this.emit("line", line);
    }
  }

  /** @type {(query: string, answer: Function) => void} */
  question(query, answer) {
    this.#output?.write(query);
    this.#answer = answer;
  }

  close() {
    if (this.closed) return;
    this.closed = true;
    this.#input.pause();
    this.emit("close");
  }

  async *[Symbol.asyncIterator]() {
    /** @type {string[]} */
    const lines = [];
    /** @type {PromiseWithResolvers<void>} */
    let news = Promise.withResolvers();
    this.on("line", (/** @type {string} */ line) => lines.push(line) === 1 && news.resolve());
    this.on("close", () => news.resolve());
    this.on("error", (/** @type {unknown} */ error) => news.reject(error));
    while (lines.length > 0 || !this.closed) {
      if (lines.length === 0) await news.promise;
      news = Promise.withResolvers();
      for (const line of lines.splice(0)) yield line;
    }
  }
}

/** @type {(given: any, output?: unknown) => Interface} */
const createInterface = (given, output) => {
  if (given instanceof EventEmitter) return new Interface(given, output);
  const chosen = options("readline.createInterface", given, ["input", "output", "crlfDelay", "terminal"]);
  return new Interface(chosen.input, chosen.output);
};

module.exports = only("readline", { createInterface });
