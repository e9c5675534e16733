// Reads the command line, sets up the globals and runs the script.

const native = require("./native.cjs");
const loop = require("./loop.cjs");
const modules = require("./modules.cjs");

const USAGE = `Usage: js FILE [ARGUMENT]...
       js -e CODE [ARGUMENT]...   run the code
       js -p CODE [ARGUMENT]...   run the code and print its value
       js [- [ARGUMENT]...]       run standard input

Runs JavaScript on QuickJS, with the everyday parts of Node's library. tool(name, arguments) calls one of the chat's tools.
The built-in modules are ${modules.BUILT_IN_NAMES.join(", ")}.
`;

/** @type {(name: string, args?: object) => unknown} */
const tool = (name, args = {}) => {
  const output = JSON.parse(native.invoke(String(name), JSON.stringify(args)));
  if (output.isError) throw Object.assign(new Error(output.text), { code: "failed" });
  return output;
};

/** @type {(target: object, name: string, value: unknown) => unknown} */
const define = (target, name, value) =>
  Object.defineProperty(target, name, { value, writable: true, configurable: true });

/**
 * Defines a member that is made when it is first read.
 * @type {(target: object, name: string, make: () => unknown) => unknown}
 */
const defineLazily = (target, name, make) =>
  Object.defineProperty(target, name, {
    configurable: true,
    get() {
      const value = make();
      define(target, name, value);
      return value;
    },
    set(value) {
      define(target, name, value);
    },
  });

/**
 * A stack as V8 writes it, with the error's message first. The frames of `lib/` are left out.
 * @type {(error: Error, frames: any[]) => string}
 */
const prepareStackTrace = (error, frames) => {
  let stack = Error.prototype.toString.call(error);
  for (const frame of frames) {
    const file = frame.getFileName();
    if (!file || file.startsWith("js:")) continue;
    const [name, place] = [
      frame.getFunctionName(),
      `${file}:${frame.getLineNumber()}:${frame.getColumnNumber()}`,
    ];
    stack += name && name !== "<eval>" ? `\n    at ${name} (${place})` : `\n    at ${place}`;
  }
  return stack;
};

function defineGlobals() {
  Object.assign(Error, { prepareStackTrace });
  for (const [name, value] of Object.entries({ global: globalThis, tool, ...loop.globals }))
    define(globalThis, name, value);
  const lazy = {
    console: () => require("./console.cjs"),
    process: () => require("./process.cjs"),
    Buffer: () => require("./buffer.cjs").Buffer,
    TextEncoder: () => require("./text.cjs").TextEncoder,
    TextDecoder: () => require("./text.cjs").TextDecoder,
    URL: () => require("./url.cjs").URL,
    URLSearchParams: () => require("./url.cjs").URLSearchParams,
    structuredClone: () => require("./clone.cjs"),
    crypto: () => modules.builtIn("crypto"),
  };
  for (const [name, make] of Object.entries(lazy)) defineLazily(globalThis, name, make);
  // QuickJS has no locales, and its own versions of these would ignore their arguments.
  defineLazily(String.prototype, "localeCompare", () => require("./locale.cjs").localeCompare);
  for (const type of [Number, BigInt])
    defineLazily(type.prototype, "toLocaleString", () => require("./locale.cjs").formatNumber);
  for (const name of ["toLocaleString", "toLocaleDateString", "toLocaleTimeString"]) {
    defineLazily(Date.prototype, name, () => require("./locale.cjs").dateFormatter(name));
  }
}

/** @type {(problem: string) => never} */
const misused = (problem) => {
  native.write(2, `js: ${problem}. Try js --help.\n`);
  return native.exit(2);
};

/** Takes the options out of `native.argv`, which leaves it as `process.argv`. Returns what starts the script. */
function readArguments() {
  const { argv } = native;
  // A script's kind is told from its text.
  if (/^--input-type=(module|commonjs)$/.test(argv[1])) argv.splice(1, 1);
  const first = argv[1] ?? "-";
  if (first === "-h" || first === "--help") {
    native.write(1, USAGE);
    native.exit(0);
  }
  if (["-e", "--eval", "-p", "--print", "-pe"].includes(first)) {
    const code = argv.splice(1, 2)[1] ?? misused(`${first} needs code`);
    if (argv[1] === "--") argv.splice(1, 1);
    for (const name of ["assert", "fs", "os", "path", "readline", "url", "util"]) {
      defineLazily(globalThis, name, () => modules.builtIn(name));
    }
    return () => modules.runText(code, "[eval]", first.includes("p"));
  }
  if (first === "-")
    return () => modules.runText(native.decode(native.read(0, undefined), false), "[stdin]", false);
  if (first.startsWith("-")) misused(`there is no option ${first}`);
  return () => modules.runFile((argv[1] = require("./path.cjs").resolve(first)));
}

module.exports = () => {
  defineGlobals();
  native.setHooks({ ...modules.hooks, rejected: loop.rejected });
  loop.run(readArguments());
};
