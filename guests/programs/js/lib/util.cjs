// `node:util`.

const { only } = require("./absent.cjs");
const inspect = require("./inspect.cjs");
const { TextDecoder, TextEncoder } = require("./text.cjs");

/** @param {unknown} value */
const plainly = (value) => (typeof value === "string" ? value : inspect(value));
/** @type {(convert: (value: any) => number) => (value: unknown) => string} */
const numeric = (convert) => (value) =>
  inspect(typeof value === "bigint" ? value : typeof value === "symbol" ? NaN : convert(value));

/** @type {Record<string, (value: any) => string>} */
const SPECIFIERS = {
  s(value) {
    if (typeof value !== "object" || value === null)
      return typeof value === "function" ? String(value) : plainly(value);
    const hasOwnText =
      typeof value.toString === "function" && !String(value.toString).includes("[native code]");
    return hasOwnText ? String(value) : inspect(value, { depth: 0 });
  },
  d: numeric(Number),
  i: numeric(parseInt),
  f: numeric(parseFloat),
  j: (value) => String(JSON.stringify(value)),
  o: (value) => inspect(value, { depth: 4 }),
  O: inspect,
  c: () => "",
};

/** @param {unknown[]} values */
function format(...values) {
  const [first, ...rest] = values;
  if (typeof first !== "string" || rest.length === 0) return values.map(plainly).join(" ");
  const filled = first.replace(/%([sdifjoOc%])/g, (whole, letter) =>
    letter === "%" ? "%" : rest.length > 0 ? SPECIFIERS[letter](rest.shift()) : whole,
  );
  return [filled, ...rest.map(plainly)].join(" ");
}

/** @type {(action: Function) => (...args: unknown[]) => Promise<unknown>} */
const promisify = (action) => {
  if (action === require("./loop.cjs").globals.setTimeout)
    return (delay, value) => new Promise((resolve) => action(resolve, delay, value));
  /** @this {unknown} */
  return function (...args) {
    return new Promise((resolve, reject) => {
      action.call(this, ...args, (/** @type {unknown} */ error, /** @type {unknown} */ value) =>
        error ? reject(error) : resolve(value),
      );
    });
  };
};

/** @type {(a: unknown, b: unknown) => boolean} */
const isDeepStrictEqual = (a, b) => require("./equal.cjs").isEqual(a, b, true);

module.exports = only("util", { format, inspect, promisify, isDeepStrictEqual, TextDecoder, TextEncoder });
