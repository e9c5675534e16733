// `util.inspect`: a value as Node prints it.

const native = require("./native.cjs");

const CUSTOM = Symbol.for("nodejs.util.inspect.custom");
/** An object goes on one line only if it has fewer levels inside it than this. */
const MAX_LEVELS_ON_LINE = 3;
/** @type {Record<string, string>} */
const ESCAPES = { "\n": "\\n", "\t": "\\t", "\r": "\\r", "\b": "\\b", "\f": "\\f", "\\": "\\\\", "'": "\\'" };

/** @type {(count: number, noun: string) => string} */
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** @param {string} text */
function quoted(text) {
  const mark =
    ["'", '"', "`"].find((mark) => !text.includes(mark) && !(mark === "`" && text.includes("${"))) ?? "'";
  /** @param {string} character */
  const escaped = (character) => {
    const code = character.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0");
    return character === "'" && mark !== "'"
      ? character
      : (ESCAPES[character] ?? (code.length > 2 ? `\\u${code}` : `\\x${code}`));
  };
  return mark + text.replace(/[\p{Cc}\p{Cs}\\']/gu, escaped) + mark;
}

/**
 * The name of the nearest constructor, or `null` for an object with no prototype.
 * @param {object} value
 */
function constructorOf(value) {
  for (let holder = value; holder !== null; holder = Object.getPrototypeOf(holder)) {
    const type = Object.getOwnPropertyDescriptor(holder, "constructor")?.value;
    if (typeof type === "function" && type.name && type.prototype && value instanceof type) return type.name;
  }
  return Object.getPrototypeOf(value) === null ? null : "Object";
}

/** @param {Function} value */
function describeFunction(value) {
  if (/^class\b/.test(Function.prototype.toString.call(value))) {
    const parent = Object.getPrototypeOf(value)?.name;
    return `[class ${value.name || "(anonymous)"}${parent ? ` extends ${parent}` : ""}]`;
  }
  return `[${Reflect.get(value, Symbol.toStringTag) ?? "Function"}${value.name ? `: ${value.name}` : " (anonymous)"}]`;
}

/**
 * The stack's own first line is from when the error was made, before a subclass could name it.
 * @type {(error: Error, type: string | null) => string}
 */
const describeError = (error, type) => {
  const stack = typeof error.stack === "string" ? error.stack : "";
  const frames = stack.includes("\n    at ") ? stack.slice(stack.indexOf("\n    at ")) : "";
  const name = error.name === "Error" && type?.endsWith("Error") ? type : error.name;
  const head = error.message ? `${name}: ${error.message}` : String(name);
  return frames ? head + frames : `[${head}]`;
};

/**
 * What an object is shown as, apart from its properties.
 * @typedef {{ base?: string, open?: string, items?: () => string[], isList?: boolean }} Shape
 */

class Inspector {
  /** @type {object[]} The objects that the current one is inside. */
  #ancestors = [];
  /** @type {Map<object, number>} The objects that contain themselves, each with its number. */
  #circular = new Map();
  #indent = 0;
  /** The level of the object that was opened last. */
  #lastLevel = 0;

  /** @param {Record<string, any>} options */
  constructor({
    depth = 2,
    breakLength = 80,
    maxArrayLength = 100,
    maxStringLength = 10000,
    compact = true,
    sorted = false,
  }) {
    this.options = {
      depth: depth ?? Infinity,
      breakLength,
      maxArrayLength: maxArrayLength ?? Infinity,
      maxStringLength: maxStringLength ?? Infinity,
      compact,
      sorted,
    };
  }

  /** @type {(value: any, level: number) => string} */
  value(value, level) {
    if (typeof value === "string") return this.#string(value);
    if (typeof value === "bigint") return `${value}n`;
    if (Object(value) !== value) return Object.is(value, -0) ? "-0" : String(value);
    if (typeof value[CUSTOM] === "function" && value.constructor?.prototype !== value) {
      const shown = value[CUSTOM](this.options.depth - level, this.options, inspect);
      if (shown !== value)
        return typeof shown === "object" ? this.value(shown, level) : this.#indented(String(shown));
    }
    if (!this.#ancestors.includes(value)) return this.#object(value, level);
    if (!this.#circular.has(value)) this.#circular.set(value, this.#circular.size + 1);
    return `[Circular *${this.#circular.get(value)}]`;
  }

  /** @param {string} text */
  #indented(text) {
    return text.replaceAll("\n", `\n${" ".repeat(this.#indent)}`);
  }

  /** @param {string} whole */
  #string(whole) {
    const text = whole.slice(0, this.options.maxStringLength);
    const rest =
      text.length < whole.length ? `... ${counted(whole.length - text.length, "more character")}` : "";
    const isLong = text.length > 16 && text.length > this.options.breakLength - this.#indent - 4;
    return (isLong ? text.split(/(?<=\n)/) : [text]).map(quoted).join(this.#indented(" +\n  ")) + rest;
  }

  /** @type {(value: unknown, level: number) => string} */
  #inner(value, level) {
    this.#indent += 2;
    const text = this.value(value, level + 1);
    this.#indent -= 2;
    return text;
  }

  /** @type {(items: any[], show: (item: any) => string) => string[]} */
  #limited(items, show) {
    const shown = items.slice(0, this.options.maxArrayLength).map(show);
    return items.length > shown.length
      ? [...shown, `... ${counted(items.length - shown.length, "more item")}`]
      : shown;
  }

  /** @type {(list: any, level: number) => string[]} */
  #elements(list, level) {
    const shown = [];
    let at = 0;
    while (at < list.length && shown.length < this.options.maxArrayLength) {
      const start = at;
      while (at < list.length && !(at in list)) at++;
      shown.push(at > start ? `<${counted(at - start, "empty item")}>` : this.#inner(list[at++], level));
    }
    return at < list.length ? [...shown, `... ${counted(list.length - at, "more item")}`] : shown;
  }

  /** @type {(value: any, type: string | null, label: (size?: number) => string, level: number) => Shape} */
  #shape(value, type, label, level) {
    const inner = (/** @type {unknown} */ item) => this.#inner(item, level);
    const kind = Object.prototype.toString.call(value).slice(8, -1);
    if (Array.isArray(value) || kind === "Arguments" || (ArrayBuffer.isView(value) && kind !== "DataView")) {
      const open =
        kind === "Arguments"
          ? "[Arguments] "
          : type === "Array"
            ? ""
            : `${label(Reflect.get(value, "length"))} `;
      return { open: `${open}[`, isList: true, items: () => this.#elements(value, level) };
    }
    if (value instanceof Set)
      return { open: `${label(value.size)} {`, items: () => this.#limited([...value], inner) };
    if (value instanceof Map)
      return {
        open: `${label(value.size)} {`,
        items: () => this.#limited([...value], (pair) => pair.map(inner).join(" => ")),
      };
    if (typeof value === "function") return { base: describeFunction(value) };
    if (value instanceof Error) return { base: this.#indented(describeError(value, type)) };
    if (value instanceof RegExp) return { base: String(value) };
    if (value instanceof Date)
      return { base: Number.isNaN(value.getTime()) ? "Invalid Date" : value.toISOString() };
    if ([Number, String, Boolean, BigInt, Symbol].some((boxed) => value instanceof boxed))
      return { base: `[${kind}: ${inner(value.valueOf())}]` };
    if (value instanceof WeakMap || value instanceof WeakSet)
      return { open: `${label()} {`, items: () => ["<items unknown>"] };
    if (kind === "Map Iterator" || kind === "Set Iterator")
      return { open: `[${kind}] {`, items: () => ["<items unknown>"] };
    if (value instanceof ArrayBuffer) {
      const bytes = this.#limited([...new Uint8Array(value)], (byte) => byte.toString(16).padStart(2, "0"))
        .join(" ")
        .replace("more item", "more byte");
      return {
        open: `${label()} {`,
        items: () => [`[Uint8Contents]: <${bytes}>`, `byteLength: ${value.byteLength}`],
      };
    }
    if (value instanceof Promise) {
      const [state, result] = native.promiseState(value);
      return {
        open: `${label()} {`,
        items: () => [
          state === "pending" ? "<pending>" : (state === "rejected" ? "<rejected> " : "") + inner(result),
        ],
      };
    }
    return { open: label() === "Object" ? "{" : `${label()} {` };
  }

  /** @type {(value: any, isList: boolean) => (string | symbol)[]} */
  #keys(value, isList) {
    const isShown = (/** @type {string | symbol} */ key) =>
      Object.prototype.propertyIsEnumerable.call(value, key);
    let keys = ArrayBuffer.isView(value) ? [] : Object.keys(value);
    if (isList || value instanceof String)
      keys = keys.slice(keys.findLastIndex((key) => /^\d+$/.test(key)) + 1);
    if (value instanceof Error) {
      keys = keys.filter((key) => !["name", "message", "stack"].includes(key));
      keys.push(...["cause", "errors"].filter((key) => Object.hasOwn(value, key) && !isShown(key)));
    }
    return [
      ...(this.options.sorted ? keys.sort() : keys),
      ...Object.getOwnPropertySymbols(value).filter(isShown),
    ];
  }

  /** @type {(owner: object, key: string | symbol, level: number) => string} */
  #property(owner, key, level) {
    const { value, get, set, enumerable } = Object.getOwnPropertyDescriptor(owner, key) ?? {};
    const name =
      typeof key === "symbol" || !enumerable
        ? `[${String(key)}]`
        : /^[a-zA-Z_]\w*$/.test(key)
          ? key
          : quoted(key);
    return `${name}: ${get || set ? `[${[get && "Getter", set && "Setter"].filter(Boolean).join("/")}]` : this.#inner(value, level)}`;
  }

  /** @type {(value: any, level: number) => string} */
  #object(value, level) {
    const [type, tag] = [constructorOf(value), value[Symbol.toStringTag]];
    const name = type ?? `[${tag === "Module" ? tag : "Object"}: null prototype]`;
    const suffix = typeof tag === "string" && tag && tag !== type && tag !== "Module" ? ` [${tag}]` : "";
    const label = (/** @type {number | undefined} */ size) =>
      name + (size === undefined ? "" : `(${size})`) + suffix;
    const { base = "", open = "{", items, isList = false } = this.#shape(value, type, label, level);
    const [keys, close] = [this.#keys(value, isList), isList ? "]" : "}"];
    if (keys.length === 0 && (!items || (isList ? value.length : value.size) === 0))
      return base || open + close;
    if (level > this.options.depth) return type === null ? name : `[${name}${suffix}]`;

    this.#ancestors.push(value);
    this.#lastLevel = level;
    const entries = [...(items?.() ?? []), ...keys.map((key) => this.#property(value, key, level))];
    this.#ancestors.pop();
    const start = [this.#circular.has(value) && `<ref *${this.#circular.get(value)}>`, base]
      .filter(Boolean)
      .join(" ");

    let rows = entries;
    if (isList && entries.length > 6 && this.options.compact) {
      const areNumbers = entries.every(
        (_, at) => typeof value[at] === "number" || typeof value[at] === "bigint",
      );
      const hasNote = entries.length > this.options.maxArrayLength;
      rows = require("./layout.cjs").inColumns(
        entries,
        hasNote,
        areNumbers,
        this.#indent,
        this.options.breakLength,
      );
    }
    const opening = start ? `${start} ${open}` : open;
    if (this.options.compact && rows === entries && this.#lastLevel - level < MAX_LEVELS_ON_LINE) {
      // Node leaves ten characters of the line free.
      const length = entries.reduce(
        (sum, entry) => sum + entry.length + 2,
        this.#indent + open.length + start.length + 10,
      );
      const line = `${opening} ${entries.join(", ")} ${close}`;
      if (length <= this.options.breakLength && !line.includes("\n")) return line;
    }
    const newline = this.#indented("\n");
    return `${opening}${newline}  ${rows.join(`,${newline}  `)}${newline}${close}`;
  }
}

/** @type {(value: unknown, options?: any, depth?: number | null) => string} */
const inspect = (value, options, depth) =>
  new Inspector(typeof options === "object" && options ? options : { depth }).value(value, 0);

module.exports = Object.assign(inspect, { custom: CUSTOM });
