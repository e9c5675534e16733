// A tool call's row. Its arguments and its result are only loaded once it is opened.

import { bytes, compact, duration } from "../format.js";
import { useGet } from "../state.js";
import { h, loaded, scroller, useState } from "../ui.js";
import { sentFiles } from "./files.js";

/** @import { CallEntry, CallReport, Place } from "../types.js" */

/** @type {Partial<Record<CallEntry["status"], string>>} */
const WORDS = { staged: "staged, not applied", ended: "answered later" };

/** @param {string} title @param {string} text */
const part = (title, text) => h("div", {}, h("p", "label", title), scroller("listing", title, text));

/** @param {CallReport} report */
function cost({ addon, elapsedMs, fuel, peakMemory }) {
  const figures = [elapsedMs && duration(elapsedMs), fuel && `${compact(fuel)} fuel`, peakMemory && `${bytes(peakMemory)} of memory`];
  return [`Addon ${addon}`, ...figures].filter(Boolean).join(" · ");
}

/** @param {{ place: Place, entry: CallEntry }} props */
function Details({ place, entry: { record, call, status } }) {
  return h("div", "call-body", loaded(useGet("api/conversations/call", { ...place, record, call, status }), ({ arguments: given, result, report, files }) => [
    part("Arguments", JSON.stringify(given, null, 2)),
    result !== null && part("Result", result),
    sentFiles(place.connector, files),
    report && report.denials.length > 0 && part("Denials", report.denials.join("\n")),
    report && h("p", "faint", cost(report)),
  ]));
}

/** @param {{ place: Place, entry: CallEntry }} props */
export function Call({ place, entry }) {
  const [isOpen, setOpen] = useState(false);
  const { tool, text, status, elapsedMs } = entry;
  return h("details", { class: "call", "data-status": status, onToggle: (event) => setOpen(event.currentTarget.open) },
    h("summary", {},
      h("code", {}, tool),
      h("span", "gist", text),
      h("span", "outcome", status === "done" && elapsedMs ? duration(elapsedMs) : (WORDS[status] ?? status))),
    isOpen && h(Details, { place, entry }));
}
