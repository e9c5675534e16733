// `node:readline`, for reading a stream line by line.

const { only, options } = require("./absent.cjs");
const EventEmitter = require("./events.cjs");

class Interface extends EventEmitter {
  #input;
  #output;
  #rest = "";
  /** @type {Function | undefined} */
  #answer;
  /** @type {string[] | undefined} The lines that a `for await` has yet to take. */
  #unread;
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
    const lines = (this.#rest + chunk).replaceAll("\r\n", "\n").split("\n");
    this.#rest = lines.pop() ?? "";
    if (this.#unread) for (let at = 0; at < lines.length; at++) this.#unread.push(lines[at]);
    if (!this.#answer && this.listenerCount("line") === 0) return;
    for (const line of lines) {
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

  /** An async generator would take several promises for each line, which is too costly for a large file. */
  [Symbol.asyncIterator]() {
    /** @type {string[]} */
    const lines = (this.#unread = []);
    let at = 0;
    /** @type {PromiseWithResolvers<void> | undefined} */
    let news;
    this.#input.on("data", () => news?.resolve());
    this.on("close", () => news?.resolve());
    this.on("error", (/** @type {unknown} */ error) => news?.reject(error));
    /** @type {() => Promise<IteratorResult<string, undefined>>} */
    const next = () => {
      if (at < lines.length) return Promise.resolve({ value: lines[at++], done: false });
      if (this.closed) return Promise.resolve({ value: undefined, done: true });
      at = lines.length = 0;
      news = Promise.withResolvers();
      return news.promise.then(next);
    };
    const leave = async () => {
      this.close();
      return { value: undefined, done: true };
    };
    return { next, return: leave };
  }
}

/** @type {(given: any, output?: unknown) => Interface} */
const createInterface = (given, output) => {
  if (given instanceof EventEmitter) return new Interface(given, output);
  const chosen = options("readline.createInterface", given, ["input", "output", "crlfDelay", "terminal"]);
  return new Interface(chosen.input, chosen.output);
};

module.exports = only("readline", { createInterface });
