// Builds elements. Text only ever becomes text nodes: the page's policy forbids parsing HTML.

import { ICONS } from "./icons.js";
import { useTitle } from "./route.js";
import { announce, attempt } from "./toasts.js";
import * as ui from "./ui.js";

export { announce, attempt, causeOf } from "./toasts.js";

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {string | Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} [attributes]
 *   A class, or attributes and `on...` listeners.
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : `${value}`);
  }
  fill(element, ...children);
  return element;
}

/** @param {Element} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => child || []));
}

/** @type {WeakMap<Element, string>} */
const drawn = new WeakMap();

/**
 * Draws again only when `data` has changed, and gives the focus back to the control with the same `data-key`.
 * @param {Element} element @param {unknown} data @param {() => Child[]} draw
 */
export function redraw(element, data, draw) {
  const key = JSON.stringify(data);
  if (drawn.get(element) === key) return;
  drawn.set(element, key);
  const focused = element.contains(document.activeElement) && document.activeElement?.getAttribute("data-key");
  fill(element, ...draw());
  const again = focused && element.querySelector(`[data-key="${CSS.escape(focused)}"]`);
  if (again instanceof HTMLElement) again.focus();
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  fill(element, ...children);
  return element;
}

/** @param {keyof typeof ICONS} name */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));
}

/** @param {keyof typeof ICONS} name @param {string} label @param {() => unknown} onclick @param {string} [kind] */
export function iconButton(name, label, onclick, kind = "quiet") {
  return h("button", { type: "button", class: `square ${kind}`, "aria-label": label, title: label, onclick }, icon(name));
}

/** @param {string} label @param {() => string} text */
export function copyButton(label, text) {
  const copy = attempt(async () => {
    if (!navigator.clipboard) throw new Error("The browser allows copying only on localhost or over HTTPS.");
    await navigator.clipboard.writeText(text());
    fill(button, icon("check"));
    announce("Copied");
    setTimeout(() => fill(button, icon("copy")), 1500);
  });
  const button = iconButton("copy", label, copy);
  return button;
}

/** A box that scrolls must be within the keyboard's reach. @param {string} kind @param {string} label @param {Child[]} children */
export function scroller(kind, label, ...children) {
  return h("div", { class: kind, tabindex: 0, role: "group", "aria-label": label }, ...children);
}

/** Ignores the second click of a double click, which may be meant for a card that has just gone. @param {HTMLElement} card */
export function singleClicksOnly(card) {
  card.addEventListener("click", (click) => {
    if (click.detail < 2) return;
    click.preventDefault();
    click.stopPropagation();
  }, { capture: true });
  return card;
}

/** Terms with no text are left out. @param {Record<string, string | null | undefined>} terms */
export function definitions(terms) {
  return h("dl", {}, ...Object.entries(terms).flatMap(([term, text]) => (text ? [h("dt", {}, term), h("dd", {}, text)] : [])));
}

/** @param {string} title @param {Child[]} text */
export function emptyNote(title, ...text) {
  return h("div", "empty", h("h2", {}, title), h("p", {}, ...text));
}

/** Shows a view that still builds its own elements. @param {import("./types.js").LegacyView} view @returns {import("./types.js").View} */
export const legacy = (view) => ({ path }) => {
  const ref = ui.useRef(/** @type {HTMLDivElement | null} */ (null));
  const [title, setTitle] = ui.useState(/** @type {string | undefined} */ (undefined));
  useTitle(title);
  ui.useLayoutEffect(() => {
    const leaving = new AbortController();
    const { title, element } = view(path, leaving.signal);
    setTitle(title);
    ref.current?.replaceChildren(element);
    return () => leaving.abort();
  }, [path]);
  return ui.h("div", { class: "legacy", ref });
};
