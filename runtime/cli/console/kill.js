// The kill switch, and the notices that stand above every view.

import { attempt, h, icon, redraw, scroller } from "./dom.js";
import { plural } from "./format.js";
import { act, isKilled, state, watch } from "./state.js";

/** It asks nothing first, and releasing is another button in another place, so a double click cannot undo it. */
export function killSwitch() {
  const button = h("button", { class: "kill", onclick: attempt(() => act("api/kill", {})) }, icon("power"), "Kill switch");
  watch(() => button.setAttribute("aria-pressed", `${isKilled()}`));
  return button;
}

/** @param {string} label @param {string[]} items */
const list = (label, items) => scroller("items", label, h("ul", {}, ...items.map((item) => h("li", {}, item))));

/** @param {string[]} stopped */
function killedNotice(stopped) {
  return h("div", "notice bad",
    h("div", "grow",
      h("strong", {}, "The kill switch is engaged. "),
      stopped.length ? "Nothing runs until you release it. It stopped:" : "Nothing runs until you release it.",
      stopped.length > 0 && list("What it stopped", stopped)),
    h("button", { "data-key": "release", onclick: attempt(() => act("api/resume", {})) }, "Release"));
}

export function notices() {
  const element = h("div", { role: "status" });
  watch(() => {
    const { problems = [], stopped = [] } = state.status ?? {};
    redraw(element, [state.link, isKilled(), problems, stopped], () => [
      state.link === "down" && h("div", "notice warn", "Alice cannot be reached. This page goes on by itself once she is back."),
      isKilled() && killedNotice(stopped),
      problems.length > 0 && h("div", "notice warn", h("details", "grow", h("summary", {}, plural(problems.length, "problem")), list("Problems", problems))),
    ]);
  });
  return element;
}
