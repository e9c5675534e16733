// The form for a new job.

import { useKept } from "../kept.js";
import { act, useGet } from "../state.js";
import { h } from "../ui.js";
import { Field, formFoot, useSubmit, VERBATIM } from "./forms.js";

const EMPTY = { prompt: "", kind: "daily", time: "09:00", every: "", at: "", cron: "", timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone, to: "", write: "", fetch: "" };
const KINDS = [["daily", "Every day"], ["weekdays", "Monday to Friday"], ["every", "At an interval"], ["at", "Once"], ["cron", "By a cron expression"]];
/** The kinds of schedule that are typed as the server reads them, each with its label and an example. */
const TYPED = { every: ["Interval", "30m, 2h or 1 week"], at: ["Time", "18:30, 2030-01-31T09:00 or 20m"], cron: ["Expression", "0 9 * * mon,thu"] };

/** @param {string} text */
const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);

export function JobForm() {
  const [draft, setDraft] = useKept("job", EMPTY);
  const { outcome, submit } = useSubmit();
  const destinations = useGet("api/jobs/destinations").data ?? [];
  const typed = /** @type {(keyof typeof TYPED)[]} */ (Object.keys(TYPED)).find((kind) => kind === draft.kind);
  /** @param {keyof typeof EMPTY} key */
  const bound = (key) => ({ value: draft[key], onValue: (/** @type {string} */ text) => setDraft({ ...draft, [key]: text }) });

  const onSubmit = submit(async () => {
    const [hour, minute] = draft.time.split(":").map(Number);
    const schedule = typed ? { [typed]: draft[typed] } : { cron: `${minute} ${hour} * * ${draft.kind === "daily" ? "*" : "mon-fri"}` };
    const { prompt, timeZone, to, write, fetch } = draft;
    await act("api/jobs", { prompt, ...schedule, timeZone: timeZone.trim(), to: to || undefined, write: lines(write), fetch: lines(fetch) });
    setDraft(EMPTY);
    location.hash = "#/jobs";
    document.querySelector("main")?.focus();
  });
  return h("form", { class: "card stack", onSubmit },
    h("h2", {}, "A new job"),
    h(Field, { label: "What should she do?", rows: 3, ...bound("prompt"), input: { required: true } }),
    h("div", "fields",
      h(Field, { label: "When", options: KINDS, ...bound("kind") }),
      typed ? h(Field, { label: TYPED[typed][0], ...bound(typed), input: { ...VERBATIM, type: "text", required: true, placeholder: TYPED[typed][1] } })
      : h(Field, { label: "Time of day", ...bound("time"), input: { type: "time", required: true } }),
      h(Field, { label: "Time zone", ...bound("timeZone"), input: { ...VERBATIM, required: true } }),
      h(Field, { label: "Report to", options: [["", "Where I last spoke"], ...destinations.map((name) => [name, name])], ...bound("to") })),
    h(Field, { label: "May write without asking", hint: "Files or folders in the workspace, one a line. Any other change waits for you.", rows: 2, ...bound("write") }),
    h(Field, { label: "May fetch without asking", hint: "Exact addresses, one a line.", rows: 2, ...bound("fetch") }),
    formFoot(outcome, h("a", { class: "button", href: "#/jobs" }, "Back"), h("button", "primary", "Add the job")));
}
