// The kill switch, and the notices that stand above every view.

import { plural } from "../format.js";
import { act, isKilled, useLive } from "../state.js";
import { attempt } from "../toasts.js";
import { h, icon, scroller } from "../ui.js";

/** It asks nothing first, and releasing is another button in another place, so a double click cannot undo it. */
export function KillSwitch() {
  useLive();
  return h("button", { class: "kill", "aria-pressed": isKilled(), onClick: attempt(() => act("api/kill", {})) }, icon("power"), "Kill switch");
}

/** @param {string} label @param {string[]} items */
const list = (label, items) => scroller("items", label, h("ul", {}, items.map((item) => h("li", {}, item))));

export function Notices() {
  const { link, status } = useLive();
  const { problems = [], stopped = [] } = status ?? {};
  return h("div", { role: "status" },
    link === "down" && h("div", "notice warn", "Alice cannot be reached. This page goes on by itself once she is back."),
    isKilled() && h("div", "notice bad",
      h("div", "grow",
        h("strong", {}, "The kill switch is engaged. "),
        stopped.length ? "Nothing runs until you release it. It stopped:" : "Nothing runs until you release it.",
        stopped.length > 0 && list("What it stopped", stopped)),
      h("button", { onClick: attempt(() => act("api/resume", {})) }, "Release")),
    problems.length > 0 && h("div", "notice warn", h("details", "grow", h("summary", {}, plural(problems.length, "problem")), list("Problems", problems))));
}
