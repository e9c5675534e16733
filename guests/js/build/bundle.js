// Bundles the addon, the SDK and their npm packages into one module.
import { isBuiltin, SourceMap } from "node:module";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import esbuild from "esbuild";
import { BUNDLE } from "../src/stack.js";
import { BuildError } from "./error.js";
import { LINES } from "./world.js";

/** @import { Lines } from "../src/stack.js" */

const ENTRY = "alice-entry";
const SDK = fileURLToPath(new URL("../src/", import.meta.url));

/**
 * @param {string} dir
 * @param {string} entry The source of the component's module.
 * @returns {Promise<{ code: string, lines: Lines }>}
 */
export async function bundle(dir, entry) {
  const built = await esbuild
    .build({
      absWorkingDir: dir,
      stdin: { contents: entry, resolveDir: dir, sourcefile: ENTRY },
      outfile: BUNDLE,
      write: false,
      bundle: true,
      format: "esm",
      target: "es2024",
      // The engine has the web's APIs, so a package's build for workers or browsers suits it best.
      platform: "browser",
      conditions: ["worker", "module"],
      external: ["alice:*", "wasi:*"],
      loader: { ".md": "text" },
      sourcemap: "external",
      sourcesContent: false,
      logLevel: "silent",
    })
    .catch((/** @type {esbuild.BuildFailure} */ failure) => {
      throw failure.errors ? new BuildError(failure.errors.map(explain).join("\n")) : failure;
    });
  const [map = "", code = ""] = [".map", ".js"].map((end) => built.outputFiles.find(({ path }) => path.endsWith(end))?.text);
  const lines = linesOf(dir, code, new SourceMap(JSON.parse(map)));
  return { code: code.replace(LINES, () => JSON.stringify(lines)), lines };
}

/**
 * @param {esbuild.Message} message
 * @returns {string}
 */
function explain({ text, location }) {
  const place = location ? `${location.file}:${location.line}: ` : "";
  const [, missing] = /^Could not resolve "(.*)"$/.exec(text) ?? [];
  if (!missing) return place + text;
  if (!isBuiltin(missing)) {
    return `${place}${missing} was not found.${/^[./#]/.test(missing) ? "" : " Add its package with `npm install`."}`;
  }
  const [, name] = /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(location?.file ?? "") ?? [];
  const advice = name
    ? `The package ${name} needs it, so choose one that also works in a browser.`
    : 'Use fetch, crypto and the other web APIs, and for files: import { fs } from "#alice".';
  return `${place}${missing} is one of Node's own modules, and an addon does not run in Node. ${advice}`;
}

/**
 * @param {string} dir
 * @param {string} code
 * @param {SourceMap} map
 * @returns {Lines}
 */
function linesOf(dir, code, map) {
  /** @type {Lines} */
  const { files, runs } = { files: [], runs: [] };
  code.split("\n").forEach((text, index) => {
    const entry = map.findEntry(index, Math.max(text.search(/\S/), 0));
    if (!("originalSource" in entry)) return;
    const isOurs = entry.originalSource === ENTRY || resolve(dir, entry.originalSource).startsWith(SDK);
    // Where the packages are installed says nothing about them, and is the author's own business.
    const name = entry.originalSource.replace(/.*node_modules\//, "node_modules/");
    if (!isOurs && !files.includes(name)) files.push(name);
    const [line, file, source] = [index + 1, isOurs ? -1 : files.indexOf(name), entry.originalLine + 1];
    const last = runs.at(-1);
    if (last?.[1] !== file || (!isOurs && source - last[2] !== line - last[0])) runs.push([line, file, source]);
  });
  return { files, runs };
}
