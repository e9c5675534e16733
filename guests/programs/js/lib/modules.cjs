// Finds and loads modules, for `require` and for `import`.

const native = require("./native.cjs");

/** The global through which the ES module that stands for a CommonJS one gets its exports. */
const LOAD = Symbol.for("js.load");

/** @type {(name: string, members: object) => object} */
const only = (name, members) => require("./absent.cjs").only(name, members);

/** @type {Record<string, () => unknown>} */
const BUILT_IN = {
  assert: () => require("./assert.cjs").loose,
  "assert/strict": () => require("./assert.cjs").strict,
  buffer: () => only("buffer", { Buffer: require("./buffer.cjs").Buffer }),
  crypto: () => require("./os.cjs").crypto,
  events: () => require("./events.cjs"),
  fs: () => require("./fs.cjs"),
  "fs/promises": () => require("./fs.cjs").promises,
  module: () =>
    only("module", { createRequire: (/** @type {unknown} */ from) => requireFor(pathOf(String(from))) }),
  os: () => require("./os.cjs").os,
  path: () => require("./path.cjs"),
  perf_hooks: () => only("perf_hooks", { performance }),
  process: () => require("./process.cjs"),
  readline: () => require("./readline.cjs"),
  timers: () => only("timers", { ...require("./loop.cjs").globals }),
  "timers/promises": () => {
    const { setTimeout } = require("./loop.cjs").globals;
    /** @type {(delay?: number, value?: unknown) => Promise<unknown>} */
    const wait = (delay, value) => new Promise((done) => setTimeout(done, delay, value));
    return only("timers/promises", { setTimeout: wait });
  },
  url: () => require("./url.cjs"),
  util: () => require("./util.cjs"),
};

/** @typedef {{ id: string, filename: string, exports: any, loaded: boolean }} Module */
/** @type {Record<string, Module>} */
const cache = Object.create(null);
/** @type {{ path: string, source?: string, module?: Module }} */
const main = { path: "" };

/** @param {string} name */
const builtIn = (name) => BUILT_IN[name]();
/** @param {string} path */
const folderOf = (path) => path.slice(0, path.lastIndexOf("/")) || "/";
/** @param {string} address */
const pathOf = (address) =>
  address.startsWith("file:") ? require("./url.cjs").fileURLToPath(address) : address;
/** @type {(code: string, message: string) => Error} */
const failure = (code, message) => Object.assign(new Error(message), { code });

/** @param {string} path */
function isFile(path) {
  try {
    return (native.stat(path, true).mode & 0o170000) !== 0o040000;
  } catch (error) {
    if (/** @type {{ code?: string }} */ (error).code === "EACCES")
      throw failure("EACCES", `Cannot read '${path}': permission denied`);
    return false;
  }
}

/** @param {string} path */
function sourceOf(path) {
  if (path === main.path && main.source !== undefined) return main.source;
  const descriptor = native.open(path, "r");
  const text = native.decode(native.read(descriptor, undefined), false);
  native.close(descriptor);
  return text.charCodeAt(0) === 0xfeff ? text.slice(1) : text;
}

/**
 * Returns a file's path, or `node:NAME`.
 * @type {(importer: string, specifier: string) => string}
 */
const resolve = (importer, specifier) => {
  const name = specifier.replace(/^node:/, "");
  if (Object.hasOwn(BUILT_IN, name)) return `node:${name}`;
  if (specifier === main.path && main.source !== undefined) return specifier;
  if (!/^(\.\.?(\/|$)|\/|file:)/.test(specifier)) {
    const advice = `js loads no packages, only files by their path and these modules: ${Object.keys(BUILT_IN).join(", ")}`;
    throw failure("MODULE_NOT_FOUND", `Cannot find module '${specifier}'. ${advice}`);
  }
  const path = require("./path.cjs").resolve(
    folderOf(importer.startsWith("/") ? importer : main.path),
    pathOf(specifier),
  );
  const found = ["", ".js", ".json", "/index.js"].map((ending) => path + ending).find(isFile);
  if (found === undefined) throw failure("MODULE_NOT_FOUND", `Cannot find module '${specifier}'`);
  return found;
};

/**
 * A CommonJS module as a function. Returns `undefined` for an ES module, which only its syntax may show.
 * @type {(source: string, path: string) => Function | undefined}
 */
const compile = (source, path) => {
  if (path.endsWith(".mjs")) return undefined;
  try {
    const body = source.startsWith("#!") ? `//${source.slice(2)}` : source;
    return native.evaluate(
      `(function (exports, require, module, __filename, __dirname) {${body}\n})`,
      path,
      false,
    );
  } catch (error) {
    if (path.endsWith(".cjs") || !/\b(import|export|await)\b/.test(source)) throw error;
    return undefined;
  }
};

/** @type {(path: string, body: Function) => unknown} */
const execute = (path, body) => {
  cache[path] = { id: path, filename: path, exports: {}, loaded: false };
  const module = cache[path];
  if (path === main.path) main.module = module;
  try {
    body.call(module.exports, module.exports, requireFor(path), module, path, folderOf(path));
  } catch (error) {
    delete cache[path];
    throw error;
  }
  module.loaded = true;
  return module.exports;
};

/** @type {(path: string) => any} */
const load = (path) => {
  if (path.startsWith("node:")) return builtIn(path.slice(5));
  if (cache[path]) return cache[path].exports;
  const source = sourceOf(path);
  /** @type {(exports: unknown, require: unknown, module: Module) => void} */
  const parse = (_exports, _require, module) => {
    try {
      module.exports = JSON.parse(source);
    } catch (error) {
      throw new SyntaxError(`${path}: ${/** @type {Error} */ (error).message}`);
    }
  };
  const body = path.endsWith(".json") ? parse : compile(source, path);
  if (!body)
    throw failure("ERR_REQUIRE_ESM", `${path} is an ES module. Load it with import, and not with require`);
  return execute(path, body);
};

/** @param {string} importer */
function requireFor(importer) {
  /** @param {string} specifier */
  const find = (specifier) => resolve(importer, specifier);
  return Object.assign((/** @type {string} */ specifier) => load(find(specifier)), {
    resolve: find,
    cache,
    main: main.module,
  });
}

const hooks = {
  resolve,
  /** @param {string} name */
  source(name) {
    if (name.startsWith("/") && !name.endsWith(".json")) {
      const source = sourceOf(name);
      if (!compile(source, name)) return source;
    }
    const keys = name.endsWith(".json")
      ? []
      : Object.keys(load(name) ?? {}).filter((key) => key !== "default");
    const members = keys
      .map((key) => JSON.stringify(key))
      .map((key, at) => `const m${at} = all[${key}]; export { m${at} as ${key} };`);
    return `const all = globalThis[Symbol.for("js.load")](${JSON.stringify(name)}); export default all; ${members.join("")}`;
  },
  /** @type {(name: string, meta: object) => void} */
  describe(name, meta) {
    const url = `file://${encodeURI(name).replace(/[?#]/g, encodeURIComponent)}`;
    Object.assign(meta, { url, filename: name, dirname: folderOf(name), main: name === main.path });
  },
};

/**
 * Scripts often mix `require` with a top-level await, so even an ES module finds it among the globals.
 * @param {string} path
 */
function setMain(path) {
  main.path = path;
  Object.defineProperty(globalThis, LOAD, { value: load });
  Object.defineProperty(globalThis, "require", {
    value: requireFor(path),
    writable: true,
    configurable: true,
  });
}

/** @param {string} path */
function runFile(path) {
  setMain(resolve(path, path));
  const body = compile(sourceOf(main.path), main.path);
  return body ? void execute(main.path, body) : import(main.path);
}

/** @type {(source: string, name: string, prints: boolean) => Promise<unknown> | undefined} */
const runText = (source, name, prints) => {
  setMain(`${native.cwd().replace(/\/$/, "")}/${name}`);
  main.source = source;
  const body = compile(source, main.path);
  if (!prints) return body ? void execute(main.path, body) : import(main.path);
  const { log } = require("./console.cjs");
  if (body) return void log(native.evaluate(source, main.path, false));
  return /** @type {Promise<{ value: unknown }>} */ (native.evaluate(source, main.path, true)).then(
    ({ value }) => log(value),
  );
};

module.exports = { BUILT_IN_NAMES: Object.keys(BUILT_IN), builtIn, hooks, runFile, runText };
