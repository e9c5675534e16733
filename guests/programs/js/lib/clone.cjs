// `structuredClone`.

/** @type {(value: any, copies: Map<unknown, unknown>) => any} */
const clone = (value, copies) => {
  const isOpaque = [Promise, WeakMap, WeakSet].some((type) => value instanceof type);
  if (typeof value === "function" || typeof value === "symbol" || isOpaque) {
    throw Object.assign(new Error(`${String(value)} could not be cloned.`), { name: "DataCloneError" });
  }
  if (typeof value !== "object" || value === null) return value;
  if (copies.has(value)) return copies.get(value);
  /** @type {<T>(copy: T) => T} */
  const kept = (copy) => (copies.set(value, copy), copy);

  if (value instanceof Date) return kept(new Date(value));
  if (value instanceof RegExp) return kept(new RegExp(value));
  if (value instanceof ArrayBuffer) return kept(value.slice(0));
  if (value instanceof DataView)
    return kept(new DataView(clone(value.buffer, copies), value.byteOffset, value.byteLength));
  if (value instanceof Uint8Array) return kept(new Uint8Array(value));
  if (ArrayBuffer.isView(value)) return kept(/** @type {Int8Array} */ (value).slice());
  if ([Number, String, Boolean].some((type) => value instanceof type)) return kept(Object(value.valueOf()));
  if (value instanceof Error) {
    const type =
      [RangeError, TypeError, SyntaxError, ReferenceError].find(({ name }) => name === value.name) ?? Error;
    return kept(
      Object.defineProperty(new type(value.message), "stack", {
        value: value.stack,
        writable: true,
        configurable: true,
      }),
    );
  }
  if (value instanceof Map) {
    const copy = kept(new Map());
    for (const [key, item] of value) copy.set(clone(key, copies), clone(item, copies));
    return copy;
  }
  if (value instanceof Set) {
    const copy = kept(new Set());
    for (const item of value) copy.add(clone(item, copies));
    return copy;
  }
  const copy = kept(Array.isArray(value) ? new Array(value.length) : {});
  for (const key of Object.keys(value)) {
    Object.defineProperty(copy, key, {
      value: clone(value[key], copies),
      enumerable: true,
      writable: true,
      configurable: true,
    });
  }
  return copy;
};

/** @param {unknown} value */
module.exports = (value) => clone(value, new Map());
