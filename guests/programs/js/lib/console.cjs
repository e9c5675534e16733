// The global `console`.

const native = require("./native.cjs");

/** @type {Map<string, number>} */
const counts = new Map();
/** @type {Map<string, number>} */
const startTimes = new Map();
let indent = "";

/**
 * Plain strings and numbers are printed without loading the code that formats objects.
 * @param {unknown[]} values
 */
function format(values) {
  const isPlain = values.every(
    (value) => typeof value === "string" || (typeof value === "number" && !Object.is(value, -0)),
  );
  return isPlain && !(values.length > 1 && String(values[0]).includes("%"))
    ? values.join(" ")
    : require("./util.cjs").format(...values);
}

/** @type {(descriptor: number) => (...values: unknown[]) => void} */
const printer =
  (descriptor) =>
  (...values) => {
    const text = format(values);
    native.write(
      descriptor,
      `${indent ? indent + text.replaceAll("\n", `\n${indent}`) : text}\n`.toWellFormed(),
    );
  };
const [log, error] = [printer(1), printer(2)];

/** @param {unknown[]} label */
function group(...label) {
  if (label.length > 0) log(...label);
  indent += "  ";
}

/** @type {(label?: string, ...values: unknown[]) => void} */
const timeLog = (label = "default", ...values) => {
  const elapsed = performance.now() - (startTimes.get(label) ?? NaN);
  if (Number.isNaN(elapsed)) error(`Warning: No such label '${label}'`);
  else
    log(
      "%s: %s",
      label,
      elapsed < 1000 ? `${Number(elapsed.toFixed(3))}ms` : `${(elapsed / 1000).toFixed(3)}s`,
      ...values,
    );
};

module.exports = {
  log,
  info: log,
  debug: log,
  error,
  warn: error,
  group,
  groupCollapsed: group,
  groupEnd: () => void (indent = indent.slice(2)),
  /** @type {(value: unknown, options?: object) => void} */
  dir: (value, options) => log(require("./inspect.cjs")(value, options)),
  /** @type {(data: unknown, columns?: string[]) => void} */
  table: (data, columns) =>
    log(typeof data === "object" && data !== null ? require("./table.cjs")(data, columns) : data),
  /** @param {unknown[]} values */
  trace: (...values) =>
    error(
      String(new Error().stack).replace("Error", () =>
        values.length > 0 ? `Trace: ${format(values)}` : "Trace",
      ),
    ),
  /** @type {(condition: unknown, ...values: unknown[]) => void} */
  assert: (condition, ...values) =>
    void (condition || error(`Assertion failed${values.length > 0 ? `: ${format(values)}` : ""}`)),
  count: (label = "default") =>
    log(`${label}: ${counts.set(label, (counts.get(label) ?? 0) + 1).get(label)}`),
  countReset: (label = "default") => void counts.delete(label),
  time: (label = "default") => void startTimes.set(label, performance.now()),
  timeLog,
  timeEnd(label = "default") {
    timeLog(label);
    startTimes.delete(label);
  },
};
