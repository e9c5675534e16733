// Shows Markdown. The host parses and sanitises it, and sends steps that become elements here.

import { post, sleep } from "../api.js";
import { CopyButton, h, iconButton, save, scroller, useEffect, useMemo, useRef, useState } from "../ui.js";

/** @import { MarkdownStep, MarkdownTag } from "../types.js" */
/** @import { Children } from "../vendor/preact.js" */
/** @typedef {MarkdownTag & { children: (Tree | string)[] }} Tree */
/** @typedef {typeof import("../vendor/highlight.js").lowlight} Highlighter */

/** Highlighting takes the page's only thread, so longer code stays plain. */
const MAX_HIGHLIGHTED_CHARS = 20_000;
const MAX_HIGHLIGHTED_LINE = /.{1000}/;

/** @param {MarkdownStep[]} steps */
function treeOf(steps) {
  /** @type {Tree[]} */
  const open = [{ tag: "div", children: [] }];
  for (const step of steps) {
    const node = typeof step === "string" ? step : step && { ...step, children: [] };
    const { children } = open[open.length - 1];
    if (node === null) open.pop();
    // The parser splits a text at signs such as `_`, which an address may have.
    else if (typeof node === "string" && typeof children.at(-1) === "string") children.push(`${children.pop()}${node}`);
    else children.push(node);
    if (node && typeof node !== "string") open.push(node);
  }
  return open[0];
}

/** @param {Tree | string} node @returns {string} */
const textOf = (node) => (typeof node === "string" ? node : node.children.map(textOf).join(""));

/** @param {ReturnType<Highlighter["highlight"]>["children"][number]} node @returns {Children} */
function token(node) {
  if (node.type === "element") return h("span", [node.properties.className].flat().join(" "), node.children.map(token));
  return node.type === "text" && node.value;
}

/** @type {Highlighter | undefined} */
let highlighter;

/** @param {{ language: string, text: string }} props */
function Code({ language, text }) {
  const [lowlight, setLowlight] = useState(highlighter);
  // If the library cannot be loaded, the code stays plain.
  useEffect(() => void (language && !lowlight && import("../vendor/highlight.js").then((module) => setLowlight((highlighter = module.lowlight)), () => {})), [language]);
  const tokens = useMemo(() => {
    const isShort = text.length <= MAX_HIGHLIGHTED_CHARS && !MAX_HIGHLIGHTED_LINE.test(text);
    return isShort && /^[\w#+]{1,12}$/.test(language) && !(language in {}) && lowlight?.registered(language) ? lowlight.highlight(language, text).children.map(token) : text;
  }, [lowlight, language, text]);
  return h("div", "code",
    h("div", "code-bar", h("span", "name", language || "text"), h(CopyButton, { label: "Copy the code", text })),
    scroller("code-text", "Code", h("pre", {}, h("code", {}, tokens))));
}

/** A spreadsheet would run a cell that starts like a formula, so such a cell gets an apostrophe. @param {Tree} table */
function asCsv(table) {
  const field = (/** @type {string} */ text) => `"${(/^\s*[=+@-]/.test(text) && !/^[+-][\d.,\s%]*$/.test(text) ? `'${text}` : text).replaceAll('"', '""')}"`;
  const line = (/** @type {Tree | string} */ row) => (typeof row === "string" ? [] : row.children).map(textOf).map(field).join(",");
  return table.children.map((row) => `${line(row)}\r\n`).join("");
}

/** An address in running text, without the punctuation after it. Brackets belong to it only in pairs. */
const BARE_ADDRESS = /\b(https?:\/\/(?:[.:?!*,;]*(?:[\p{L}\p{N}\p{M}_~/#@$&+=%-]|\([\p{L}\p{N}_.,%-]*\))){1,2000})/u;

/** @param {string} text @returns {Children} */
const withLinks = (text) => text.split(BARE_ADDRESS).map((part, at) => (at % 2 ? element({ tag: "a", href: part, children: [part] }) : part));

/** `isLiteral` says that it is inside a link or code. @param {Tree | string} node @param {boolean} [isLiteral] @returns {Children} */
function element(node, isLiteral = false) {
  if (typeof node === "string") return isLiteral ? node : withLinks(node);
  const { tag, href, image, language, start, align } = node;
  if (tag === "pre") return h(Code, { language: language?.toLowerCase() ?? "", text: textOf(node) });
  const children = node.children.map((child) => element(child, isLiteral || tag === "a" || tag === "code"));
  if (tag === "table") {
    const download = iconButton("download", "Download the table as CSV", () => save("table.csv", `\uFEFF${asCsv(node)}`));
    return h("div", "sheet", scroller("table", "Table", h("table", {}, h("tbody", {}, children))), download);
  }
  const link = tag === "a" ? { href, title: href, target: "_blank", rel: "noopener noreferrer" } : {};
  return h(/** @type {"ol"} */ (tag), { ...link, start, class: align }, image && "Image, not loaded: ", children);
}

/** @param {{ steps: MarkdownStep[] }} props */
export function Prose({ steps }) {
  return useMemo(() => h("div", "prose", treeOf(steps).children.map((child) => element(child))), [steps]);
}

/** A text that is still growing. It goes to the host no faster than the host answers. @param {{ text: string }} props */
export function StreamingProse({ text }) {
  const [steps, setSteps] = useState(/** @type {MarkdownStep[]} */ ([]));
  const work = useRef({ wanted: "", shown: "", isBusy: false }).current;
  async function catchUp() {
    for (work.isBusy = true; work.wanted !== work.shown; await sleep(40)) {
      const { wanted } = work;
      try {
        setSteps((await post("api/markdown", [wanted.toWellFormed()]))[0]);
        work.shown = wanted;
      } catch {
        await sleep(700);
      }
    }
    work.isBusy = false;
  }
  useEffect(() => {
    work.wanted = text;
    if (!work.isBusy) catchUp();
    return () => void (work.wanted = work.shown = "");
  }, [text]);
  return h(Prose, { steps });
}
