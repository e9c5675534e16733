import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { after } from "node:test";
import { fileURLToPath } from "node:url";
import { prepare } from "../build/prepare.js";
import { readProject } from "../build/project.js";

export const SDK = fileURLToPath(new URL("..", import.meta.url));

// Beside the SDK, so that a project finds the packages that are installed for it.
const scratch = mkdtempSync(join(SDK, "scratch-"));
after(() => rmSync(scratch, { recursive: true }));

/** Writes a project whose module is the first of `files`, and returns its folder. */
export function project(files, manifest = {}) {
  const dir = mkdtempSync(join(scratch, "project-"));
  const sdk = relative(dir, join(SDK, "src"));
  const main = Object.keys(files)[0];
  const compilerOptions = { strict: true, lib: ["es2023"], paths: { "#alice": [`${sdk}/types.d.ts`] } };
  const all = {
    "package.json": JSON.stringify({ name: "@tea/kettle", version: "1.2.3", description: "Boils.", main, ...manifest }),
    "tsconfig.json": JSON.stringify({ compilerOptions }),
    ...files,
  };
  for (const [name, text] of Object.entries(all)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), text);
  }
  return dir;
}

export async function prepared(files, manifest) {
  return prepare(readProject(project(files, manifest)));
}
