// Her scheduled jobs: each one's scope, next runs and results.

import { moment } from "../format.js";
import { act, useGet } from "../state.js";
import { attempt } from "../toasts.js";
import { definitions, emptyNote, h, loaded, singleClicksOnly, useState } from "../ui.js";
import { button, Confirm, Folded, sectionHead, useKilled, withCode } from "./forms.js";
import { JobForm } from "./job-form.js";

/** @import { Job, JobRun } from "../types.js" */

const MAX_TITLE = 160;
/** Each state's words, and its badge. */
const STATES = {
  running: ["running", ""],
  waiting: ["waits for you", "warn"],
  said: ["reported", "good"],
  quiet: ["nothing to report", ""],
  failed: ["failed", "bad"],
  denied: ["denied", "warn"],
  expired: ["not answered in time", "warn"],
  skipped: ["skipped", "warn"],
  stopped: ["stopped", "warn"],
  unknown: ["unknown", ""],
};

/** The form's two usual schedules in its own words, and any other as it is. @param {string} schedule */
function inWords(schedule) {
  const [, minute, hour, days] = /^cron (\d+) (\d+) \* \* (\*|mon-fri)$/.exec(schedule) ?? [];
  return days ? `${days === "*" ? "every day" : "Monday to Friday"} at ${hour.padStart(2, "0")}:${minute.padStart(2, "0")}` : schedule;
}

/** @param {JobRun} run @param {string} [label] */
function result({ at, state, text, changed }, label) {
  const [words, kind] = STATES[state];
  return h("div", "run",
    h("div", "wrap", h("span", `badge ${kind}`, words), h("time", "faint", moment(at)), label && h("span", "faint", label), state === "waiting" && h("a", { href: "#/approvals" }, "Answer it")),
    text && h("p", "written", text),
    changed.length > 0 && h("p", "faint written", changed.join("\n")));
}

/** The runs of one job, or of all. @param {{ id?: string }} props */
function Runs({ id }) {
  return loaded(useGet(id ? `api/jobs/${id}/runs` : "api/jobs/runs"), (runs) =>
    runs.length ? h("div", "runs", runs.map((run) => result(run, id ? undefined : `job ${run.job}`))) : h("p", "faint", "There has been no run yet."));
}

/** @param {{ job: Job, onRemove: () => void }} props */
function Card({ job, onRemove }) {
  const { id, prompt, paused, lastRun } = job;
  const isKilled = useKilled();
  const title = prompt.length > MAX_TITLE ? `${prompt.slice(0, MAX_TITLE)}…` : prompt;
  const send = (/** @type {"run" | "pause" | "resume"} */ verb) => attempt(() => act(`api/jobs/${id}/${verb}`, {}));
  return h("article", { class: "card stack job", "aria-label": title, onClickCapture: singleClicksOnly },
    h("div", "section-head",
      h("div", "grow wrap", h("h2", {}, title), paused && h("span", "badge warn", "paused")),
      h("div", "row",
        button("Run now", send("run"), { class: "small", disabled: isKilled }),
        button(paused ? "Resume" : "Pause", send(paused ? "resume" : "pause"), { class: "small" }),
        button("Remove", onRemove, { class: "small quiet" }))),
    job.warning && h("p", "callout", withCode(job.warning)),
    definitions({
      Task: title !== prompt && prompt,
      Schedule: `${inWords(job.schedule)} (${job.timeZone})`,
      "Next runs": !paused && (isKilled ? "none while the kill switch is engaged" : job.next.join("\n") || "none"),
      "Reports to": job.stranger ?? job.to ?? "where you last spoke",
      "Set up by": job.stranger,
      "May write": job.write.join("\n") || "nothing unasked",
      "May fetch": job.fetch.join("\n"),
      "Last run": lastRun ? result(lastRun) : "not yet",
      "Last error": lastRun?.state !== "failed" && job.lastError,
      Id: id,
    }),
    lastRun && h(Folded, { summary: "Recent results" }, h(Runs, { id })));
}

/** @type {import("../types.js").View} */
export function Jobs({ path: [action] }) {
  const [removed, setRemoved] = useState(/** @type {Job | undefined} */ (undefined));
  const jobs = useGet("api/jobs");
  if (action === "new") return h("div", "column page", h(JobForm));
  // The server lists the soonest first, which would move a card from under the pointer after each run.
  const inOrder = (/** @type {Job[]} */ all) => all.toSorted((one, other) => one.prompt.localeCompare(other.prompt) || one.id.localeCompare(other.id));
  return h("div", "column page",
    sectionHead("Scheduled", "What she does by herself, and how it went.", h("a", { class: "button primary", href: "#/jobs/new" }, "Add a job")),
    loaded(jobs, (all) => all.length ? inOrder(all).map((job) => h(Card, { key: job.id, job, onRemove: () => setRemoved(job) })) : emptyNote("No jobs", "Add one, or ask her to do something later.")),
    h(Folded, { summary: "All recent runs, of finished jobs too" }, h(Runs)),
    removed && h(Confirm, { title: "Remove this job?", verb: "Remove it", action: () => act(`api/jobs/${removed.id}/remove`, {}), onClose: () => setRemoved(undefined) },
      h("p", "gist", removed.prompt), h("p", "faint", "It will not run again. Its past results stay.")));
}
