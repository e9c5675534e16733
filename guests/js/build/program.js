// Opens the project with TypeScript's compiler, which also reads JSDoc.
import { existsSync } from "node:fs";
import { join, relative } from "node:path";
import ts from "typescript";
import { BuildError } from "./error.js";

/** @import { Project } from "./project.js" */

/** "Cannot find name 'process'. Do you need to install type definitions for node?" */
const NODE_GLOBAL = [2580, 2591];

/**
 * @param {Project} project
 * @returns {ts.Program}
 */
export function openProgram({ dir, main }) {
  const { options, fileNames } = readConfig(dir);
  const program = ts.createProgram([main, ...fileNames.filter((name) => name.endsWith(".d.ts"))], {
    target: ts.ScriptTarget.ES2024,
    module: ts.ModuleKind.Preserve,
    ...options,
    allowJs: true,
    noEmit: true,
    skipLibCheck: true,
    // Without it, a type loses its `null` and the schema would too.
    strictNullChecks: true,
    // Node's types are there for the tests. The addon cannot use what they describe.
    types: options.types?.filter((name) => name !== "node") ?? [],
  });
  refuse(dir, program.getSyntacticDiagnostics());
  return program;
}

/**
 * Only TypeScript files can fail: in JavaScript, types matter only where they become a schema.
 * @param {Project} project
 * @param {ts.Program} program
 */
export function checkTypes({ dir }, program) {
  const own = program
    .getSourceFiles()
    .filter((file) => !file.isDeclarationFile && /\.[cm]?tsx?$/.test(file.fileName))
    .filter((file) => !program.isSourceFileFromExternalLibrary(file));
  const diagnostics = own.flatMap((file) => program.getSemanticDiagnostics(file));
  refuse(dir, diagnostics);
}

/**
 * Such as `src/index.ts:7`.
 * @param {string} dir
 * @param {ts.SourceFile} file
 * @param {number} position
 * @returns {string}
 */
export function placeOf(dir, file, position) {
  return `${relative(dir, file.fileName)}:${file.getLineAndCharacterOfPosition(position).line + 1}`;
}

/**
 * @param {string} dir
 * @returns {{ options: ts.CompilerOptions, fileNames: string[] }}
 */
function readConfig(dir) {
  const path = ["tsconfig.json", "jsconfig.json"].map((name) => join(dir, name)).find(existsSync);
  if (!path) return { options: {}, fileNames: [] };
  const { config, error } = ts.readConfigFile(path, ts.sys.readFile);
  refuse(dir, error ? [error] : []);
  const parsed = ts.parseJsonConfigFileContent(config, ts.sys, dir, { allowJs: true }, path);
  refuse(dir, parsed.errors);
  return parsed;
}

/**
 * @param {string} dir
 * @param {readonly ts.Diagnostic[]} diagnostics
 */
function refuse(dir, diagnostics) {
  const lines = diagnostics.map(({ file, start = 0, length = 0, code, messageText }) => {
    const text = NODE_GLOBAL.includes(code)
      ? `${file?.text.slice(start, start + length)} is part of Node, and an addon does not run in Node.`
      : ts.flattenDiagnosticMessageText(messageText, "\n");
    return `${file ? placeOf(dir, file, start) : "The compiler's configuration"}: ${text}`;
  });
  if (lines.length > 0) throw new BuildError(lines.join("\n"));
}
