// Stack traces in terms of the author's files, rather than of the bundle that the engine runs.
import { isError } from "./bindings.js";

export const BUNDLE = "bundle.js";

/**
 * Runs of the bundle's lines, in order: the first line of the run, and its source's file and line. The
 * SDK's own lines have no file.
 * @typedef {{ files: string[], runs: [number, number, number][] }} Lines
 */

const MOST_FRAMES = 12;

/**
 * @param {number} line In the bundle.
 * @param {Lines} lines
 * @returns {string | undefined} Such as `src/index.ts:7`.
 */
export function sourceOf(line, { files, runs }) {
  const run = runs.findLast(([first]) => first <= line);
  const file = run && files[run[1]];
  return file && `${file}:${run[2] + line - run[0]}`;
}

/**
 * @param {unknown} thrown
 * @param {Lines} lines
 * @returns {string}
 */
export function describeCrash(thrown, lines) {
  if (!isError(thrown)) return `Uncaught ${typeof thrown === "object" ? JSON.stringify(thrown) : String(thrown)}`;
  const frames = (thrown.stack ?? "").split("\n").flatMap((frame) => {
    const [, name, file, line] = /^(?:async\*)?(.*?)@(.*):(\d+):\d+$/.exec(frame) ?? [];
    const source = file?.endsWith(BUNDLE) && sourceOf(Number(line), lines);
    return source ? [name ? `    at ${name} (${source})` : `    at ${source}`] : [];
  });
  const { cause } = thrown;
  const because = isError(cause) ? [`Caused by ${cause.name}: ${cause.message}`] : [];
  return [`${thrown.name}: ${thrown.message}`, ...frames.slice(0, MOST_FRAMES), ...because].join("\n");
}
