// What she has been doing: the log, and her use of tokens.

import { h } from "../ui.js";
import { tabs } from "./forms.js";
import { Log } from "./log.js";
import { Usage } from "./usage.js";

const TABS = [["#/activity/log", "Log"], ["#/activity/usage", "Usage"]];

/** @type {import("../types.js").View} */
export function Activity({ path: [tab] }) {
  const isUsage = tab === "usage";
  return h("div", "column wide page", tabs("Activity", TABS, TABS[isUsage ? 1 : 0][0]), isUsage ? h(Usage) : h(Log));
}
