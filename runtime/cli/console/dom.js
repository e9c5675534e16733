// Builds elements. Text only ever becomes text nodes: the page's policy forbids parsing HTML.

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

const ICONS = {
  chat: "M4 5h16v11H10l-4 4v-4H4z",
  approvals: "M12 3l8 3v6c0 4-3 7.5-8 9-5-1.5-8-5-8-9V6zM9 12l2 2 4-4",
  addons: "M4 4h6v6H4zM4 14h6v6H4zM14 14h6v6h-6zM17 4v6M14 7h6",
  activity: "M3 12h4l3-7 4 14 3-7h4",
  model: "M7 7h10v10H7zM10 3v4M14 3v4M10 17v4M14 17v4M3 10h4M3 14h4M17 10h4M17 14h4",
  power: "M12 3v9M7 6.5a8 8 0 1 0 10 0",
  menu: "M4 7h16M4 12h16M4 17h16",
  plus: "M12 5v14M5 12h14",
  send: "M12 19V5M6 11l6-6 6 6",
  stop: "M7 7h10v10H7z",
  close: "M7 7l10 10M17 7L7 17",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  check: "M5 12l5 5 9-10",
  file: "M6 3h8l4 4v14H6zM14 3v4h4",
  bell: "M5 17h14l-2-3v-4a5 5 0 0 0-10 0v4zM10 20h4",
  theme: "M12 4a8 8 0 1 0 8 9 6.5 6.5 0 0 1-8-9z",
  leave: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
};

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

export const announcer = h("div", { class: "unseen", "aria-live": "polite" });
export const toasts = h("div", { class: "toasts", role: "alert" });

/** Says something to screen readers alone. @param {string} text */
export function announce(text) {
  announcer.textContent = text;
}

/** @param {unknown} error */
export function causeOf(error) {
  return error instanceof Error ? error.message : `${error}`;
}

/**
 * Wraps an action so that its failure is shown.
 * @template {unknown[]} A
 * @param {(...args: A) => Promise<unknown>} action
 * @returns {(...args: A) => Promise<void>}
 */
export function attempt(action) {
  return async (...args) => {
    try {
      await action(...args);
    } catch (error) {
      fill(toasts, h("div", "toast", h("span", {}, causeOf(error)), iconButton("close", "Dismiss", () => fill(toasts))));
    }
  };
}
