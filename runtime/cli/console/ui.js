// Preact, and the small parts that every view is made of. Text only ever becomes text nodes.

import { ICONS } from "./icons.js";
import { announce, attempt } from "./toasts.js";
import { h as createElement, useLayoutEffect, useRef, useState } from "./vendor/preact.js";

export * from "./vendor/preact.js";

/** @import { Children, Elements, VNode } from "./vendor/preact.js" */

/**
 * Preact's `h`, which also takes a class in place of an element's properties.
 * @type {{
 *   <T extends keyof Elements>(tag: T, props?: string | Elements[T] & Record<`data-${string}`, unknown>, ...children: Children[]): VNode,
 *   <P>(component: (props: P) => Children, props?: NoInfer<P> & { key?: unknown }, ...children: Children[]): VNode,
 * }}
 */
export const h = (/** @type {any} */ type, /** @type {any} */ props, /** @type {Children[]} */ ...children) =>
  createElement(type, typeof props === "string" ? { class: props } : props, ...children);

/** @param {keyof typeof ICONS} name */
export const icon = (name) => h("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: ICONS[name] }));

/** @param {keyof typeof ICONS} name @param {string} label @param {(click: MouseEvent) => unknown} onClick @param {string} [kind] */
export function iconButton(name, label, onClick, kind = "quiet") {
  return h("button", { type: "button", class: `square ${kind}`, "aria-label": label, title: label, onClick }, icon(name));
}

/** @param {{ label: string, text: string }} props */
export function CopyButton({ label, text }) {
  const [isCopied, setCopied] = useState(false);
  return iconButton(isCopied ? "check" : "copy", label, attempt(async () => {
    if (!navigator.clipboard) throw new Error("The browser allows copying only on localhost or over HTTPS.");
    await navigator.clipboard.writeText(text);
    setCopied(true);
    announce("Copied");
    setTimeout(() => setCopied(false), 1500);
  }));
}

/** A box that scrolls must be within the keyboard's reach. @param {string} kind @param {string} label @param {Children[]} children */
export function scroller(kind, label, ...children) {
  return h("div", { class: kind, tabIndex: 0, role: "group", "aria-label": label }, ...children);
}

/** Terms with no text are left out. @param {Record<string, Children>} terms */
export function definitions(terms) {
  return h("dl", {}, Object.entries(terms).map(([term, text]) => (text ? [h("dt", {}, term), h("dd", {}, text)] : null)));
}

/** @param {string} title @param {Children[]} text */
export const emptyNote = (title, ...text) => h("div", "empty", h("h2", {}, title), h("p", {}, ...text));

/**
 * Draws what `useGet` has loaded, or why it could not.
 * @template T @param {{ data?: T, error?: string }} loading @param {(data: T) => Children} draw
 */
export function loaded({ data, error }, draw) {
  return data === undefined ? error && emptyNote("This could not be loaded", error) : draw(data);
}

/** The `onClickCapture` of a card. It ignores the second click of a double click, which may be meant for a card that has just gone. @param {MouseEvent} click */
export function singleClicksOnly(click) {
  if (click.detail < 2) return;
  click.preventDefault();
  click.stopPropagation();
}

/** An `onSubmit` that shows its failure. @param {() => unknown} action */
export const submitting = (action) => (/** @type {Event} */ event) => {
  event.preventDefault();
  attempt(async () => action())();
};

/**
 * A modal dialog, open for as long as it is drawn. Escape closes it, and the focus goes back to where it was.
 * @param {{ title: string, onClose: () => void, children?: Children }} props
 */
export function Dialog({ title, onClose, children }) {
  const ref = useRef(/** @type {HTMLDialogElement | null} */ (null));
  useLayoutEffect(() => {
    const [dialog, opener] = [ref.current, document.activeElement];
    dialog?.showModal();
    return () => {
      dialog?.close();
      if (opener instanceof HTMLElement) opener.focus();
    };
  }, []);
  return h("dialog", { ref, "aria-label": title, onCancel: onClose }, h("div", "stack", h("h2", {}, title), children));
}
