// Reads the host's diff: its lines with their numbers, sorted by file.

/** @import { ChangedFile } from "../types.js" */
/**
 * `old` and `new` are its numbers, and `changed` the stretch of its text in which it differs from its counterpart.
 * @typedef {{ kind: "heading" | "gap" | "added" | "removed" | "kept" | "plain", text: string, old?: number, new?: number, changed?: [number, number] }} Line
 */

/** A change's heading ends with its path, which is in quotes if it is odd. A link or a time may follow in brackets. */
const NAME = String.raw`"(?:[^"\\]|\\.)*"|[^\s"]+`;
const ENTRY = `(?:empty file |special file |folder |link )?(${NAME})(?: \\(points at (?:${NAME})\\))?`;
const HEADING = new RegExp(`^(?:(?:edit|create|delete|touch|give|change the mode of) ${ENTRY}|move ${ENTRY} to (${NAME}))`);
const MAX_COMPARED_CHARS = 2000;

/** @param {string} text */
export const linesOf = (text) => text.replace(/\n$/, "").split("\n");

/** Content always has a sign or a space before it, so only the host can write a heading. @param {string} diff */
export function parseDiff(diff) {
  const texts = linesOf(diff);
  /** @type {Line[]} */
  const lines = [];
  /** @type {{ old: number, new: number } | undefined} */
  let hunk;
  for (let index = 0; index < texts.length; index += 1) {
    const text = texts[index];
    const [sign, rest] = [text.slice(0, 1), text.slice(1)];
    const start = /^@@ -(\d+)\S* \+(\d+)/.exec(text);
    if (!hunk && text.startsWith("--- ") && texts[index + 1]?.startsWith("+++ ") && texts[index + 2]?.startsWith("@@ ")) {
      index += 1; // The heading has named the file already.
    } else if (start) {
      if (hunk || Number(start[2]) > 1) lines.push({ kind: "gap", text });
      hunk = { old: Number(start[1]), new: Number(start[2]) };
    } else if (sign === "+") {
      lines.push({ kind: "added", text: rest, new: hunk && hunk.new++ });
    } else if (sign === "-") {
      lines.push({ kind: "removed", text: rest, old: hunk && hunk.old++ });
    } else if (sign === " " || sign === "") {
      lines.push({ kind: "kept", text: rest, old: hunk && hunk.old++, new: hunk && hunk.new++ });
    } else if (sign === "\\") {
      lines.push({ kind: "gap", text: rest.trim() });
    } else {
      hunk = undefined;
      lines.push({ kind: "heading", text });
    }
  }
  return lines;
}

/** Marks the words between what two lines share at their starts and at their ends. @param {Line[]} pair */
function markDifference(...pair) {
  if (pair.some(({ text }) => text.length > MAX_COMPARED_CHARS)) return;
  const [old, fresh] = pair.map(({ text }) => text.match(/[\p{L}\p{N}\p{M}]+|./gsu) ?? []);
  const most = Math.min(old.length, fresh.length);
  let [start, end] = [0, 0];
  while (start < most && old[start] === fresh[start]) start += 1;
  while (start + end < most && old.at(-1 - end) === fresh.at(-1 - end)) end += 1;
  const [before, after] = [old.slice(0, start).join("").length, old.slice(old.length - end).join("").length];
  if (before + after > 0) for (const line of pair) line.changed = [before, line.text.length - after];
}

/** Compares each run of removed lines with the added ones after it, if they are as many. @param {Line[]} lines */
export function markChangedWords(lines) {
  const endOfRun = (/** @type {number} */ at, /** @type {Line["kind"]} */ kind) => {
    while (lines[at]?.kind === kind) at += 1;
    return at;
  };
  for (let at = 0; at < lines.length; ) {
    const added = endOfRun(at, "removed");
    const end = endOfRun(added, "added");
    if (added - at === end - added) lines.slice(at, added).forEach((line, index) => markDifference(line, lines[added + index]));
    at = Math.max(end, at + 1);
  }
  return lines;
}

/** @param {string} name */
const unquoted = (name) => name.replace(/^"(.*)"$/, "$1")
  .replace(/\\(?:u\{([0-9a-f]+)\}|(["\\]))/g, (_, code, sign) => sign ?? String.fromCodePoint(parseInt(code, 16)));

/** The paths that a line names, if it is a change's heading. A move has two. @param {Line} line */
const pathsIn = ({ kind, text }) => (kind === "heading" ? (HEADING.exec(text)?.slice(1) ?? []) : []).filter(Boolean).map(unquoted);

/**
 * Gives each file the lines under its headings. A line that belongs to no listed file goes to `rest`, so none is lost.
 * @param {Line[]} lines @param {ChangedFile[]} files
 */
export function sortByFile(lines, files) {
  /** @type {Map<string, Line[]>} */
  const own = new Map(files.map(({ path }) => [path, []]));
  for (const { path, from } of files) if (from && !own.has(from)) own.set(from, own.get(path) ?? []);
  /** @type {Record<"mounts" | "rest", Line[]>} */
  const { mounts, rest } = { mounts: [], rest: [] };
  let current = rest;
  for (const line of lines) {
    const [path, heading] = [pathsIn(line).at(-1), line.kind === "heading" ? line.text : ""];
    if (path) current = own.get(path) ?? rest;
    else if (heading.startsWith("@@ ")) current = rest;
    (/^in .* \(mounted as .*\)$/.test(heading) ? mounts : current).push(line);
  }
  return { own, mounts, rest };
}

/** The files of a diff that has no list of them, as an applied change has none. Deletions come first. @param {Line[]} lines */
export function filesOf(lines) {
  /** @type {Map<string, ChangedFile>} */
  const files = new Map();
  /** @type {ChangedFile | undefined} */
  let file;
  for (const line of lines) {
    const paths = pathsIn(line);
    const path = paths.at(-1);
    if (path) {
      const action = paths.length > 1 ? "moved" : line.text.startsWith("create") ? "added" : line.text.startsWith("delete") ? "deleted" : "changed";
      file = files.get(path) ?? { path, action, from: paths.length > 1 ? paths[0] : null, added: 0, removed: 0 };
      if (file.action === "deleted" && action !== "deleted") file.action = "changed";
      files.set(path, file);
    } else if (line.kind === "heading" && line.text.startsWith("@@ ")) file = undefined;
    else if (file && (line.kind === "added" || line.kind === "removed")) file[line.kind] += 1;
  }
  return [...files.values()].sort((one, other) => Number(other.action === "deleted") - Number(one.action === "deleted"));
}
