// Declarations whose types the addon's own code, and the build, go on to use.
import { Failure } from "./failure.js";
import { config } from "./services.js";

/** @import { Connector, Setting, Settings, SettingValues } from "./types.js" */

/**
 * Declares what the operator can configure. Export the result as `settings`.
 * @template {Record<string, Setting>} const Declared
 * @param {Declared} declared
 * @returns {Settings<Declared>}
 */
export function defineSettings(declared) {
  return {
    declared,
    get() {
      const given = config.settings();
      const values = Object.entries(declared).map(([name, setting]) => [name, checked(name, setting, given[name])]);
      return /** @type {SettingValues<Declared>} */ (Object.fromEntries(values));
    },
  };
}

/**
 * @param {string} name
 * @param {Setting} setting
 * @param {unknown} given
 * @returns {unknown}
 */
function checked(name, setting, given) {
  const value = given ?? setting.default;
  if (value === undefined) {
    if (setting.required) throw new Failure(`Give this addon its setting ${name}.`, "invalid");
    return value;
  }
  const type = setting.type ?? typeof (setting.default === undefined ? "" : setting.default);
  if (type === "json" || type === "object" || typeof value === type) return value;
  // An id or a postal code is easily written without its quotes.
  if (type === "string" && typeof value === "number") return String(value);
  throw new Failure(`This addon's setting ${name} must be a ${type}, not ${JSON.stringify(value)}.`, "invalid");
}

/**
 * Declares a chat surface. Export the result as `connector`.
 * @template {Connector} const Declared
 * @param {Declared} connector
 * @returns {Declared}
 */
export function defineConnector(connector) {
  return connector;
}
