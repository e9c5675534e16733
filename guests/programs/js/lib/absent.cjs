// What Node has and `js` lacks fails by its name.

/** What the language, or a check of a module's kind, asks any object for. */
const PROBES = ["then", "toJSON", "default", "__esModule"];

/** @type {(name: string) => never} */
const refuse = (name) => {
  throw Object.assign(new Error(`${name} is not available in js`), { code: "ERR_NOT_AVAILABLE" });
};

/**
 * Makes reading any member that `members` lacks an error.
 * @type {<T extends object>(name: string, members: T) => T}
 */
const only = (name, members) => {
  const inherited = Object.getPrototypeOf(members);
  /** @type {(target: object, key: string | symbol, receiver: unknown) => unknown} */
  const get = (target, key, receiver) =>
    typeof key === "symbol" || key in target || PROBES.includes(key)
      ? Reflect.get(target, key, receiver)
      : refuse(`${name}.${key}`);
  return Object.setPrototypeOf(members, new Proxy(inherited, { get }));
};

/**
 * Returns the options as an object, and refuses one that is set and not `known`. A string is an encoding.
 * @type {(name: string, given: any, known: string[]) => Record<string, any>}
 */
const options = (name, given, known) => {
  const all = typeof given === "string" ? { encoding: given } : (given ?? {});
  for (const key of Object.keys(all)) {
    if (all[key] !== undefined && !known.includes(key)) refuse(`The option ${key} of ${name}`);
  }
  return all;
};

module.exports = { refuse, only, options };
