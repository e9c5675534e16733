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

/** A touch keyboard has no Shift+Enter, and covers half the page while a field has the focus. */
export const isTouched = matchMedia("(pointer: coarse)").matches;

/**
 * A text box that grows with its text. Enter sends, unless Shift is held or the keyboard is on a screen.
 * @param {{ id?: string, label: string, placeholder?: string, value: string, takesFocus?: boolean, onInput: (text: string) => void,
 *   onEnter: () => unknown, onPaste?: (event: ClipboardEvent) => void }} props
 */
export function GrowingBox({ id, label, placeholder, value, takesFocus, onInput, onEnter, onPaste }) {
  const ref = useRef(/** @type {HTMLTextAreaElement | null} */ (null));
  useLayoutEffect(() => void (takesFocus && ref.current?.focus()), []);
  useLayoutEffect(() => {
    if (!ref.current) return;
    ref.current.style.height = "auto";
    ref.current.style.height = `${ref.current.scrollHeight}px`;
  }, [value]);
  /** @param {KeyboardEvent} event */
  function onKeyDown(event) {
    // Safari ends a composition before the Enter that ends it, and marks that key only by its code.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229 || isTouched) return;
    event.preventDefault();
    onEnter();
  }
  return h("textarea", { ref, id, rows: 1, "aria-label": label, placeholder, value, onKeyDown, onPaste, onInput: (event) => onInput(event.currentTarget.value) });
}

/** A button that opens a list of actions. @param {{ label: string, items: [keyof typeof ICONS, string, () => unknown][] }} props */
export function Menu({ label, items }) {
  const list = useRef(/** @type {HTMLDivElement | null} */ (null));
  const [isOpen, setOpen] = useState(false);
  /** @param {{ currentTarget: HTMLButtonElement }} click */
  function place({ currentTarget: button }) {
    const { top, bottom, right } = button.getBoundingClientRect();
    const side = bottom < innerHeight / 2 ? `${bottom}px ${innerWidth - right}px auto` : `auto ${innerWidth - right}px ${innerHeight - top}px`;
    button.popoverTargetElement = list.current;
    list.current?.style.setProperty("inset", `${side} auto`);
  }
  const choose = (/** @type {() => unknown} */ action) => () => {
    list.current?.hidePopover();
    action();
  };
  return [
    h("button", { type: "button", class: "square quiet options", "aria-label": label, "aria-expanded": isOpen, onClick: place }, icon("more")),
    h("div", { ref: list, class: "options-list", popover: "auto", onBeforeToggle: ({ newState }) => setOpen(newState === "open") },
      isOpen && items.map(([name, text, action]) => h("button", { type: "button", class: "quiet", onClick: choose(action) }, icon(name), text))),
  ];
}

/** Has the browser save a file, as bare bytes so that it cannot open on this origin. @param {string} name @param {BlobPart} content */
export function save(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
