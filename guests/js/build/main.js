// Builds the project in the current folder into a component. `alice addon build` runs this:
//   node vendor/alice-sdk/build/main.js SCRATCH-FOLDER OUT.wasm
import { BuildError } from "./error.js";
import { checkInstalled, readProject } from "./project.js";

const [scratch = ".build", out = ".build/component.wasm"] = process.argv.slice(2);
try {
  const project = readProject(process.cwd());
  checkInstalled(project);
  // These import the project's packages, so they load only once those are known to be there.
  const { prepare } = await import("./prepare.js");
  const { componentize } = await import("./componentize.js");
  componentize(project, await prepare(project), scratch, out);
} catch (error) {
  if (!(error instanceof BuildError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}
