// `node:path`, for POSIX.

const native = require("./native.cjs");
const { only } = require("./absent.cjs");

/** @param {unknown} path */
function checked(path) {
  if (typeof path === "string") return path;
  throw Object.assign(new TypeError(`The "path" argument must be of type string. Received ${String(path)}`), {
    code: "ERR_INVALID_ARG_TYPE",
  });
}

/** @param {string} path */
const isAbsolute = (path) => checked(path).startsWith("/");

/**
 * The names in a path, without `.` and without the `..` that can be resolved.
 * @param {string} path
 */
function namesOf(path) {
  /** @type {string[]} */
  const names = [];
  for (const name of path.split("/")) {
    if (name === ".." && names.length > 0 && names.at(-1) !== "..") names.pop();
    else if (name === ".." ? !isAbsolute(path) : name !== "" && name !== ".") names.push(name);
  }
  return names;
}

/** @param {string} path */
function normalize(path) {
  const [body, end] = [namesOf(checked(path)).join("/"), path.endsWith("/") ? "/" : ""];
  if (isAbsolute(path)) return body ? `/${body}${end}` : "/";
  return (body || ".") + end;
}

/** @param {string[]} paths */
const join = (...paths) => normalize(paths.filter(checked).join("/"));

/** @param {string[]} paths */
function resolve(...paths) {
  const root = paths.findLastIndex(isAbsolute);
  return `/${namesOf((root < 0 ? [native.cwd(), ...paths] : paths.slice(root)).join("/")).join("/")}`;
}

/** @type {(from: string, to: string) => string} */
const relative = (from, to) => {
  const [up, down] = [from, to].map((path) => namesOf(resolve(path)));
  let shared = 0;
  while (shared < up.length && up[shared] === down[shared]) shared++;
  return [...up.slice(shared).fill(".."), ...down.slice(shared)].join("/");
};

/** @param {string} path */
function parse(path) {
  const root = isAbsolute(path) ? "/" : "";
  const whole = path.replace(/\/+$/, "");
  const slash = whole.lastIndexOf("/");
  const base = whole.slice(slash + 1);
  const dot = base === ".." ? -1 : base.lastIndexOf(".");
  const ext = dot > 0 ? base.slice(dot) : "";
  return {
    root,
    dir: slash > 0 ? whole.slice(0, slash) : root,
    base,
    ext,
    name: base.slice(0, base.length - ext.length),
  };
}

/** @param {Partial<ReturnType<typeof parse>>} parts */
function format({ root = "", dir, base, name = "", ext = "" }) {
  const file = base || name + (ext && !ext.startsWith(".") ? `.${ext}` : ext);
  return dir && dir !== root ? `${dir}/${file}` : root + file;
}

/** @type {(path: string, suffix?: string) => string} */
const basename = (path, suffix) => {
  const { base } = parse(path);
  if (suffix === path) return "";
  return suffix && base !== suffix && base.endsWith(suffix) ? base.slice(0, -suffix.length) : base;
};

/** @param {string} path */
const dirname = (path) => parse(path).dir || ".";
/** @param {string} path */
const extname = (path) => parse(path).ext;

const posix = {
  sep: "/",
  delimiter: ":",
  isAbsolute,
  normalize,
  join,
  resolve,
  relative,
  parse,
  format,
  basename,
  dirname,
  extname,
};
module.exports = only("path", Object.assign(posix, { posix }));
