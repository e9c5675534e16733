// The live event log, newest first.

import { follow } from "../api.js";
import { emptyNote, fill, h, scroller } from "../dom.js";
import { moment } from "../format.js";
import { state } from "../state.js";

/** @import { LogEvent } from "../types.js" */

const KEPT = 300;
const KINDS = {
  "": "All events",
  message: "Messages",
  tool: "Tool calls",
  capability: "Denials",
  approval: "Approvals",
  "addon,config,model": "Addons and config",
  "cron,heartbeat": "Jobs and heartbeat",
  kill: "Kill switch",
};

/** @param {LogEvent} event */
function row({ ts, type, payload }) {
  const place = payload.connector && [payload.connector, payload.chat].filter(Boolean).join("/");
  const gist = [payload.addon, payload.tool, payload.title, payload.action, place, payload.cause].filter(Boolean).join(" · ");
  const isBad = payload.error || /denied|failed|error|refused|rejected|engaged|undelivered/.test(type);
  return h("details", "event",
    h("summary", {}, h("time", "faint", moment(ts, true)), h("code", isBad ? "bad" : "", type), h("span", "gist", gist)),
    scroller("listing", "Details", JSON.stringify(payload, null, 2)));
}

/** @param {AbortSignal} signal */
export function log(signal) {
  const select = (/** @type {string} */ label, /** @type {string[][]} */ options) =>
    h("select", { "aria-label": label, onchange: start }, ...options.map(([value, text]) => h("option", { value }, text)));
  const kind = select("Kind of event", Object.entries(KINDS));
  const addon = select("Addon", [["", "All addons"], ...(state.status?.addons ?? []).map(({ name }) => [name, name])]);
  const search = h("input", { type: "search", class: "grow", placeholder: "Search these events", "aria-label": "Search these events", oninput: sift });
  const list = h("div", "card rows");
  const empty = emptyNote("No events", "Nothing in the log matches these filters.");
  let filtered = new AbortController();

  function sift() {
    const rows = [...list.querySelectorAll("details")];
    for (const row of rows) row.hidden = search.value !== "" && !row.textContent.toLowerCase().includes(search.value.toLowerCase());
    list.hidden = rows.every((row) => row.hidden);
    empty.hidden = !list.hidden;
  }

  function start() {
    filtered.abort();
    filtered = new AbortController();
    fill(list);
    sift();
    let after = 0;
    const address = () => ({ type: kind.value, addon: addon.value, limit: KEPT, after });
    follow("api/events/stream", address, (/** @type {LogEvent} */ event) => {
      after = event.seq;
      list.prepend(row(event));
      list.children[KEPT]?.remove();
      sift();
    }, AbortSignal.any([signal, filtered.signal]));
  }

  start();
  return h("div", "stack", h("div", "wrap filters", kind, addon, search), list, empty);
}
