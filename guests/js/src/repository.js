import { adopt, attempt, drop, imported } from "./bindings.js";
import { Failure } from "./failure.js";
import { absolute } from "./mounts.js";

/** @import { RawReader } from "./imports.js" */
/** @import { IndexEntry, Reference, RepositorySummary, TreeEntry } from "./types.js" */

/** One repository. Ids are 40 hexadecimal digits, and paths are relative to the top of the working tree. */
export class Reader {
  /** @type {RawReader | undefined} */
  #raw;

  /** @param {RawReader} raw */
  constructor(raw) {
    this.#raw = raw;
  }

  /**
   * @template T
   * @param {(raw: RawReader) => T} read
   * @returns {T}
   */
  #ask(read) {
    const raw = this.#raw;
    if (!raw) throw new Failure("The repository is closed.", "unavailable");
    return attempt(() => read(raw));
  }

  /** @returns {RepositorySummary} */
  summary() {
    const raw = this.#ask((reader) => reader.summary());
    return {
      ...raw,
      excludePatterns: adopt(raw.excludePatterns),
      attributePatterns: adopt(raw.attributePatterns),
      shallow: adopt(raw.shallow),
      packedObjects: Number(raw.packedObjects),
    };
  }

  /**
   * In order of name.
   * @returns {Reference[]}
   */
  references() {
    return this.#ask((raw) => raw.references());
  }

  /** @returns {{ name: string, id: string } | undefined} */
  lastCheckout() {
    return this.#ask((raw) => raw.lastCheckout());
  }

  /**
   * Up to 64 ids that start with `prefix`, which has at least 4 digits.
   * @param {string} prefix
   * @returns {string[]}
   */
  findIds(prefix) {
    return this.#ask((raw) => raw.findIds(prefix));
  }

  /**
   * A commit or an annotated tag, in Git's own format.
   * @param {string} id
   * @returns {{ kind: "commit" | "tag", data: Uint8Array }}
   */
  readObject(id) {
    const { tag, val } = this.#ask((raw) => raw.readObject(id));
    return { kind: tag, data: adopt(val) };
  }

  /**
   * @param {string} commit
   * @param {string} [path]
   * @returns {TreeEntry[]}
   */
  listTree(commit, path = "") {
    return this.#ask((raw) => raw.listTree(commit, path));
  }

  /**
   * @param {string} commit
   * @param {string} path
   * @returns {Uint8Array}
   */
  readFile(commit, path) {
    return this.#ask((raw) => raw.readFile(commit, path));
  }

  /**
   * In order of path and stage.
   * @returns {IndexEntry[]}
   */
  listIndex() {
    return this.#ask((raw) => raw.listIndex());
  }

  /**
   * @param {string} path
   * @param {0 | 1 | 2 | 3} [stage]
   * @returns {Uint8Array}
   */
  readIndexed(path, stage = 0) {
    return this.#ask((raw) => raw.readIndexed(path, stage));
  }

  /**
   * Whether one of the working tree's hidden names is a folder.
   * @param {string} path
   * @returns {boolean}
   */
  isFolder(path) {
    return this.#ask((raw) => raw.isFolder(path));
  }

  /** An open one counts against a limit. */
  close() {
    if (this.#raw) drop(this.#raw);
    this.#raw = undefined;
  }
}

/** Reads the Git repositories in a mount, apart from the paths that it excludes. Grant: `read`. */
export const repository = {
  /**
   * Opens the repository that this folder is in.
   * @param {string} [folder]
   * @returns {Reader}
   */
  open: (folder = ".") => new Reader(attempt(() => imported("repository").Reader.open(absolute(folder)))),
};
