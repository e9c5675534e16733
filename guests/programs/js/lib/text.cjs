// `TextEncoder` and `TextDecoder`.

const native = require("./native.cjs");
const { refuse } = require("./absent.cjs");

/** The characters of windows-1252 from 0x80 to 0x9F. The standard reads Latin-1 as that encoding too. */
const WINDOWS_1252 = "€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ";

class TextEncoder {
  encoding = "utf-8";

  encode(text = "") {
    return native.encode(String(text).toWellFormed());
  }
}

/**
 * How many bytes at the end are the start of a UTF-8 character that is not whole.
 * @param {Uint8Array} bytes
 */
function unfinished(bytes) {
  for (let count = 1; count <= Math.min(3, bytes.length); count++) {
    const byte = bytes[bytes.length - count];
    if (byte < 0x80) break;
    if (byte >= 0xc0) return count < (byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : 2) ? count : 0;
  }
  return 0;
}

class TextDecoder {
  #held = new Uint8Array();
  #isAtStart = true;

  constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
    if (/^utf-?8$/i.test(label)) this.encoding = "utf-8";
    else if (/^utf-16(le)?$/i.test(label) && !fatal) this.encoding = "utf-16le";
    else if (/^(latin1|iso-8859-1|windows-1252|ascii)$/i.test(label)) this.encoding = "windows-1252";
    else this.encoding = refuse(`The encoding ${label}`);
    this.fatal = fatal;
    this.ignoreBOM = ignoreBOM;
  }

  /** @type {(input?: ArrayBuffer | ArrayBufferView, options?: { stream?: boolean }) => string} */
  decode(input = new ArrayBuffer(0), { stream = false } = {}) {
    if (!ArrayBuffer.isView(input) && !(input instanceof ArrayBuffer))
      throw new TypeError("TextDecoder decodes only bytes");
    const added = ArrayBuffer.isView(input)
      ? new Uint8Array(input.buffer, input.byteOffset, input.byteLength)
      : new Uint8Array(input);
    const bytes = new Uint8Array(this.#held.length + added.length);
    bytes.set(this.#held);
    bytes.set(added, this.#held.length);
    const held = { "utf-8": unfinished(bytes), "utf-16le": bytes.length % 2 }[this.encoding] ?? 0;
    const end = bytes.length - (stream ? held : 0);
    this.#held = bytes.slice(end);
    const text = this.#textOf(bytes.subarray(0, end));
    const dropsMark = this.#isAtStart && !this.ignoreBOM && text.charCodeAt(0) === 0xfeff;
    this.#isAtStart = !stream || (this.#isAtStart && text === "");
    return dropsMark ? text.slice(1) : text;
  }

  /** @param {Uint8Array} bytes */
  #textOf(bytes) {
    if (this.encoding === "utf-8") {
      const text = native.decode(bytes, Boolean(this.fatal));
      if (text === undefined) throw new TypeError("The encoded data was not valid for encoding utf-8");
      return text;
    }
    const buffer = require("./buffer.cjs").Buffer.from(bytes);
    if (this.encoding === "utf-16le") return buffer.toString("utf16le") + (bytes.length % 2 ? "\ufffd" : "");
    return buffer
      .toString("latin1")
      .replace(/[\x80-\x9f]/g, (code) => WINDOWS_1252[code.charCodeAt(0) - 0x80]);
  }
}

module.exports = { TextEncoder, TextDecoder };
