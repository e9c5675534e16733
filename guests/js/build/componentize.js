// The slow half of a build: jco runs the module's top level in the engine, and keeps a snapshot.
import { spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { BUNDLE, sourceOf } from "../src/stack.js";
import { BuildError } from "./error.js";
import { findPackage, readJson } from "./project.js";
import { witOf, worldOf } from "./world.js";

/**
 * @param {import("./project.js").Project} project
 * @param {import("./prepare.js").Prepared} prepared
 * @param {string} scratch
 * @param {string} out
 */
export function componentize({ dir }, { shape, code, lines }, scratch, out) {
  const work = resolve(scratch, "js");
  rmSync(work, { recursive: true, force: true });
  mkdirSync(work, { recursive: true });
  writeFileSync(join(work, BUNDLE), code);
  writeWit(join(dir, "wit"), join(work, "wit"), witOf(shape));

  const jco = findPackage("@bytecodealliance/jco", dir) ?? "";
  const command = [join(jco, readJson(join(jco, "package.json")).bin.jco), "componentize", BUNDLE];
  const options = ["--wit", "wit", "--world-name", "addon", "--out", resolve(out)];
  // Left on, it would make every addon export an HTTP handler.
  const features = worldOf(shape).serves ? [] : ["--disable", "fetch-event"];
  const { status, stderr, error } = spawnSync(process.execPath, [...command, ...options, ...features], {
    cwd: work,
    encoding: "utf8",
  });
  if (status === 0) return;
  const said = (error?.message ?? stderr)
    .replace(/^ +at .*\n/gm, "")
    .replace(new RegExp(`[\\w./-]*${BUNDLE}:(\\d+):\\d+`, "g"), (place, line) => sourceOf(Number(line), lines) ?? place);
  throw new BuildError(`jco could not make the component:\n${said.trim()}`);
}

/**
 * The world is a package of its own, to which Alice's is one more dependency.
 * @param {string} from
 * @param {string} to
 * @param {string} world
 */
function writeWit(from, to, world) {
  if (!existsSync(join(from, "deps"))) {
    throw new BuildError(`${join(from, "deps")} is missing. Copy wit/ from a project that \`alice addon new\` wrote.`);
  }
  cpSync(join(from, "deps"), join(to, "deps"), { recursive: true });
  for (const name of readdirSync(from).filter((name) => name.endsWith(".wit"))) {
    cpSync(join(from, name), join(to, "deps/alice-addon", name));
  }
  writeFileSync(join(to, "world.wit"), world);
}
