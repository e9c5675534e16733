// Draws an approval's preview: its files, each with its part of the diff, and whatever else it holds.

import { h, scroller } from "./dom.js";
import { plural } from "./format.js";

/** @import { ChangedFile } from "./types.js" */
/** @typedef {{ kind: string, text: string, sign?: string, number?: number }} Line */

const LINES_AT_ONCE = 2000;
/** The files of a diff that is no longer than this start open. */
const MAX_OPEN_LINES = 40;
/** A change's heading ends with its path, which is in quotes if it is odd. A link or a time may follow in brackets. */
const NAME = String.raw`"(?:[^"\\]|\\.)*"|[^\s"]+`;
const ENTRY = `(?:empty file |special file |folder |link )?(${NAME})(?: \\(points at (?:${NAME})\\))?`;
const HEADING = new RegExp(`^(?:(?:edit|create|delete|touch|give|change the mode of) ${ENTRY}|move ${ENTRY} to (${NAME}))`);

/** Content always has a sign or a space before it, so only the host can write a heading. @param {string[]} texts */
function parseDiff(texts) {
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
      lines.push({ kind: "added", sign, text: rest, number: hunk && hunk.new++ });
    } else if (sign === "-") {
      lines.push({ kind: "removed", sign: "−", text: rest, number: hunk && hunk.old++ });
    } else if (sign === " " || sign === "") {
      if (hunk) hunk.old += 1;
      lines.push({ kind: "kept", text: rest, number: hunk && hunk.new++ });
    } else if (sign === "\\") {
      lines.push({ kind: "gap", text: rest.trim() });
    } else {
      hunk = undefined;
      lines.push({ kind: "heading", text });
    }
  }
  return lines;
}

/** @param {Line} line */
function row({ kind, text, sign, number }) {
  if (kind === "heading" || kind === "plain") return h("div", `line ${kind}`, text);
  const place = h("span", { class: "number", "aria-hidden": "true" }, number ? `${number}` : "");
  return h("div", `line ${kind}`, place, h("span", "sign", sign), h("span", "text", text));
}

/** Shows lines a page at a time. @param {Line[]} lines @param {string} label */
function listing(lines, label) {
  const box = scroller("diff", label);
  const more = h("button", { class: "more", onclick: showMore });
  function showMore() {
    const shown = box.childElementCount;
    box.append(...lines.slice(shown, shown + LINES_AT_ONCE).map(row));
    more.textContent = `Show more: ${plural(lines.length - box.childElementCount, "line")} not shown yet`;
    more.hidden = box.childElementCount === lines.length;
  }
  showMore();
  return h("div", {}, box, more);
}

/** @param {string} text */
const linesOf = (text) => text.replace(/\n$/, "").split("\n");

/** A request, or anything else that is not a diff. @param {string} text */
export function plainText(text) {
  return listing(linesOf(text).map((text) => ({ kind: "plain", text })), "The exact effect");
}

/** @param {{ added: number, removed: number }} counts */
export const tally = ({ added, removed }) => h("span", "tally", h("span", "good", `+${added}`), " ", h("span", "bad", `−${removed}`));

/** @param {string} name */
const unquoted = (name) => name.replace(/^"(.*)"$/, "$1")
  .replace(/\\(?:u\{([0-9a-f]+)\}|(["\\]))/g, (_, code, sign) => sign ?? String.fromCodePoint(parseInt(code, 16)));

/**
 * Gives each file the lines under its headings. A line that belongs to no listed file goes to `rest`, so none is lost.
 * @param {Line[]} lines @param {ChangedFile[]} files
 */
function sortByFile(lines, files) {
  /** @type {Map<string, Line[]>} */
  const own = new Map(files.map(({ path }) => [path, []]));
  for (const { path, from } of files) if (from && !own.has(from)) own.set(from, own.get(path) ?? []);
  /** @type {Record<"mounts" | "rest", Line[]>} */
  const { mounts, rest } = { mounts: [], rest: [] };
  let current = rest;
  for (const line of lines) {
    const heading = line.kind === "heading" ? line.text : "";
    const name = HEADING.exec(heading)?.findLast(Boolean);
    if (name) current = own.get(unquoted(name)) ?? rest;
    else if (heading.startsWith("@@ ")) current = rest;
    (/^in .* \(mounted as .*\)$/.test(heading) ? mounts : current).push(line);
  }
  return { own, mounts, rest };
}

/**
 * A diff as a list of files. `onPick` is told whenever the owner leaves a file out or takes it back in.
 * @param {string} diff @param {ChangedFile[]} files @param {(path: string, isLeftOut: boolean) => void} onPick
 */
export function changedFiles(diff, files, onPick) {
  const lines = parseDiff(linesOf(diff));
  const { own, mounts, rest } = sortByFile(lines, files);
  const boxes = files.map(({ path }, index) => h("input", { type: "checkbox", checked: true, "aria-label": `Apply ${path}`, onchange: () => pick(index) }));
  /** A path that is deleted and made anew has two rows, which go together. @param {number} picked */
  function pick(picked) {
    const [{ path }, { checked }] = [files[picked], boxes[picked]];
    boxes.forEach((box, index) => files[index].path === path && (box.checked = checked));
    onPick(path, !checked);
  }
  const rows = files.map((file, index) => {
    const { path, action, from } = file;
    const draw = () => details.childElementCount === 1 && details.append(listing(own.get(path) ?? [], `The change to ${path}`));
    const details = h("details", { open: files.length === 1 || lines.length <= MAX_OPEN_LINES, ontoggle: draw },
      h("summary", {}, h("span", `badge ${action}`, action), h("code", "grow", from ? `${from} → ${path}` : path), tally(file)));
    if (details.open) draw();
    return h("li", {}, boxes[index], details);
  });
  return [
    mounts.length > 0 && h("div", "diff mounts", ...mounts.map(row)),
    rows.length > 0 && h("ul", "changed", ...rows),
    rest.length > 0 && listing(rest, "The other changes"),
  ];
}
