// The focus is never lost, and never taken: it moves only when the control that has it leaves the page.

import { isTouched } from "../ui.js";

export function keepFocus() {
  /** @type {EventTarget | null} */
  let focused = null;
  document.addEventListener("focusin", ({ target }) => (focused = target));
  new MutationObserver(() => {
    if (!(focused instanceof Element) || focused.isConnected || document.activeElement !== document.body) return;
    // On a phone, the box would bring the keyboard up over the conversation.
    ((!isTouched && document.getElementById("message")) || document.querySelector("main"))?.focus({ preventScroll: true });
  }).observe(document.body, { childList: true, subtree: true });
}
