// Makes the `manifest` document from package.json and the addon's exports.

/** @import { Capabilities, Connector, Secrets, Setting } from "./types.js" */

/**
 * The exports of the addon's module that are not tools.
 * @typedef {object} Declarations
 * @property {Capabilities} [capabilities]
 * @property {{ declared: Record<string, Setting> }} [settings]
 * @property {Secrets} [secrets]
 * @property {string} [instructions]
 * @property {Connector} [connector]
 */

/** @typedef {{ name: string, version: string, description: string }} Identity */

/**
 * @param {Identity} identity
 * @param {Declarations} declarations
 * @param {boolean} hasTools
 * @returns {object}
 */
export function manifestOf(identity, { capabilities = {}, settings, secrets = {}, connector }, hasTools) {
  if (settings && !settings.declared) throw new TypeError("Make the export `settings` with defineSettings().");
  const manifest = {
    manifestVersion: 1,
    ...identity,
    capabilities,
    settings: Object.entries(settings?.declared ?? {}).map(([name, setting]) => ({ name, ...setting, type: undefined })),
    secrets: Object.entries(secrets).map(([name, secret]) => ({ name, ...secret })),
  };
  if (!connector) return manifest;

  const { channel, push = false, media = false, privateChats, routes = [] } = connector;
  const surface = { channel, push, media, privateChats, routes };
  const paths = routes.length > 0 ? { routes: routes.map(({ path }) => path) } : {};
  // Beside tools, a connector gets only what it requests for itself.
  return hasTools || connector.capabilities
    ? { ...manifest, connector: { ...surface, capabilities: { ...connector.capabilities, ...paths } } }
    : { ...manifest, capabilities: { ...capabilities, ...paths }, connector: surface };
}
