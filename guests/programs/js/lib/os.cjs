// The little that there is of `node:os` and `node:crypto`.

const native = require("./native.cjs");
const { only } = require("./absent.cjs");

const os = only("os", {
  EOL: "\n",
  platform: () => "wasi",
  homedir: () => native.env.HOME ?? "/",
  tmpdir: () => native.env.TMPDIR ?? "/tmp",
});

const crypto = only("crypto", {
  /** @param {number} length */
  randomBytes: (length) => require("./buffer.cjs").Buffer.from(native.random(length).buffer),
  /** @param {ArrayBufferView} array */
  getRandomValues(array) {
    new Uint8Array(array.buffer, array.byteOffset, array.byteLength).set(native.random(array.byteLength));
    return array;
  },
  randomUUID() {
    const bytes = native.random(16);
    // These bits say that it is a random UUID.
    bytes[6] = (bytes[6] & 0x0f) | 0x40;
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    return bytes.toHex().replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  },
});

module.exports = { os, crypto };
