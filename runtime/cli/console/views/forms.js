// What the forms of these views are made of.

import { useLive } from "../state.js";
import { causeOf } from "../toasts.js";
import { Dialog, h, useRef, useState } from "../ui.js";

/** @import { Children, Elements } from "../vendor/preact.js" */

/** For a field that holds a name, a path or a key, and no sentence. */
export const VERBATIM = /** @type {const} */ ({ autocomplete: "off", autocapitalize: "off", spellcheck: false });

/** One of her messages, with what stands between backticks as code. @param {string} text */
export const withCode = (text) => text.split(/`([^`\n]+)`/).map((part, at) => (at % 2 ? h("code", {}, part) : part));

export const useKilled = () => useLive().status?.status === "killed";

let fields = 0;

/**
 * A labelled input. With `rows` it is a text area, and with `options` a menu.
 * @param {{ label: string, hint?: Children, value: string, onValue: (value: string) => void, rows?: number, options?: string[][],
 *   input?: Pick<Elements["input"], "type" | "required" | "placeholder" | "disabled" | "min" | "step" | keyof typeof VERBATIM> }} props
 */
export function Field({ label, hint, value, onValue, rows, options, input }) {
  const [id] = useState(() => `field-${++fields}`);
  const onInput = (/** @type {{ currentTarget: { value: string } }} */ event) => onValue(event.currentTarget.value);
  const shared = { id, value, onInput, required: input?.required, disabled: input?.disabled, "aria-describedby": hint ? `${id}-hint` : undefined };
  return h("div", "field",
    h("label", { for: id }, label),
    options ? h("select", shared, options.map(([value, text]) => h("option", { value }, text)))
    : rows ? h("textarea", { ...shared, rows, placeholder: input?.placeholder })
    : h("input", /** @type {Elements["input"]} */ ({ ...input, ...shared })),
    hint && h("p", { id: `${id}-hint`, class: "faint" }, hint));
}

/** @typedef {{ kind: "busy" | "good" | "bad", text: string }} Outcome */

/**
 * Sends a form, one try at a time, and says beside it what came of that. An action returns what to say, if anything.
 * The button stays enabled meanwhile, since disabling it would take the keyboard's focus away.
 */
export function useSubmit() {
  const [outcome, setOutcome] = useState(/** @type {Outcome | undefined} */ (undefined));
  const isBusy = useRef(false);
  /** @param {() => Promise<string | void>} action @param {string} [meanwhile] */
  const submit = (action, meanwhile = "Saving…") => async (/** @type {Event} */ event) => {
    event.preventDefault();
    if (isBusy.current) return;
    isBusy.current = true;
    setOutcome({ kind: "busy", text: meanwhile });
    try {
      setOutcome({ kind: "good", text: (await action()) ?? "" });
    } catch (error) {
      setOutcome({ kind: "bad", text: causeOf(error) });
    }
    isBusy.current = false;
  };
  return { outcome, submit };
}

/** The end of a form: what came of it, and its buttons. @param {Outcome | undefined} outcome @param {Children[]} buttons */
export function formFoot(outcome, ...buttons) {
  return h("div", "form-foot", h("p", { role: "status", class: `form-outcome ${outcome?.kind ?? ""}` }, outcome?.text ? withCode(outcome.text) : null), h("div", "wrap end", ...buttons));
}

/** Whether a request was refused because what it would change is no longer as it was shown. @param {unknown} error */
export const isConflict = (error) => Object(error).status === 409;

/** @param {string} text @param {() => unknown} onClick @param {Elements["button"]} [more] */
export const button = (text, onClick, more) => h("button", { type: "button", onClick, ...more }, text);

/**
 * Asks before a step that cannot be undone.
 * @param {{ title: string, verb: string, action: () => Promise<unknown>, onClose: () => void, children?: Children }} props
 */
export function Confirm({ title, verb, action, onClose, children }) {
  const { outcome, submit } = useSubmit();
  const onSubmit = submit(async () => {
    await action();
    onClose();
    // The button that opened this may have gone with its card.
    setTimeout(() => document.activeElement === document.body && document.querySelector("main")?.focus());
  }, "");
  return h(Dialog, { title, onClose }, h("form", { class: "stack", onSubmit }, children, formFoot(outcome, button("Cancel", onClose), h("button", "danger", verb))));
}

/** A `details` whose content is loaded only once it is open. @param {{ summary: string, children?: Children }} props */
export function Folded({ summary, children }) {
  const [isOpen, setOpen] = useState(false);
  return h("details", { class: "folded", onToggle: (event) => setOpen(event.currentTarget.open) }, h("summary", {}, summary), isOpen && children);
}

/** @param {string} label @param {string[][]} links Each is an address and a text. @param {string} current */
export function tabs(label, links, current) {
  return h("nav", { class: "tabs", "aria-label": label }, links.map(([href, text]) => h("a", { href, "aria-current": href === current && "page" }, text)));
}

/** @param {string} title @param {string} about @param {Children[]} controls */
export const sectionHead = (title, about, ...controls) => h("div", "section-head", h("div", "grow", h("h2", {}, title), h("p", "faint", about)), ...controls);
