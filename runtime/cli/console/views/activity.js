// What she has been doing: the log, every connector's conversations, her changes, her jobs and her use of tokens.

import { get } from "../api.js";
import { causeOf, definitions, emptyNote, h, redraw } from "../dom.js";
import { linkTo, moment } from "../format.js";
import { state, watch } from "../state.js";
import { Thread } from "../thread.js";
import { changes } from "./changes.js";
import { log } from "./log.js";
import { usage } from "./usage.js";

/** @import { Job } from "../types.js" */

/** Draws what a route gives, and again after each new event. @param {keyof import("../types.js").Gets} path @param {(data: any) => Node[]} draw */
function fromRoute(path, draw) {
  return (/** @type {AbortSignal} */ signal) => {
    const element = h("div", "stack");
    let seq = NaN;
    watch(async () => {
      if (seq === state.seq) return;
      seq = state.seq;
      try {
        const data = await get(path, { limit: 100 });
        redraw(element, data, () => draw(data));
      } catch (error) {
        redraw(element, causeOf(error), () => [emptyNote("This could not be loaded", causeOf(error))]);
      }
    }, signal);
    return element;
  };
}

/** @param {import("../types.js").Conversation[]} all */
function conversations(all) {
  if (!all.length) return [emptyNote("No conversations yet", "Those of every connector appear here.")];
  const rows = all.map((place) => h("a", { href: linkTo(place), "data-key": linkTo(place) },
    h("span", "badge", place.connector), h("span", "name grow", place.chat), h("time", "faint", moment(place.updatedAt))));
  return [h("div", "card rows", ...rows)];
}

/** @param {Job[]} all */
function jobs(all) {
  if (!all.length) return [emptyNote("No jobs", "Ask her to do something later, or run ", h("code", {}, "alice cron add"), ".")];
  return all.map((job) => h("article", "card stack", h("h2", {}, job.prompt), definitions({
    Schedule: `${job.schedule} (${job.timeZone})`,
    "Next runs": job.next.join("\n") || "none",
    "Reports to": job.to,
    "Set up by": job.stranger,
    "May write": job.write.join("\n") || null,
    "May fetch": job.fetch.join("\n") || null,
    Note: job.warning,
    "Last run": job.lastRun && `${moment(job.lastRun.at)}, ${job.lastRun.state}: ${job.lastRun.text}`,
    "Last error": job.lastError,
    Id: job.id,
  })));
}

const TABS = new Map([
  ["log", log],
  ["conversations", fromRoute("api/conversations", conversations)],
  ["changes", fromRoute("api/changes", changes)],
  ["jobs", fromRoute("api/jobs", jobs)],
  ["usage", fromRoute("api/usage", usage)],
]);

/** @type {import("../types.js").LegacyView} */
export function activity([tab, connector, chat], signal) {
  if (connector && chat) {
    const thread = new Thread({ connector, chat }, emptyNote("No messages", "Nothing has been said here."), signal);
    const foot = h("p", "column dock model-line faint", "You are reading along. ", h("a", { href: "#/activity/conversations" }, "All conversations"));
    return { title: `${connector}/${chat}`, element: h("div", "chat", thread.element, foot) };
  }
  const current = TABS.has(tab) ? tab : "log";
  const tabs = [...TABS.keys()].map((name) => h("a", { href: `#/activity/${name}`, "aria-current": name === current && "page" }, name[0].toUpperCase() + name.slice(1)));
  const element = h("div", "column wide page", h("nav", { class: "tabs", "aria-label": "Activity" }, ...tabs), TABS.get(current)?.(signal));
  return { title: "Activity", element };
}
