// The component's imports. The build's entry point hands them over, so the SDK also loads in Node.
// The generated bindings run in a realm of their own, so `instanceof` does not know what they make.
import { Failure } from "./failure.js";

/** @import { Imports } from "./imports.js" */

/** @type {Partial<Imports>} */
let bound = {};

/** @param {Partial<Imports>} imports */
export function bind(imports) {
  bound = imports;
}

/**
 * @template {keyof Imports} Name
 * @param {Name} name
 * @returns {Imports[Name]}
 */
export function imported(name) {
  const found = bound[name];
  if (found) return found;
  throw new Error(
    bound.config
      ? `This kind of addon cannot use ${name}.`
      : `${name} works only while Alice runs the addon. Use it inside a function, and mock it in a test.`,
  );
}

/**
 * The `err` of a WIT result, which the bindings throw as a property of an error.
 * @param {unknown} error
 * @returns {unknown}
 */
export function payloadOf(error) {
  if (isError(error) && "payload" in error) return error.payload;
  throw error;
}

/**
 * @param {unknown} value
 * @returns {value is Error}
 */
export function isError(value) {
  return value instanceof Error || Object.prototype.toString.call(value) === "[object Error]";
}

/**
 * Makes bytes or an array from the bindings into the addon's own kind, which packages may test for.
 * @template T
 * @param {T} value
 * @returns {T}
 */
export function adopt(value) {
  if (ArrayBuffer.isView(value)) {
    const bytes = new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
    return /** @type {T} */ (new Uint8Array(bytes));
  }
  return Array.isArray(value) ? /** @type {T} */ (Array.from(value, adopt)) : value;
}

/**
 * Runs a function of `alice:addon`, and throws its failure as a `Failure`.
 * @template T
 * @param {() => T} call
 * @returns {T}
 */
export function attempt(call) {
  try {
    return adopt(call());
  } catch (error) {
    const { message, code } = /** @type {Failure} */ (payloadOf(error));
    throw new Failure(message, code);
  }
}

/**
 * Gives a handle back now. The host counts open ones, and the garbage collector may never run.
 * @param {object} resource
 */
export function drop(resource) {
  Reflect.get(resource, Reflect.get(Symbol, "dispose") ?? Symbol.for("dispose")).call(resource);
}

/**
 * @param {string | Uint8Array} value
 * @returns {Uint8Array}
 */
export function bytesOf(value) {
  if (typeof value === "string") return new TextEncoder().encode(value);
  if (value instanceof Uint8Array) return value;
  throw new TypeError(`Expected a string or a Uint8Array, but got ${typeof value}.`);
}

/**
 * Milliseconds as a `u32`, which would otherwise wrap around.
 * @param {number} ms
 * @returns {number}
 */
export function millis(ms) {
  return Math.min(Math.max(Math.ceil(ms), 0), 2 ** 32 - 1);
}
