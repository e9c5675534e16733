// Reads package.json, and finds the project's packages. It needs none of them itself.
import { existsSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { BuildError } from "./error.js";

/** What the build itself runs on, in the versions that the SDK was tried with. */
export const TOOLCHAIN = {
  "@bytecodealliance/componentize-js": "0.23.0",
  "@bytecodealliance/jco": "1.42.0",
  esbuild: "0.28.2",
  typescript: "6.0.3",
};

/**
 * @typedef {object} Project
 * @property {string} dir
 * @property {string} main The addon's module.
 * @property {import("../src/manifest.js").Identity} identity
 * @property {string[]} dependencies
 * @property {string[]} devDependencies
 */

/**
 * @param {string} dir
 * @returns {Project}
 */
export function readProject(dir) {
  const json = readJson(join(dir, "package.json"));
  for (const key of ["name", "version", "description", "main"]) {
    if (typeof json[key] !== "string" || !json[key]) throw new BuildError(`package.json needs a "${key}", as text.`);
  }
  const name = json.name.replace(/^@[^/]+\//, "");
  if (!/^[\w-]{1,64}$/.test(name)) {
    throw new BuildError(`package.json: ${name} cannot name an addon. Use up to 64 letters, digits, _ and -.`);
  }
  const main = resolve(dir, json.main);
  if (!existsSync(main)) throw new BuildError(`package.json: "main" is ${json.main}, and there is no such file.`);
  return {
    dir,
    main,
    identity: { name, version: json.version, description: json.description },
    dependencies: Object.keys(json.dependencies ?? {}),
    devDependencies: Object.keys(json.devDependencies ?? {}),
  };
}

/**
 * @param {string} path
 * @returns {ReturnType<typeof JSON.parse>}
 */
export function readJson(path) {
  try {
    return JSON.parse(readFileSync(path, "utf8").replace(/^\uFEFF/, "")) ?? {};
  } catch (error) {
    throw new BuildError(`${path} cannot be read: ${error instanceof Error ? error.message : error}`);
  }
}

/**
 * A package's folder, looked for as Node does.
 * @param {string} name
 * @param {string} dir
 * @returns {string | undefined}
 */
export function findPackage(name, dir) {
  const folder = join(dir, "node_modules", name);
  if (existsSync(join(folder, "package.json"))) return folder;
  return dirname(dir) === dir ? undefined : findPackage(name, dirname(dir));
}

/** @param {Project} project */
export function checkInstalled({ dir, dependencies, devDependencies }) {
  const missing = [...Object.keys(TOOLCHAIN), ...dependencies].filter((name) => !findPackage(name, dir));
  const unlisted = Object.entries(TOOLCHAIN)
    .filter(([name]) => missing.includes(name) && ![...dependencies, ...devDependencies].includes(name))
    .map(([name, version]) => `${name}@${version}`);
  if (missing.length > 0) {
    const command = unlisted.length > 0 ? `npm install --save-dev --save-exact ${unlisted.join(" ")}` : "npm install";
    throw new BuildError(`These packages are not installed: ${missing.join(", ")}. In ${dir}, run: ${command}`);
  }
  const { version } = readJson(join(findPackage("typescript", dir) ?? "", "package.json"));
  if (!version.startsWith("6.")) {
    throw new BuildError(
      `The build reads types with the compiler API of TypeScript 6, but ${version} is installed. ` +
        `In ${dir}, run: npm install --save-dev --save-exact typescript@${TOOLCHAIN.typescript}`,
    );
  }
}
