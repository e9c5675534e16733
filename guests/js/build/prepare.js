// The quick half of a build: from the project's sources to one checked module.
import { bundle } from "./bundle.js";
import { inspect } from "./inspect.js";
import { checkTypes, openProgram } from "./program.js";
import { entryOf } from "./world.js";

/**
 * @typedef {object} Prepared
 * @property {import("./inspect.js").Shape} shape
 * @property {string} code
 * @property {import("../src/stack.js").Lines} lines
 */

/**
 * @param {import("./project.js").Project} project
 * @returns {Promise<Prepared>}
 */
export async function prepare(project) {
  const program = openProgram(project);
  const shape = inspect(project, program);
  // The bundler goes first, since it has more to say about a missing import.
  const bundled = await bundle(project.dir, entryOf(project, shape));
  checkTypes(project, program);
  return { shape, ...bundled };
}
