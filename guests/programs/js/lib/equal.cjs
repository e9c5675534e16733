// Deep equality, as `node:assert` defines it.

/** @type {(value: object, isStrict: boolean) => PropertyKey[]} */
const keysOf = (value, isStrict) =>
  isStrict
    ? Reflect.ownKeys(value).filter((key) => Object.prototype.propertyIsEnumerable.call(value, key))
    : Object.keys(value);

/** @type {(a: unknown, b: unknown, isStrict: boolean) => boolean} */
// eslint-disable-next-line eqeqeq -- The loose assertions are defined by ==.
const isSame = (a, b, isStrict) => Object.is(a, b) || (!isStrict && a == b);

/**
 * `open` has the pairs that are being compared, which a circle leads back to.
 * @type {(a: any, b: any, isStrict: boolean, open?: unknown[][]) => boolean}
 */
const isEqual = (a, b, isStrict, open = []) => {
  const [isObject, isOtherObject] = [a, b].map((value) => typeof value === "object" && value !== null);
  if (!isObject || !isOtherObject) return isObject === isOtherObject && isSame(a, b, isStrict);
  if (a === b || open.some((pair) => pair[0] === a && pair[1] === b)) return true;
  if (isStrict && Object.getPrototypeOf(a) !== Object.getPrototypeOf(b)) return false;
  if (Object.prototype.toString.call(a) !== Object.prototype.toString.call(b)) return false;
  /** @type {(x: unknown, y: unknown) => boolean} */
  const equal = (x, y) => isEqual(x, y, isStrict, [...open, [a, b]]);

  if (Array.isArray(a) && a.length !== b.length) return false;
  if (
    [Date, Number, String, Boolean].some((type) => a instanceof type) &&
    !Object.is(a.valueOf(), b.valueOf())
  )
    return false;
  if (
    (a instanceof RegExp || a instanceof Error || a instanceof require("./url.cjs").URL) &&
    String(a) !== String(b)
  )
    return false;
  if (a instanceof ArrayBuffer && !equal(new Uint8Array(a), new Uint8Array(b))) return false;
  if (a instanceof Map || a instanceof Set) {
    const unmatched = [...b];
    for (const item of a) {
      const at = unmatched.findIndex((other) => equal(item, other));
      if (at < 0) return false;
      unmatched.splice(at, 1);
    }
    if (unmatched.length > 0) return false;
  }
  const [keys, otherKeys] = [keysOf(a, isStrict), new Set(keysOf(b, isStrict))];
  return (
    keys.length === otherKeys.size &&
    keys.every((key) => otherKeys.has(key) && equal(Reflect.get(a, key), b[key]))
  );
};

module.exports = { isSame, isEqual };
