// `node:assert`.

const { only } = require("./absent.cjs");
const { isEqual, isSame } = require("./equal.cjs");

class AssertionError extends Error {
  code = "ERR_ASSERTION";
}
AssertionError.prototype.name = "AssertionError";

/** @param {unknown} value */
const show = (value) => require("./inspect.cjs")(value, { depth: 10 });

/** @type {(message: unknown, usual: string, facts?: object) => never} */
const fail = (message, usual, facts) => {
  throw message instanceof Error
    ? message
    : Object.assign(new AssertionError(String(message ?? usual)), facts);
};

/** @type {(relation: string, holds: (actual: any, expected: any) => boolean) => (actual: unknown, expected: unknown, message?: unknown) => void} */
const comparison = (relation, holds) => (actual, expected, message) => {
  if (!holds(actual, expected))
    fail(message, `Expected ${show(actual)} ${relation} ${show(expected)}`, { actual, expected });
};

/** @type {(error: any, expected: any) => boolean} */
const matches = (error, expected) => {
  if (expected instanceof RegExp) return expected.test(String(error));
  if (typeof expected === "function") {
    if (expected.prototype && error instanceof expected) return true;
    return expected !== Error && !(expected.prototype instanceof Error) && expected(error) === true;
  }
  const keys = [...Object.keys(expected), ...(expected instanceof Error ? ["name", "message"] : [])];
  return keys.every((key) =>
    expected[key] instanceof RegExp
      ? expected[key].test(error?.[key])
      : isEqual(error?.[key], expected[key], true),
  );
};

/** @type {(error: unknown, expected: unknown, message: unknown) => void} */
const checkError = (error, expected, message) => {
  if (expected !== undefined && typeof expected !== "string" && !matches(error, expected)) {
    fail(message, `Expected an error like ${show(expected)}, and got ${show(error)}`, {
      actual: error,
      expected,
    });
  }
};

/** @param {boolean} isStrict */
function assertions(isStrict) {
  /** @type {(value: unknown, message?: unknown) => void} */
  const ok = (value, message) =>
    void (value || fail(message, `Expected a truthy value, and got ${show(value)}`));
  return Object.assign(ok.bind(undefined), {
    AssertionError,
    ok,
    /** @param {unknown} [message] */
    fail: (message) => fail(message, "Failed"),
    equal: comparison("to equal", (a, b) => isSame(a, b, isStrict)),
    notEqual: comparison("not to equal", (a, b) => !isSame(a, b, isStrict)),
    strictEqual: comparison("to strictly equal", Object.is),
    notStrictEqual: comparison("not to strictly equal", (a, b) => !Object.is(a, b)),
    deepEqual: comparison("to deeply equal", (a, b) => isEqual(a, b, isStrict)),
    notDeepEqual: comparison("not to deeply equal", (a, b) => !isEqual(a, b, isStrict)),
    deepStrictEqual: comparison("to deeply equal", (a, b) => isEqual(a, b, true)),
    notDeepStrictEqual: comparison("not to deeply equal", (a, b) => !isEqual(a, b, true)),
    match: comparison("to match", (text, pattern) => typeof text === "string" && pattern.test(text)),
    doesNotMatch: comparison(
      "not to match",
      (text, pattern) => typeof text === "string" && !pattern.test(text),
    ),
    /** @param {Function} action */
    doesNotThrow: (action) => void action(),
    /** @type {(action: Function, expected?: unknown, message?: unknown) => void} */
    throws(action, expected, message) {
      if (typeof action !== "function") throw new TypeError('The "fn" argument must be of type function');
      try {
        action();
      } catch (error) {
        return checkError(error, expected, message);
      }
      fail(message, "Missing expected exception.");
    },
    /** @type {(action: Function | Promise<unknown>, expected?: unknown, message?: unknown) => Promise<void>} */
    rejects: async (action, expected, message) =>
      (typeof action === "function" ? action() : action).then(
        () => fail(message, "Missing expected rejection."),
        (/** @type {unknown} */ error) => checkError(error, expected, message),
      ),
  });
}

const [loose, strict] = [assertions(false), assertions(true)];
module.exports = {
  loose: only("assert", Object.assign(loose, { strict })),
  strict: only("assert", Object.assign(strict, { strict })),
};
