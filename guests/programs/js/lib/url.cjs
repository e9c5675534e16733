// `URL`, `URLSearchParams` and `node:url`.

const native = require("./native.cjs");
const { only } = require("./absent.cjs");

const PARTS = [
  "href",
  "origin",
  "protocol",
  "username",
  "password",
  "host",
  "hostname",
  "port",
  "pathname",
  "search",
  "hash",
];
const INSPECT = Symbol.for("nodejs.util.inspect.custom");

/** @param {unknown} value */
const textOf = (value) => String(value).toWellFormed();

/** @param {string} text */
const escape = (text) =>
  encodeURIComponent(text)
    .replace(/[!'()~]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`)
    .replaceAll("%20", "+");

/** @param {string} text */
const unescape = (text) =>
  text.replace(/(%[0-9a-f]{2})+/gi, (run) =>
    native.decode(Uint8Array.fromHex(run.replaceAll("%", "")), false),
  );

/** @param {string} query */
function pairsOf(query) {
  const fields = query.replace(/^\?/, "").replaceAll("+", " ").split("&").filter(Boolean);
  return fields
    .map((field) => field.split("="))
    .map(([name, ...value]) => [unescape(name), unescape(value.join("="))]);
}

/** @type {WeakMap<URLSearchParams, any>} The URL that each one belongs to, which then holds its pairs. */
const owners = new WeakMap();

class URLSearchParams {
  /** @type {string[][]} */
  #own;

  /** @param {any} [given] */
  constructor(given = "") {
    if (typeof given !== "object" || given === null) this.#own = pairsOf(textOf(given ?? ""));
    else
      this.#own = [...(given[Symbol.iterator] ? given : Object.entries(given))].map(([name, value]) => [
        textOf(name),
        textOf(value),
      ]);
  }

  get #pairs() {
    return owners.has(this) ? pairsOf(owners.get(this).search) : this.#own;
  }

  set #pairs(pairs) {
    if (owners.has(this)) owners.get(this).search = String(new URLSearchParams(pairs));
    else this.#own = pairs;
  }

  get size() {
    return this.#pairs.length;
  }

  /** @param {unknown} name */
  getAll(name) {
    return this.#pairs.filter(([key]) => key === textOf(name)).map(([, value]) => value);
  }

  /** @param {unknown} name */
  get(name) {
    return this.getAll(name)[0] ?? null;
  }

  /** @type {(name: unknown, value?: unknown) => boolean} */
  has(name, value) {
    return this.getAll(name).some((found) => value === undefined || found === textOf(value));
  }

  /** @type {(name: unknown, value: unknown) => void} */
  append(name, value) {
    this.#pairs = [...this.#pairs, [textOf(name), textOf(value)]];
  }

  /** @type {(name: unknown, value: unknown) => void} */
  set(name, value) {
    const first = this.#pairs.findIndex(([key]) => key === textOf(name));
    const others = this.#pairs.filter(([key]) => key !== textOf(name));
    this.#pairs = others.toSpliced(first < 0 ? others.length : first, 0, [textOf(name), textOf(value)]);
  }

  /** @type {(name: unknown, value?: unknown) => void} */
  delete(name, value) {
    this.#pairs = this.#pairs.filter(
      ([key, found]) => key !== textOf(name) || (value !== undefined && found !== textOf(value)),
    );
  }

  sort() {
    this.#pairs = this.#pairs.toSorted(([a], [b]) => Number(a > b) - Number(a < b));
  }

  /** @param {(value: string, name: string, all: this) => void} visit */
  forEach(visit) {
    for (const [name, value] of this) visit(value, name, this);
  }

  entries() {
    return this.#pairs.map((pair) => [...pair]).values();
  }

  keys() {
    return this.#pairs.map(([name]) => name).values();
  }

  values() {
    return this.#pairs.map(([, value]) => value).values();
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  toString() {
    return this.#pairs.map((pair) => pair.map(escape).join("=")).join("&");
  }

  [INSPECT]() {
    const shown = this.#pairs.map((pair) => pair.map((text) => require("./inspect.cjs")(text)).join(" => "));
    return `URLSearchParams ${shown.length > 0 ? `{ ${shown.join(", ")} }` : "{}"}`;
  }
}

/** @type {(address: unknown, base?: unknown) => Record<string, string> | undefined} */
const parse = (address, base) =>
  native.parseUrl(textOf(address), base === undefined ? base : textOf(base), "", "");

class URL {
  #parts;
  #searchParams = new URLSearchParams();

  /**
   * @param {unknown} address
   * @param {unknown} [base]
   */
  constructor(address, base) {
    const parts = parse(address, base);
    if (!parts)
      throw Object.assign(new TypeError("Invalid URL"), { code: "ERR_INVALID_URL", input: String(address) });
    this.#parts = parts;
    owners.set(this.#searchParams, this);
  }

  static {
    for (const part of PARTS) {
      Object.defineProperty(this.prototype, part, {
        /** @this {URL} */
        get() {
          return this.#parts[part];
        },
        /** @type {(this: URL, value: unknown) => void} */
        set(value) {
          this.#parts =
            part === "href"
              ? new URL(value).#parts
              : (native.parseUrl(this.#parts.href, undefined, part, textOf(value)) ?? this.#parts);
        },
      });
    }
  }

  /** @type {(address: unknown, base?: unknown) => boolean} */
  static canParse(address, base) {
    return parse(address, base) !== undefined;
  }

  get searchParams() {
    return this.#searchParams;
  }

  toString() {
    return this.#parts.href;
  }

  toJSON() {
    return this.#parts.href;
  }

  [INSPECT]() {
    const { hash, ...parts } = Object.fromEntries(PARTS.map((part) => [part, this.#parts[part]]));
    return `URL ${require("./inspect.cjs")({ ...parts, searchParams: this.#searchParams, hash })}`;
  }
}

/** @param {unknown} address */
function fileURLToPath(address) {
  const parts = parse(address);
  if (parts?.protocol !== "file:") throw new TypeError("The URL must be of scheme file");
  return unescape(parts.pathname);
}

/** @param {string} path */
function pathToFileURL(path) {
  const whole = require("./path.cjs")
    .resolve(path)
    .replace(/[^/]$/, path.endsWith("/") ? "$&/" : "$&");
  return new URL(`file://${whole.replace(/[%?#\\\s]/g, encodeURIComponent)}`);
}

module.exports = only("url", { URL, URLSearchParams, fileURLToPath, pathToFileURL });
