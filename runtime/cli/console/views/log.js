// The event log, newest first. The server does the searching, so a search covers all of it.

import { follow, get } from "../api.js";
import { moment, plural } from "../format.js";
import { useLive } from "../state.js";
import { attempt, causeOf } from "../toasts.js";
import { emptyNote, h, scroller, useEffect, useMemo, useState } from "../ui.js";
import { button } from "./forms.js";

/** @import { Query } from "../api.js" */
/** @import { LogEvent } from "../types.js" */
/** @typedef {{ filter: Query, events: LogEvent[], hasOlder: boolean, error?: string }} Found */

const PAGE = 100;
/** New events push old ones off the page beyond this. */
const MAX_ROWS = 1000;
const TYPING_PAUSE = 250;
/** @type {Record<string, Query>} */
const KINDS = {
  "All events": {},
  Messages: { type: "message" },
  "Tool calls": { type: "tool,effect" },
  Denials: { denials: true },
  Approvals: { type: "approval" },
  "Addons and config": { type: "addon,config,model" },
  "Jobs and heartbeat": { type: "cron,heartbeat" },
  "Kill switch": { type: "kill" },
};

/** @param {Query} filter @param {number} before */
async function pageBefore(filter, before) {
  const events = (await get("api/events", { ...filter, before, limit: PAGE + 1 })).reverse();
  return { events: events.slice(0, PAGE), hasOlder: events.length > PAGE };
}

/** The newest events that match, with each new one as it comes. @param {Query} filter */
function useFound(filter) {
  const [found, setFound] = useState(/** @type {Found | undefined} */ (undefined));
  const [tries, setTries] = useState(0);
  const { revision } = useLive();
  /** @param {(found: Found) => Partial<Found>} change */
  const update = (change) => setFound((found) => (found?.filter === filter ? { ...found, ...change(found) } : found));

  useEffect(() => void (found?.error && setTries(tries + 1)), [revision]);
  useEffect(() => {
    const left = new AbortController();
    async function search() {
      let after = (await get("api/events", { limit: 1 }))[0]?.seq ?? 0;
      const page = await pageBefore(filter, after + 1);
      if (left.signal.aborted) return;
      setFound({ filter, ...page });
      follow("api/events/stream", () => ({ ...filter, after, limit: MAX_ROWS }), (event) => {
        after = event.seq;
        update(({ events, hasOlder }) => events.length < MAX_ROWS ? { events: [event, ...events], hasOlder } : { events: [event, ...events.slice(0, -1)], hasOlder: true });
      }, left.signal);
    }
    const failed = (/** @type {unknown} */ error) => left.signal.aborted || setFound({ filter, events: [], hasOlder: false, error: causeOf(error) });
    const timer = setTimeout(() => search().catch(failed), filter.search ? TYPING_PAUSE : 0);
    return () => {
      clearTimeout(timer);
      left.abort();
    };
  }, [filter, tries]);

  const showOlder = attempt(async () => {
    const last = found?.events.at(-1);
    const older = last && (await pageBefore(filter, last.seq));
    update(({ events }) => (older && events.at(-1) === last ? { ...older, events: [...events, ...older.events] } : {}));
  });
  return { found, showOlder };
}

/** @param {{ event: LogEvent }} props */
function Row({ event }) {
  return useMemo(() => {
    const { ts, type, payload } = event;
    const place = payload.connector && [payload.connector, payload.chat].filter(Boolean).join("/");
    const gist = [payload.addon, payload.tool, payload.job, payload.title, payload.action, place, payload.cause ?? payload.arguments].filter(Boolean).join(" · ");
    const isBad = payload.error || /denied|failed|error|refused|rejected|expired|reached|engaged|undelivered/.test(type);
    return h("details", "event",
      h("summary", {}, h("time", "faint", moment(ts, true)), h("code", isBad ? "bad" : "", type), h("span", "gist", gist)),
      scroller("listing", "Details", JSON.stringify(payload, null, 2)));
  }, [event]);
}

export function Log() {
  const [kind, setKind] = useState("All events");
  const [addon, setAddon] = useState("");
  const [search, setSearch] = useState("");
  const filter = useMemo(() => ({ ...KINDS[kind], addon, search: search.trim() }), [kind, addon, search.trim()]);
  const { found, showOlder } = useFound(filter);
  const { events = [], hasOlder, error } = found ?? {};
  const isCurrent = found?.filter === filter;
  const addons = useLive().status?.addons ?? [];
  return h("div", "stack",
    h("div", "wrap filters",
      h("select", { "aria-label": "Kind of event", onChange: (event) => setKind(event.currentTarget.value) }, Object.keys(KINDS).map((name) => h("option", {}, name))),
      h("select", { "aria-label": "Addon", onChange: (event) => setAddon(event.currentTarget.value) },
        h("option", { value: "" }, "All addons"), addons.map(({ name }) => h("option", { key: name }, name))),
      h("input", { type: "search", class: "grow", placeholder: "Search the whole log", "aria-label": "Search the log", onInput: (event) => setSearch(event.currentTarget.value) })),
    h("p", { role: "status", class: "faint" }, !isCurrent ? "Searching…" : events.length > 0 && `${hasOlder ? "The latest " : ""}${plural(events.length, "event")}`),
    events.length > 0 ? h("div", "card rows", events.map((event) => h(Row, { key: event.seq, event })))
    : isCurrent && (error ? emptyNote("The log could not be searched", error) : emptyNote("No events", "Nothing in the log matches these filters.")),
    isCurrent && hasOlder && h("div", "more", button("Show older", showOlder)));
}
