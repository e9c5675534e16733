// Shows Markdown. The host parses and sanitises it, and sends steps that become elements here.

import { post, sleep } from "./api.js";
import { copyButton, h, scroller } from "./dom.js";

/** @import { MarkdownStep, MarkdownTag } from "./types.js" */

/** @type {Map<HTMLElement, string>} */
const waiting = new Map();
/** @type {Promise<void> | undefined} */
let rendering;

/** Texts go to the host together, and a streaming one no faster than it answers. @param {HTMLElement} element @param {string} text */
export function showMarkdown(element, text) {
  waiting.set(element, text);
  rendering ??= Promise.resolve().then(renderWaiting);
  return element;
}

export const markdownShown = () => rendering;

async function renderWaiting() {
  while (waiting.size) {
    const batch = [...waiting];
    waiting.clear();
    const texts = batch.map(([, text]) => text.toWellFormed());
    /** @type {MarkdownStep[][]} */
    const rendered = await post("api/markdown", texts).catch(() => texts.map((text) => [{ tag: "p" }, text, null]));
    batch.forEach(([element], index) => update(element, build(rendered[index])));
    if (waiting.size) await sleep(40);
  }
  rendering = undefined;
}

/** Leaves the blocks that are finished alone, so that a selection survives streaming. @param {Element} element @param {Element} fresh */
function update(element, fresh) {
  const blocks = [...fresh.childNodes];
  let same = 0;
  while (blocks[same]?.isEqualNode(element.childNodes[same] ?? null)) same += 1;
  while (element.childNodes.length > same) element.lastChild?.remove();
  for (const block of blocks.slice(same)) element.append(block);
}

/** @param {MarkdownStep[]} steps */
function build(steps) {
  /** @type {HTMLElement[]} */
  const open = [h("div")];
  for (const step of steps) {
    const parent = open[open.length - 1];
    if (step === null) open.pop();
    else if (typeof step === "string") parent.append(step);
    else {
      const [outer, inner = outer] = elementsFor(step);
      parent.append(outer);
      open.push(inner);
    }
  }
  return open[0];
}

/** The element to add, and the one that takes its content if that is another. @param {MarkdownTag} step @returns {HTMLElement[]} */
function elementsFor({ tag, href, image, language, start, align }) {
  if (tag === "pre") {
    const code = h("code");
    const bar = h("div", "code-bar", h("span", {}, language ?? "text"), copyButton("Copy the code", () => code.textContent));
    return [h("div", "code", bar, scroller("code-text", "Code", h("pre", {}, code))), code];
  }
  if (tag === "table") {
    const table = h("table");
    return [scroller("table", "Table", table), table];
  }
  const link = tag === "a" ? { href, title: href, target: "_blank", rel: "noopener noreferrer" } : {};
  const name = /** @type {keyof HTMLElementTagNameMap} */ (tag);
  return [h(name, { ...link, start, class: align }, image && "Image, not loaded: ")];
}
