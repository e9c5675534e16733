// `node:fs`. Each function is synchronous, and its forms with a callback and a promise are made from that.

const native = require("./native.cjs");
const { only, options, refuse } = require("./absent.cjs");
const { globals } = require("./loop.cjs");
const { dirname, join, resolve } = require("./path.cjs");

const constants = { F_OK: 0, X_OK: 1, W_OK: 2, R_OK: 4, COPYFILE_EXCL: 1 };
const [TYPE_BITS, FILE, FOLDER, LINK] = [0o170000, 0o100000, 0o040000, 0o120000];
const STANDARD_STREAMS = ["/dev/stdin", "/dev/stdout", "/dev/stderr"];

/** @typedef {string | object} Path A string, a buffer or a file URL. */

/** @param {Path} path */
function pathOf(path) {
  if (typeof path === "string" || path instanceof Uint8Array) return String(path);
  if (path instanceof require("./url.cjs").URL) return require("./url.cjs").fileURLToPath(path);
  throw Object.assign(new TypeError(`The "path" argument must be of type string. Received ${String(path)}`), {
    code: "ERR_INVALID_ARG_TYPE",
  });
}

/** @type {(syscall: string, path: string, code: string, meaning: string) => Error} */
const failure = (syscall, path, code, meaning) =>
  Object.assign(new Error(`${code}: ${meaning}, ${syscall} '${path}'`), { code, syscall, path });

/** @type {<T>(syscall: string, path: Path, action: (path: string) => T) => T} */
const call = (syscall, path, action) => {
  const text = pathOf(path);
  try {
    return action(text);
  } catch (/** @type {any} */ error) {
    throw error.code ? failure(syscall, text, error.code, error.message) : error;
  }
};

/** @type {<T>(code: string, action: () => T) => T | undefined} */
const ignoring = (code, action) => {
  try {
    return action();
  } catch (/** @type {any} */ error) {
    if (error.code !== code) throw error;
    return undefined;
  }
};

class Entry {
  #mode;

  /** @param {number} mode */
  constructor(mode) {
    this.#mode = mode;
  }

  isFile() {
    return (this.#mode & TYPE_BITS) === FILE;
  }

  isDirectory() {
    return (this.#mode & TYPE_BITS) === FOLDER;
  }

  isSymbolicLink() {
    return (this.#mode & TYPE_BITS) === LINK;
  }
}

class Stats extends Entry {}
class Dirent extends Entry {}
for (const name of [
  "ctime",
  "ctimeMs",
  "birthtime",
  "birthtimeMs",
  "ino",
  "dev",
  "nlink",
  "uid",
  "gid",
  "blocks",
]) {
  Object.defineProperty(Stats.prototype, name, { get: () => refuse(`stats.${name}`) });
}

/** @type {(syscall: string, path: Path) => Stats & ReturnType<typeof native.stat>} */
const statsOf = (syscall, path) => {
  const found = call(syscall, path, (text) => native.stat(text, syscall !== "lstat"));
  return Object.assign(new Stats(found.mode), found, {
    atime: new Date(found.atimeMs),
    mtime: new Date(found.mtimeMs),
  });
};

/** @type {(syscall: string) => (path: Path, given?: unknown) => Stats | undefined} */
const statWith = (syscall) => (path, given) => {
  const mayBeMissing = options(`fs.${syscall}`, given, ["throwIfNoEntry"]).throwIfNoEntry === false;
  return mayBeMissing ? ignoring("ENOENT", () => statsOf(syscall, path)) : statsOf(syscall, path);
};

/** @type {(path: Path, mode: number | string) => void} */
const chmod = (path, mode) =>
  call("chmod", path, (text) => native.chmod(text, typeof mode === "string" ? parseInt(mode, 8) : mode));

/** @param {Path} path */
function existsSync(path) {
  try {
    return Boolean(native.stat(pathOf(path), true));
  } catch {
    return false;
  }
}

/** @type {(path: Path, flags?: string, mode?: number) => number} */
const open = (path, flags = "r", mode) => {
  if (!/^(r|[wa]x?)\+?$/.test(flags)) refuse(`The flag ${flags}`);
  if (STANDARD_STREAMS.includes(pathOf(path))) return STANDARD_STREAMS.indexOf(pathOf(path));
  const setsMode = mode !== undefined && !existsSync(path);
  const descriptor = call("open", path, (text) => native.open(text, flags));
  if (setsMode) chmod(path, mode & ~0o022);
  return descriptor;
};

/** @type {<T>(file: Path | number, flags: string, mode: number | undefined, action: (descriptor: number) => T) => T} */
const withFile = (file, flags, mode, action) => {
  if (typeof file === "number") return action(file);
  const descriptor = open(file, flags, mode);
  try {
    return call(flags === "r" ? "read" : "write", file, () => action(descriptor));
  } finally {
    native.close(descriptor);
  }
};

/** @type {(file: Path | number, given?: unknown) => string | Uint8Array} */
const readFile = (file, given) => {
  const { encoding, flag = "r" } = options("fs.readFile", given, ["encoding", "flag"]);
  const bytes = withFile(file, flag, undefined, (descriptor) => native.read(descriptor, undefined));
  if (/^utf-?8$/i.test(encoding)) return native.decode(bytes, false);
  const buffer = require("./buffer.cjs").Buffer.from(bytes.buffer);
  return encoding ? buffer.toString(encoding) : buffer;
};

/** @type {(usualFlag: string) => (file: Path | number, data: unknown, given?: unknown) => void} */
const writeWith = (usualFlag) => (file, data, given) => {
  const {
    encoding,
    flag = usualFlag,
    mode,
  } = options("fs.writeFile", given, ["encoding", "flag", "mode", "flush"]);
  const bytes = require("./buffer.cjs").bytesOf(data, encoding);
  withFile(file, flag, mode, (descriptor) => native.write(descriptor, bytes));
};

/** @type {(path: Path, given?: unknown) => (string | Dirent)[]} */
const readdir = (path, given) => {
  const { withFileTypes, recursive } = options("fs.readdir", given, [
    "encoding",
    "withFileTypes",
    "recursive",
  ]);
  const [folders, found] = [[""], /** @type {(string | Dirent)[]} */ ([])];
  for (const folder of folders) {
    const parentPath = folder ? join(pathOf(path), folder) : pathOf(path);
    for (const name of call("scandir", parentPath, native.names)) {
      const mode = withFileTypes || recursive ? statsOf("lstat", join(parentPath, name)).mode : 0;
      const entry = Object.assign(new Dirent(mode), { name, parentPath, path: parentPath });
      found.push(withFileTypes ? entry : join(folder, name));
      if (recursive && entry.isDirectory()) folders.push(join(folder, name));
    }
  }
  return found;
};

/** @type {(path: Path, given?: unknown) => string | undefined} */
const mkdir = (path, given) => {
  const { recursive, mode } = options("fs.mkdir", typeof given === "number" ? { mode: given } : given, [
    "recursive",
    "mode",
  ]);
  const whole = resolve(pathOf(path));
  if (recursive && existsSync(whole) && statsOf("stat", whole).isDirectory()) return undefined;
  const first = recursive && !existsSync(dirname(whole)) ? mkdir(dirname(whole), given) : whole;
  call("mkdir", path, native.mkdir);
  if (mode !== undefined) chmod(path, mode & ~0o022);
  return recursive ? first : undefined;
};

/** @type {(path: Path, given?: unknown) => void} */
const rm = (path, given) => {
  const { recursive, force } = options("fs.rm", given, ["recursive", "force", "maxRetries", "retryDelay"]);
  const stats = force ? ignoring("ENOENT", () => statsOf("lstat", path)) : statsOf("lstat", path);
  if (!stats) return;
  if (!stats.isDirectory()) return call("unlink", path, native.unlink);
  if (!recursive) throw failure("rm", pathOf(path), "ERR_FS_EISDIR", "is a directory");
  for (const name of call("scandir", path, native.names)) rm(join(pathOf(path), name), given);
  call("rmdir", path, native.rmdir);
};

/** @type {(from: Path, to: Path, flags?: number) => void} */
const copyFile = (from, to, flags = 0) => {
  writeWith(flags & constants.COPYFILE_EXCL ? "wx" : "w")(to, readFile(from));
  chmod(to, statsOf("stat", from).mode & 0o777);
};

/** @type {(from: Path, to: Path, given?: unknown) => void} */
const cp = (from, to, given) => {
  const { recursive } = options("fs.cp", given, ["recursive"]);
  const [source, target, stats] = [pathOf(from), pathOf(to), statsOf("lstat", from)];
  if (stats.isSymbolicLink()) refuse(`Copying the link ${source}`);
  if (`${resolve(target)}/`.startsWith(`${resolve(source)}/`))
    throw failure("cp", source, "ERR_FS_CP_EINVAL", "cannot copy into itself");
  if (stats.isDirectory() && !recursive) throw failure("cp", source, "ERR_FS_EISDIR", "is a directory");
  mkdir(stats.isDirectory() ? target : dirname(target), { recursive: true });
  if (!stats.isDirectory()) return copyFile(from, to);
  const [hidden] = call("scandir", from, native.hiddenNames);
  if (hidden) throw failure("cp", join(source, hidden), "EACCES", "permission denied");
  for (const name of call("scandir", from, native.names)) cp(join(source, name), join(target, name), given);
};

/** @type {Record<string, (...args: any[]) => unknown>} */
const FUNCTIONS = {
  readFile,
  writeFile: writeWith("w"),
  appendFile: writeWith("a"),
  readdir,
  mkdir,
  rm,
  copyFile,
  cp,
  chmod,
  stat: statWith("stat"),
  lstat: statWith("lstat"),
  unlink: (path) => call("unlink", path, native.unlink),
  rmdir: (path, given) =>
    options("fs.rmdir", given, ["recursive"]).recursive ? rm(path, given) : call("rmdir", path, native.rmdir),
  rename: (from, to) => call("rename", from, (text) => native.rename(text, pathOf(to))),
  readlink: (path) => call("readlink", path, native.readlink),
  realpath: (path) => call("realpath", path, native.realpath),
  access(path, wanted = constants.F_OK) {
    if (wanted & ~(statsOf("access", path).mode >> 6))
      throw failure("access", pathOf(path), "EACCES", "permission denied");
  },
  mkdtemp(prefix) {
    const path = prefix + native.random(3).toHex();
    mkdir(path, 0o700);
    return path;
  },
};

/** @param {unknown} position */
const checkPosition = (position) =>
  void (typeof position === "number" && position >= 0 && refuse("Reading or writing at a position"));

/** @type {Record<string, any>} */
const promises = { constants };
/** @type {Record<string, any>} */
const fs = {
  constants,
  promises,
  existsSync,
  openSync: open,
  closeSync: native.close,
  /** @type {(descriptor: number, target: Uint8Array, offset?: number, length?: number, position?: unknown) => number} */
  readSync(descriptor, target, offset = 0, length = target.length - offset, position) {
    if (typeof offset !== "number") refuse("fs.readSync with options");
    checkPosition(position);
    const bytes = native.read(descriptor, length);
    target.set(bytes, offset);
    return bytes.length;
  },
  /** @type {(descriptor: number, data: string | Uint8Array, ...rest: any[]) => number} */
  writeSync(descriptor, data, ...rest) {
    const [offset = 0, length = data.length - offset, position] =
      typeof data === "string" ? [0, 0, rest[0]] : rest;
    if (typeof offset !== "number") refuse("fs.writeSync with options");
    checkPosition(position);
    return native.write(
      descriptor,
      typeof data === "string"
        ? require("./buffer.cjs").bytesOf(data, rest[1])
        : data.subarray(offset, offset + length),
    );
  },
  /** @type {(path: Path, given?: unknown) => object} */
  createReadStream(path, given) {
    const { encoding } = options("fs.createReadStream", given, ["encoding", "highWaterMark"]);
    const stream = new (require("./streams.cjs").ReadStream)(() => open(path));
    return encoding ? stream.setEncoding(encoding) : stream;
  },
  /** @type {(path: Path, given?: unknown) => object} */
  createWriteStream(path, given) {
    const {
      flags = "w",
      encoding = "utf8",
      mode,
    } = options("fs.createWriteStream", given, ["flags", "encoding", "mode", "highWaterMark"]);
    if (!/^utf-?8$/i.test(encoding)) refuse(`Streaming text in ${encoding}`);
    return new (require("./streams.cjs").WriteStream)(open(path, flags, mode));
  },
};

for (const [name, action] of Object.entries(FUNCTIONS)) {
  fs[`${name}Sync`] = action;
  promises[name] = async (/** @type {unknown[]} */ ...args) => {
    await new Promise((later) => globals.setImmediate(later));
    return action(...args);
  };
  fs[name] = (/** @type {unknown[]} */ ...args) => {
    const done = args.pop();
    if (typeof done !== "function") throw new TypeError('The "cb" argument must be of type function');
    globals.setImmediate(() => {
      let result;
      try {
        result = action(...args);
      } catch (error) {
        return done(error);
      }
      done(null, result);
    });
  };
}

only("fs.promises", promises);
module.exports = only("fs", fs);
