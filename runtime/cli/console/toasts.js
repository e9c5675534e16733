// What the page says in passing: a toast to everyone, or an announcement to screen readers alone.

import { Store } from "./store.js";

export const said = new Store({
  /** `status` is that of the request that failed, or 0 if it did not arrive. @type {{ text: string, kind: "good" | "bad", status?: number } | undefined} */
  toast: undefined,
  announcement: "",
});

export const dismiss = () => said.set({ toast: undefined });

/** @param {string} announcement */
export const announce = (announcement) => said.set({ announcement });

/** Says that something worked. Unlike a failure, it goes by itself. @param {string} text */
export function confirm(text) {
  said.set({ toast: { text, kind: "good" } });
  setTimeout(() => said.value.toast?.text === text && dismiss(), 5000);
}

/** @param {unknown} error */
export const causeOf = (error) => (error instanceof Error ? error.message : `${error}`);

/**
 * Wraps an action so that its failure is shown, in place of whatever was said before.
 * @template {unknown[]} A
 * @param {(...args: A) => Promise<unknown>} action
 * @returns {(...args: A) => Promise<void>}
 */
export function attempt(action) {
  return async (...args) => {
    if (said.value.toast) dismiss();
    try {
      await action(...args);
    } catch (error) {
      said.set({ toast: { text: causeOf(error), kind: "bad", status: Object(error).status } });
    }
  };
}
