// Draws session lines: messages, notifications, and a row for each tool call.

import { attachment } from "./attachments.js";
import { copyButton, fill, h, icon, scroller } from "./dom.js";
import { bytes, compact, duration, moment, who } from "./format.js";
import { showMarkdown } from "./markdown.js";

/** @import { Block, CallFacts, SessionLine } from "./types.js" */
/** @typedef {{ element: HTMLElement, use?: Block, result?: Block, facts?: CallFacts, turn?: string, isStopped?: boolean }} Call */

/** @param {unknown} value */
const asText = (value) => (typeof value === "string" ? value : (JSON.stringify(value, null, 2) ?? ""));

/** @param {SessionLine} record @returns {Block[]} */
function blocksOf({ message: { content } }) {
  return Array.isArray(content) ? content : [{ type: "text", text: asText(content) }];
}

/** @param {SessionLine} record */
export function textOf(record) {
  return blocksOf(record).flatMap((block) => (block.type === "text" && block.text) || []).join("\n\n");
}

/** @param {string} title @param {string} text */
const part = (title, text) => h("div", {}, h("p", "label", title), scroller("listing", title, text));

/** @param {CallFacts} facts */
function cost({ addon, elapsedMs, fuel, peakMemory }) {
  const figures = [elapsedMs && duration(elapsedMs), fuel && `${compact(fuel)} fuel`, peakMemory && `${bytes(peakMemory)} of memory`];
  return [`Addon ${addon}`, ...figures].filter(Boolean).join(" · ");
}

/** @param {Call} call */
function drawCall({ element, use, result, facts, isStopped }) {
  const denials = facts?.denials ?? [];
  const unfinished = isStopped ? "stopped" : "waiting";
  const outcome = !result ? unfinished : denials.length ? "denied" : result.is_error ? "failed" : "";
  const gist = Object.values(use?.input ?? {}).find((value) => typeof value === "string") ?? "";
  const [summary, body] = element.children;
  element.dataset.outcome = outcome;
  fill(summary, h("code", {}, use?.name ?? "result"), h("span", "gist", gist.slice(0, 200)),
    h("span", "outcome", outcome || (facts?.elapsedMs ? duration(facts.elapsedMs) : "")));
  fill(body, use && part("Arguments", asText(use.input)), result && part("Result", asText(result.content)),
    denials.length > 0 && part("Denials", denials.join("\n")), facts && h("p", "faint", cost(facts)));
}

/** Makes the function that draws one conversation's lines. @param {string} connector @param {AbortSignal} signal */
export function recordDrawer(connector, signal) {
  /** A call and its result may come on different pages, in either order. @type {Map<string, Call>} */
  const calls = new Map();

  /** @param {Block} block @param {SessionLine} record */
  function callRow(block, record) {
    const id = block.id ?? block.tool_use_id ?? "";
    const known = calls.get(id);
    const call = known ?? { element: h("details", "call", h("summary"), h("div", "call-body")) };
    calls.set(id, Object.assign(call, block.type === "tool_use" ? { use: block, turn: record.turn } : { result: block, facts: record.call }));
    drawCall(call);
    return known && block.type === "tool_result" ? [] : [call.element];
  }

  /** @param {SessionLine} record @param {HTMLElement} [prose] The element that it was streamed into. @returns {HTMLElement[]} */
  return (record, prose = h("div", "prose")) => {
    const text = textOf(record);
    // A turn that was stopped or failed says so in such a line, and its open calls get no result.
    const ended = record.type === "command" ? [...calls.values()].filter((call) => call.turn === record.turn && !call.result) : [];
    for (const call of ended) drawCall(Object.assign(call, { isStopped: true }));
    const rows = blocksOf(record).filter(({ type }) => type === "tool_use" || type === "tool_result").flatMap((block) => callRow(block, record));
    const attached = (record.attachments ?? []).map((file) => attachment(connector, file, signal));
    const files = attached.length > 0 && h("div", "files", ...attached);
    const time = h("time", { datetime: record.timestamp }, moment(record.timestamp));
    if (!text && !files) return rows;
    if (record.subtype === "compact_boundary" && record.summary === "") return [h("p", "aside", "A new conversation starts here")];
    if (record.subtype === "draft") return [h("p", { class: "aside", "data-outcome": record.outcome }, record.said)];
    if (record.type === "system" || record.subtype === "note") return [h("p", "aside", text)];
    if (record.type === "notification") {
      return [h("div", "message notification", h("p", "label", icon("bell"), "Notification", time), showMarkdown(prose, text), files)];
    }
    if (record.message.role === "user") {
      const sender = record.sender ? h("p", "label", who(record.sender)) : h("span", "unseen", "You:");
      return [h("div", { class: "message user", title: time.textContent }, sender, files, text && h("div", "bubble", text)), ...rows];
    }
    const foot = record.type === "assistant" && !rows.length && h("div", "foot", copyButton("Copy the reply", () => text), time);
    const kind = record.type === "command" ? "command" : "assistant";
    return [h("div", `message ${kind}`, h("span", "unseen", "Alice:"), showMarkdown(prose, text), files, foot), ...rows];
  };
}
