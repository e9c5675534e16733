// What every view shares: her status, the approvals that wait, and the conversations.

import { get, post, Refusal } from "./api.js";

/** @import { Approval, Conversation, LogEvent, Status } from "./types.js" */

export const state = {
  /** @type {"up" | "down" | "refused"} */
  link: "up",
  /** @type {Status | undefined} */
  status: undefined,
  /** @type {Approval[]} */
  approvals: [],
  /** @type {Conversation[]} */
  conversations: [],
  /** The newest event's number. While it stands still, so does all that is stored. */
  seq: -1,
};

const changes = new EventTarget();

/** Calls `draw` now and after every refresh. @param {() => unknown} draw @param {AbortSignal} [signal] */
export function watch(draw, signal) {
  changes.addEventListener("change", draw, { signal });
  draw();
}

export const isKilled = () => state.status?.status === "killed";

async function load() {
  try {
    /** @type {[Status, LogEvent[]]} */
    const [status, [newest]] = await Promise.all([get("api/status"), get("api/events", { limit: 1 })]);
    const seq = newest?.seq ?? 0;
    if (seq !== state.seq) {
      [state.approvals, state.conversations] = await Promise.all([get("api/approvals"), get("api/conversations")]);
    }
    Object.assign(state, { link: "up", status, seq });
  } catch (error) {
    state.link = error instanceof Refusal && error.status === 401 ? "refused" : "down";
  }
  changes.dispatchEvent(new Event("change"));
}

let loading = Promise.resolve();
let isQueued = false;

/** One at a time, so that an old answer never replaces a newer one. */
export function refresh() {
  if (!isQueued) {
    isQueued = true;
    loading = loading.then(() => {
      isQueued = false;
      return load();
    });
  }
  return loading;
}

/** Posts a change, and shows what came of it. @param {string} path @param {unknown} body */
export function act(path, body) {
  return post(path, body).finally(refresh);
}

export function keepFresh() {
  setInterval(() => document.hidden || refresh(), 1500);
  setInterval(() => document.hidden && refresh(), 15_000);
  document.addEventListener("visibilitychange", refresh);
}
