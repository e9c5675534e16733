import { attempt, imported } from "./bindings.js";
import { absolute } from "./mounts.js";

/** What `fs` does not tell about files. Links are followed. Grants: `read` and `write`. */
export const metadata = {
  /**
   * The permission bits, such as 0o644.
   * @param {string} path
   * @returns {number}
   */
  mode: (path) => attempt(() => imported("metadata").mode(absolute(path))),

  /**
   * Stages new permission bits. Set-user-id and set-group-id are refused.
   * @param {string} path
   * @param {number} mode
   * @returns {void}
   */
  setMode: (path, mode) => attempt(() => imported("metadata").setMode(absolute(path), mode)),

  /**
   * The names in a folder that its listing leaves out.
   * @param {string} [folder]
   * @returns {string[]}
   */
  hiddenNames: (folder = ".") => attempt(() => imported("metadata").hiddenNames(absolute(folder))),
};
