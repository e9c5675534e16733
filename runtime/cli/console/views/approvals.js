// The one queue of everything that waits for the owner, from every chat.

import { approvalList } from "../approval.js";
import { emptyNote, h } from "../dom.js";
import { state, watch } from "../state.js";

/** @type {import("../types.js").LegacyView} */
export function approvals(_, signal) {
  const empty = emptyNote("Nothing is waiting", "When a tool wants to change something, the exact change waits here for your answer.");
  watch(() => (empty.hidden = state.approvals.length > 0), signal);
  return { title: "Approvals", element: h("div", "column page", empty, approvalList(() => true, signal)) };
}
