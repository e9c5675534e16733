// Finds the mount that a path is in. The host enforces the boundary; this only explains it.
import { imported, payloadOf } from "./bindings.js";
import { Failure } from "./failure.js";

/** @import { Descriptor } from "./imports.js" */

/** @type {Record<string, [import("./types.js").FailureCode, string]>} */
const PROBLEMS = {
  "no-entry": ["not-found", "there is no such file or folder"],
  access: ["denied", "this call may not use it"],
  "not-permitted": ["denied", "this call may not use it"],
  "read-only": ["denied", "this call may read here, but not change anything"],
  exist: ["invalid", "it already exists"],
  "is-directory": ["invalid", "it is a folder, not a file"],
  "not-directory": ["invalid", "it, or a part of its path, is a file and not a folder"],
  "not-empty": ["invalid", "the folder is not empty"],
  "cross-device": ["invalid", "a file cannot be moved to another mount; copy it, then remove it"],
  "name-too-long": ["invalid", "the name is too long"],
  quota: ["quota", "this is more than one call may change"],
  "insufficient-space": ["quota", "there is no room for this change"],
  "file-too-large": ["quota", "the file is too large to change"],
};

/** @type {Map<string, Descriptor> | undefined} */
let opened;

/**
 * By name, the working mount first.
 * @returns {Map<string, Descriptor>}
 */
export function mounts() {
  opened ??= new Map(
    imported("fs")
      .getDirectories()
      .filter(([, path]) => path.startsWith("/"))
      .map(([folder, path]) => [path.slice(1), folder]),
  );
  return opened;
}

/**
 * The names on the way from `/`, of which the first is a mount's.
 * @param {string} path
 * @returns {string[]}
 */
export function namesOf(path) {
  const [working] = mounts().keys();
  if (working === undefined) {
    throw new Failure("No folder is open to this addon. It must request `read`, and be granted it.", "denied");
  }
  const names = path.startsWith("/") ? [] : [working];
  for (const name of path.split("/")) {
    if (name === "..") names.pop();
    else if (name !== "" && name !== ".") names.push(name);
  }
  return names;
}

/**
 * @param {string} path
 * @returns {string}
 */
export function absolute(path) {
  return path.startsWith("/") ? path : `/${namesOf(path).join("/")}`;
}

/**
 * Runs `action` on a path's mount and the rest of the path, and puts WASI's error code in words.
 * @template T
 * @param {string} path
 * @param {(mount: Descriptor, inside: string) => T} action
 * @returns {T}
 */
export function at(path, action) {
  const [name = "", ...inside] = namesOf(path);
  const mount = mounts().get(name);
  if (!mount) {
    const known = [...mounts().keys()].join(" or /");
    throw new Failure(`${path}: it is outside this call's folders. Give a relative path, or one in /${known}.`, "denied");
  }
  try {
    return action(mount, inside.join("/") || ".");
  } catch (error) {
    const cause = String(payloadOf(error));
    const [code, problem] = PROBLEMS[cause] ?? ["failed", `the file system failed (${cause})`];
    throw new Failure(`${path}: ${problem}.`, code);
  }
}
