// The global `process`.

const native = require("./native.cjs");
const { refuse } = require("./absent.cjs");
const EventEmitter = require("./events.cjs");
const loop = require("./loop.cjs");

const ABSENT = [
  "memoryUsage",
  "cpuUsage",
  "kill",
  "pid",
  "ppid",
  "version",
  "execPath",
  "umask",
  "getuid",
  "abort",
];
const started = performance.now();
const uptime = () => (performance.now() - started) / 1000;
const nanoseconds = () => BigInt(Math.round(uptime() * 1e9));

/** @param {number[]} [since] */
function hrtime([seconds, rest] = [0, 0]) {
  const elapsed = Number(nanoseconds()) - seconds * 1e9 - rest;
  return [Math.floor(elapsed / 1e9), elapsed % 1e9];
}

const process = Object.assign(new EventEmitter(), {
  argv: native.argv,
  env: native.env,
  /** @type {unknown} */
  exitCode: undefined,
  platform: "wasi",
  arch: "wasm32",
  versions: {},
  exit: loop.exit,
  nextTick: loop.nextTick,
  cwd: native.cwd,
  chdir: native.chdir,
  uptime,
  hrtime: Object.assign(hrtime, { bigint: nanoseconds }),
});

["stdin", "stdout", "stderr"].forEach((name, descriptor) => {
  /** @type {object} */
  let stream;
  const get = () =>
    (stream ??= new (require("./streams.cjs")[descriptor === 0 ? "ReadStream" : "WriteStream"])(descriptor));
  Object.defineProperty(process, name, { get, enumerable: true });
});
for (const name of ABSENT) Object.defineProperty(process, name, { get: () => refuse(`process.${name}`) });

loop.shared.process = process;
module.exports = process;
