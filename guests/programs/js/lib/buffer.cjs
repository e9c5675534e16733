// `Buffer`.

const native = require("./native.cjs");

/** How many characters are passed to `String.fromCharCode` at once. */
const SLICE = 8192;
const MAX_INSPECTED_BYTES = 50;

/** @param {Uint8Array | Uint16Array} codes */
function fromCodes(codes) {
  let text = "";
  for (let at = 0; at < codes.length; at += SLICE)
    text += String.fromCharCode(...codes.subarray(at, at + SLICE));
  return text;
}

/** @param {string} text */
const codesOf = (text) => Array.from({ length: text.length }, (_, at) => text.charCodeAt(at));

/** @param {string} text */
function fromBase64(text) {
  const digits = text
    .split("=")[0]
    .replaceAll("-", "+")
    .replaceAll("_", "/")
    .replace(/[^A-Za-z0-9+/]/g, "");
  return Uint8Array.fromBase64(digits.length % 4 === 1 ? digits.slice(0, -1) : digits);
}

/** @type {Record<string, { encode(text: string): Uint8Array<ArrayBuffer>, decode(bytes: Uint8Array): string }>} */
const CODECS = {
  utf8: {
    encode: (text) => native.encode(text.toWellFormed()),
    decode: (bytes) => native.decode(bytes, false),
  },
  hex: {
    encode: (text) => Uint8Array.fromHex(text.slice(0, text.search(/[^0-9a-f]|$/i) & ~1)),
    decode: (bytes) => bytes.toHex(),
  },
  base64: { encode: fromBase64, decode: (bytes) => bytes.toBase64() },
  base64url: {
    encode: fromBase64,
    decode: (bytes) => bytes.toBase64({ alphabet: "base64url", omitPadding: true }),
  },
  latin1: { encode: (text) => new Uint8Array(codesOf(text)), decode: fromCodes },
  ascii: {
    encode: (text) => new Uint8Array(codesOf(text)),
    decode: (bytes) => fromCodes(bytes.map((byte) => byte & 0x7f)),
  },
  utf16le: {
    encode: (text) => new Uint8Array(new Uint16Array(codesOf(text)).buffer),
    decode: (bytes) => fromCodes(new Uint16Array(new Uint8Array(bytes).buffer, 0, bytes.length >> 1)),
  },
};
Object.assign(CODECS, { binary: CODECS.latin1, ucs2: CODECS.utf16le });

/** @param {string | null} [encoding] */
function codec(encoding) {
  const name = String(encoding || "utf8")
    .toLowerCase()
    .replace("-", "");
  if (Object.hasOwn(CODECS, name)) return CODECS[name];
  throw Object.assign(new TypeError(`Unknown encoding: ${encoding}`), { code: "ERR_UNKNOWN_ENCODING" });
}

/** @param {unknown} data */
const wrongType = (data) =>
  Object.assign(
    new TypeError(
      `The data must be a string, a Buffer or a typed array. Received ${require("./inspect.cjs")(data, { depth: -1 })}`,
    ),
    {
      code: "ERR_INVALID_ARG_TYPE",
    },
  );

/**
 * A string's bytes, or those that a typed array views.
 * @type {(data: unknown, encoding?: string) => Uint8Array}
 */
const bytesOf = (data, encoding) => {
  if (typeof data === "string") return codec(encoding).encode(data);
  if (ArrayBuffer.isView(data)) return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  throw wrongType(data);
};

/** @type {(a: Uint8Array, b: Uint8Array) => number} */
const compare = (a, b) => {
  const at = a.findIndex((byte, index) => byte !== b[index]);
  return Math.sign(at < 0 || at >= b.length ? a.length - b.length : a[at] - b[at]);
};

class Buffer extends Uint8Array {
  static compare = compare;

  /**
   * @param {any} value
   * @param {any} [encodingOrOffset]
   * @param {number} [length]
   */
  constructor(value, encodingOrOffset, length) {
    if (typeof value === "string") super(codec(encodingOrOffset).encode(value).buffer);
    else super(value, encodingOrOffset, length);
  }

  /** @type {(value: any, encodingOrOffset?: any, length?: any) => Buffer} */
  static from(value, encodingOrOffset, length) {
    if (typeof value === "string" || value instanceof ArrayBuffer)
      return new Buffer(value, encodingOrOffset, length);
    if (value?.type === "Buffer") return new Buffer(value.data);
    if (value?.length === undefined) throw wrongType(value);
    return new Buffer(value);
  }

  /** @type {(size: number, fill?: any, encoding?: string) => Buffer} */
  static alloc(size, fill, encoding) {
    return fill === undefined ? new Buffer(size) : new Buffer(size).fill(fill, 0, size, encoding);
  }

  /** @param {number} size */
  static allocUnsafe(size) {
    return new Buffer(size);
  }

  /** @param {unknown} value */
  static isBuffer(value) {
    return value instanceof Buffer;
  }

  /** @type {(data: unknown, encoding?: string) => number} */
  static byteLength(data, encoding) {
    return data instanceof ArrayBuffer ? data.byteLength : bytesOf(data, encoding).length;
  }

  /** @type {(parts: Uint8Array[], length?: number) => Buffer} */
  static concat(parts, length = parts.reduce((sum, part) => sum + part.length, 0)) {
    const whole = new Buffer(length);
    let at = 0;
    for (const part of parts) {
      if (!(part instanceof Uint8Array))
        throw new TypeError("Buffer.concat takes only Buffers and Uint8Arrays");
      at += Buffer.prototype.copy.call(part, whole, at);
    }
    return whole;
  }

  /** @type {(encoding?: string, start?: number, end?: number) => string} */
  toString(encoding, start = 0, end = this.length) {
    return codec(encoding).decode(this.subarray(Math.max(start, 0), Math.max(end, 0)));
  }

  toJSON() {
    return { type: "Buffer", data: [...this] };
  }

  /** @param {Uint8Array} other */
  equals(other) {
    return compare(this, other) === 0;
  }

  /** @param {Uint8Array} other */
  compare(other) {
    return compare(this, other);
  }

  /** @type {(start?: number, end?: number) => Uint8Array<ArrayBuffer>} */
  slice(start, end) {
    return this.subarray(start, end);
  }

  /** @type {(target: Uint8Array, at?: number, start?: number, end?: number) => number} */
  copy(target, at = 0, start = 0, end = this.length) {
    const part = this.subarray(start, Math.min(end, start + target.length - at));
    target.set(part, at);
    return part.length;
  }

  /** @type {(text: string, ...rest: any[]) => number} */
  write(text, ...rest) {
    const encoding = typeof rest.at(-1) === "string" ? rest.pop() : undefined;
    const [at = 0, length = this.length] = rest;
    const bytes = Buffer.from(text, encoding);
    let end = Math.min(length, this.length - at);
    while (codec(encoding) === CODECS.utf8 && (bytes[end] & 0xc0) === 0x80) end--;
    return bytes.copy(this, at, 0, end);
  }

  /** @type {(value: any, ...rest: any[]) => this} */
  fill(value, ...rest) {
    const encoding = typeof rest.at(-1) === "string" ? rest.pop() : undefined;
    const [start = 0, end = this.length] = rest;
    if (typeof value === "number") return super.fill(value, start, end);
    const pattern = bytesOf(value, encoding);
    for (let at = start; at < end; at++) this[at] = pattern[(at - start) % pattern.length];
    return this;
  }

  /** @type {(wanted: any, from?: any, encoding?: string) => number} */
  indexOf(wanted, from = 0, encoding) {
    if (typeof from === "string") return this.indexOf(wanted, 0, from);
    if (typeof wanted === "number") return super.indexOf(wanted & 255, from);
    const bytes = bytesOf(wanted, encoding);
    if (bytes.length === 0) return Math.min(from, this.length);
    let at = super.indexOf(bytes[0], from);
    while (at >= 0 && !bytes.every((byte, index) => byte === this[at + index]))
      at = super.indexOf(bytes[0], at + 1);
    return at;
  }

  /** @type {(wanted: any, from?: number) => number} */
  lastIndexOf(wanted, from = this.length) {
    if (typeof wanted === "number") return super.lastIndexOf(wanted & 255, from);
    return fromCodes(this).lastIndexOf(fromCodes(bytesOf(wanted)), from < 0 ? this.length + from : from);
  }

  /** @type {(wanted: any, from?: any, encoding?: string) => boolean} */
  includes(wanted, from, encoding) {
    return this.indexOf(wanted, from, encoding) >= 0;
  }

  [Symbol.for("nodejs.util.inspect.custom")]() {
    const more = this.length - MAX_INSPECTED_BYTES;
    const shown = this.toString("hex", 0, MAX_INSPECTED_BYTES).replace(/..(?!$)/g, "$& ");
    return `<Buffer ${shown}${more > 0 ? ` ... ${more} more byte${more > 1 ? "s" : ""}` : ""}>`;
  }
}

// Each number's name in Buffer's methods, its name in DataView's, and its size.
const NUMBERS = [
  ...[8, 16, 32].flatMap((bits) =>
    ["Int", "UInt", "Uint"].map((kind) => [kind + bits, kind.replace("UI", "Ui") + bits, bits / 8]),
  ),
  ["BigInt64", "BigInt64", 8],
  ["BigUInt64", "BigUint64", 8],
  ["Float", "Float32", 4],
  ["Double", "Float64", 8],
];
/** @type {(buffer: Buffer) => any} */
const viewOf = (buffer) => new DataView(buffer.buffer, buffer.byteOffset, buffer.length);
for (const [name, type, size] of NUMBERS) {
  for (const order of size === 1 ? [""] : ["LE", "BE"]) {
    /** @this {Buffer} */
    const read = function (at = 0) {
      return viewOf(this)[`get${type}`](at, order === "LE");
    };
    /** @type {(this: Buffer, value: number | bigint, at?: number) => number} */
    const write = function (value, at = 0) {
      viewOf(this)[`set${type}`](at, value, order === "LE");
      const change = Math.abs(Number(read.call(this, at)) - Number(value));
      if (!String(type).startsWith("Float") && change >= 1)
        throw new RangeError(`The value ${value} is out of range`);
      return at + Number(size);
    };
    for (const [verb, value] of Object.entries({ read, write })) {
      Object.defineProperty(Buffer.prototype, verb + name + order, {
        value,
        writable: true,
        configurable: true,
      });
    }
  }
}

module.exports = { Buffer, bytesOf };
