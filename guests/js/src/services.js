// The agent's services. Each is a plain object, so that a test can mock its methods.
import { attempt, bytesOf, imported } from "./bindings.js";

/** @import * as Doc from "./documents.js" */

/** What the operator configured. It needs no grant. */
export const config = {
  /**
   * The settings as they were given. `defineSettings` gives them checked and typed.
   * @returns {Record<string, Doc.Json>}
   */
  settings: () => JSON.parse(imported("config").settings()),

  /** @returns {Doc.Context} */
  context: () => JSON.parse(imported("config").context()),
};

/** A private key-value store. Grant: `store`. */
export const store = {
  /**
   * @param {string} key
   * @returns {Uint8Array | undefined}
   */
  get: (key) => attempt(() => imported("store").get(key)),

  /**
   * @param {string} key
   * @param {string | Uint8Array} value
   * @returns {void}
   */
  set: (key, value) => attempt(() => imported("store").set(key, bytesOf(value))),

  /**
   * @template [T=Doc.Json]
   * @param {string} key
   * @returns {T | undefined}
   */
  getJson(key) {
    const bytes = store.get(key);
    return bytes && JSON.parse(new TextDecoder().decode(bytes));
  },

  /**
   * @param {string} key
   * @param {unknown} value
   * @returns {void}
   */
  setJson: (key, value) => store.set(key, JSON.stringify(value)),

  /**
   * @param {string} key
   * @returns {void}
   */
  delete: (key) => attempt(() => imported("store").delete(key)),

  /**
   * The keys that start with `prefix`, in order.
   * @param {string} [prefix]
   * @returns {string[]}
   */
  keys: (prefix = "") => attempt(() => imported("store").keys(prefix)),

  /**
   * Writes `value` only if the key holds `expected`, and says whether it did. `undefined` stands for a
   * key that does not exist.
   * @param {string} key
   * @param {string | Uint8Array | undefined} expected
   * @param {string | Uint8Array | undefined} value
   * @returns {boolean}
   */
  compareAndSwap(key, expected, value) {
    const [before, after] = [expected, value].map((one) => (one === undefined ? one : bytesOf(one)));
    return attempt(() => imported("store").compareAndSwap(key, before, after));
  },
};

/** The agent's memory, within the scope of the calling chat. Grant: `memory`. */
export const memory = {
  /**
   * Stages a note and returns its id.
   * @param {string} text
   * @returns {string}
   */
  save: (text) => attempt(() => imported("memory").save(text)),

  /**
   * @param {string} query
   * @param {number} [limit]
   * @returns {Doc.Note[]}
   */
  search: (query, limit = 10) => JSON.parse(attempt(() => imported("memory").search(query, limit))),

  /**
   * @param {string} id
   * @returns {void}
   */
  forget: (id) => attempt(() => imported("memory").forget(id)),

  /**
   * Searches earlier conversations. Grant: `sessions`.
   * @param {string} query
   * @param {number} [limit]
   * @returns {Doc.Excerpt[]}
   */
  searchSessions: (query, limit = 10) => JSON.parse(attempt(() => imported("memory").searchSessions(query, limit))),
};

/** The jobs of the calling chat. Grant: `schedule`. */
export const schedule = {
  /**
   * @param {Doc.NewJob} job
   * @returns {Doc.Job}
   */
  add: (job) => JSON.parse(attempt(() => imported("schedule").add(JSON.stringify(job)))),

  /** @returns {Doc.Job[]} */
  jobs: () => JSON.parse(attempt(() => imported("schedule").jobs())),

  /**
   * @param {string} id
   * @returns {void}
   */
  remove: (id) => attempt(() => imported("schedule").remove(id)),
};

/** Messages to the owner. Grant: `notify`. */
export const notify = {
  /**
   * @param {Doc.Notification} notification
   * @returns {void}
   */
  post: (notification) => attempt(() => imported("notify").post(JSON.stringify(notification))),
};

/** The skill library. Grant: `skills`. */
export const skills = {
  /**
   * @param {string} query
   * @param {number} [limit]
   * @returns {Doc.SkillSummary[]}
   */
  search: (query, limit = 10) => JSON.parse(attempt(() => imported("skills").search(query, limit))),

  /**
   * A skill's instructions, or its file at `path`.
   * @param {string} name
   * @param {string} [path]
   * @returns {Doc.SkillFile}
   */
  read: (name, path) => JSON.parse(attempt(() => imported("skills").read(name, path))),

  /**
   * Runs a skill's script with this addon's `tools` grant.
   * @param {string} name
   * @param {string[]} [args]
   * @returns {Doc.ToolOutput}
   */
  run: (name, args = []) => JSON.parse(attempt(() => imported("skills").run(name, args))),

  /**
   * Runs the skill's check, stages the skill if it passes, and returns the check's output.
   * @param {Doc.NewSkill} skill
   * @returns {string}
   */
  save: (skill) => attempt(() => imported("skills").save(JSON.stringify(skill))),
};

/** Other addons' tools. Grant: `tools`, which names them. */
export const catalog = {
  /** @returns {Doc.Tool[]} */
  available: () => JSON.parse(attempt(() => imported("catalog").available())),

  /**
   * @param {string} name
   * @param {object} [args]
   * @returns {Doc.ToolOutput}
   */
  invoke: (name, args = {}) => JSON.parse(attempt(() => imported("catalog").invoke(name, JSON.stringify(args)))),
};
