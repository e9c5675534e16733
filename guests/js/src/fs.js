import { bytesOf, drop } from "./bindings.js";
import { Failure } from "./failure.js";
import { at, mounts, namesOf } from "./mounts.js";

/** @import { Descriptor, OpenFlags } from "./imports.js" */
/** @import { FileType } from "./types.js" */

const CHUNK = 1 << 20;

/** @type {Record<string, FileType>} */
const TYPES = { "regular-file": "file", directory: "directory", "symbolic-link": "symlink" };

/**
 * Files. A relative path is in the working mount, and `/NAME/path` is in the mount of that name.
 * Grants: `read` and `write`.
 */
export const fs = {
  /**
   * @param {string} path
   * @returns {Uint8Array}
   */
  readBytes: (path) =>
    withOpen(path, {}, (file) => {
      const bytes = new Uint8Array(Number(file.stat().size));
      let filled = 0;
      do {
        const [chunk] = file.read(BigInt(Math.min(CHUNK, bytes.length - filled)), BigInt(filled));
        if (chunk.length === 0) break;
        bytes.set(chunk, filled);
        filled += chunk.length;
      } while (filled < bytes.length);
      return bytes.subarray(0, filled);
    }),

  /**
   * Reads UTF-8, without its byte-order mark.
   * @param {string} path
   * @returns {string}
   */
  readText(path) {
    const bytes = fs.readBytes(path);
    try {
      return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    } catch {
      throw new Failure(`${path}: it is not UTF-8 text.`, "invalid");
    }
  },

  /**
   * Creates or replaces a file. Its folder must exist.
   * @param {string} path
   * @param {string | Uint8Array} content
   */
  write(path, content) {
    const bytes = bytesOf(content);
    withOpen(path, { create: true, truncate: true }, (file) => writeAll(file, bytes, 0n));
  },

  /**
   * @param {string} path
   * @param {string | Uint8Array} content
   */
  append(path, content) {
    const bytes = bytesOf(content);
    withOpen(path, { create: true }, (file) => writeAll(file, bytes, file.stat().size));
  },

  /**
   * @param {string} path
   * @returns {{ type: FileType, size: number, modified?: Date }}
   */
  stat(path) {
    if (namesOf(path).length === 0) return { type: "directory", size: 0 };
    const stat = at(path, (mount, inside) => mount.statAt({ symlinkFollow: true }, inside));
    const time = stat.dataModificationTimestamp;
    const modified = time && new Date(Number(time.seconds) * 1000 + time.nanoseconds / 1e6);
    return { type: TYPES[stat.type] ?? "other", size: Number(stat.size), modified };
  },

  /**
   * @param {string} path
   * @returns {boolean}
   */
  exists(path) {
    try {
      fs.stat(path);
      return true;
    } catch (error) {
      if (error instanceof Failure && error.code === "not-found") return false;
      throw error;
    }
  },

  /**
   * A folder's entries, sorted by name. `/` has the mounts.
   * @param {string} [path]
   * @returns {{ name: string, type: FileType }[]}
   */
  list(path = ".") {
    const entries =
      namesOf(path).length === 0
        ? [...mounts().keys()].map((name) => ({ name, type: "directory" }))
        : withOpen(path, { directory: true }, entriesOf);
    return entries
      .map(({ name, type }) => ({ name, type: TYPES[type] ?? "other" }))
      .sort((a, b) => (a.name < b.name ? -1 : 1));
  },

  /**
   * Makes a folder and those above it, unless they exist.
   * @param {string} path
   */
  mkdir(path) {
    if (!fs.exists(path)) {
      fs.mkdir(`/${namesOf(path).slice(0, -1).join("/")}`);
    } else if (fs.stat(path).type === "directory") {
      return;
    }
    at(path, (mount, inside) => mount.createDirectoryAt(inside));
  },

  /**
   * @param {string} from
   * @param {string} to
   */
  rename(from, to) {
    const target = at(to, (mount, inside) => ({ mount, inside }));
    fs.stat(`/${namesOf(to).slice(0, -1).join("/")}`);
    at(from, (mount, inside) => mount.renameAt(inside, target.mount, target.inside));
  },

  /**
   * Removes a file, a link or an empty folder. With `recursive`, also a folder that is not empty.
   * @param {string} path
   * @param {{ recursive?: boolean }} [options]
   */
  remove(path, { recursive = false } = {}) {
    const { type } = at(path, (mount, inside) => mount.statAt({ symlinkFollow: false }, inside));
    if (type !== "directory") return at(path, (mount, inside) => mount.unlinkFileAt(inside));
    if (namesOf(path).length === 1) throw new Failure(`${path}: it is a whole mount. Name what is in it.`, "invalid");
    for (const { name } of recursive ? fs.list(path) : []) fs.remove(`${path}/${name}`, { recursive });
    at(path, (mount, inside) => mount.removeDirectoryAt(inside));
  },
};

/**
 * @template T
 * @param {string} path
 * @param {OpenFlags} how With `create` it is opened for writing, and otherwise for reading.
 * @param {(file: Descriptor) => T} use
 * @returns {T}
 */
function withOpen(path, how, use) {
  return at(path, (mount, inside) => {
    const file = mount.openAt({ symlinkFollow: true }, inside, how, how.create ? { write: true } : { read: true });
    try {
      return use(file);
    } finally {
      drop(file);
    }
  });
}

/**
 * @param {Descriptor} file
 * @param {Uint8Array} bytes
 * @param {bigint} offset
 */
function writeAll(file, bytes, offset) {
  for (let done = 0; done < bytes.length; ) {
    done += Number(file.write(bytes.subarray(done, done + CHUNK), offset + BigInt(done)));
  }
}

/**
 * @param {Descriptor} folder
 * @returns {{ name: string, type: string }[]}
 */
function entriesOf(folder) {
  const stream = folder.readDirectory();
  try {
    const entries = [];
    for (let entry = stream.readDirectoryEntry(); entry; entry = stream.readDirectoryEntry()) entries.push(entry);
    return entries;
  } finally {
    drop(stream);
  }
}
