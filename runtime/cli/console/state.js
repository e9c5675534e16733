// What the server says, kept fresh: `live` for what every view shares, and `useGet` for a view's own.

import { get, hasToken, post, Refusal, withQuery } from "./api.js";
import { Store, useStore } from "./store.js";
import { causeOf, dismiss, said } from "./toasts.js";
import { useEffect, useRef, useState } from "./vendor/preact.js";

/** @import { Query } from "./api.js" */
/** @import { Approval, Gets, Posts, Status } from "./types.js" */

export const live = new Store({
  link: /** @type {"up" | "down" | "refused"} */ ("up"),
  /** @type {Status | undefined} */
  status: undefined,
  /** @type {Approval[]} */
  approvals: [],
  /** Rises whenever something that is stored may have changed. */
  revision: 0,
});

export const useLive = () => useStore(live);
export const isKilled = () => live.value.status?.status === "killed";

/** The number of the log's newest event. @type {number | undefined} */
let seenEvent;
let isStale = false;

async function load() {
  if (!hasToken()) return live.set({ link: "refused" });
  try {
    const wasStale = isStale || live.value.link !== "up";
    isStale = false;
    const [status, [newest]] = await Promise.all([get("api/status"), get("api/events", { limit: 1 })]);
    let { approvals, revision } = live.value;
    if (wasStale || (newest?.seq ?? 0) !== seenEvent) {
      // An approval never changes while it waits, and keeping the object spares drawing its diff again.
      const known = new Map(approvals.map((approval) => [approval.id, approval]));
      approvals = (await get("api/approvals")).map((approval) => known.get(approval.id) ?? approval);
      revision += 1;
    }
    seenEvent = newest?.seq ?? 0;
    if (said.value.toast?.status === 0 && live.value.link === "down") dismiss();
    live.set({ link: "up", status, approvals, revision });
  } catch (error) {
    live.set({ link: error instanceof Refusal && error.status === 401 ? "refused" : "down" });
  }
}

let loading = Promise.resolve();
let isQueued = false;

/** One at a time, so that an old answer never replaces a newer one. */
function poll() {
  if (!isQueued) {
    isQueued = true;
    loading = loading.then(() => {
      isQueued = false;
      return load();
    });
  }
  return loading;
}

/** Loads everything again, since not every change is in the log. */
export function refresh() {
  isStale = true;
  return poll();
}

/**
 * Posts a change, and shows what came of it.
 * @template {keyof Posts} P @param {P} path @param {unknown} body @param {AbortSignal} [signal]
 */
export function act(path, body, signal) {
  return post(path, body, signal).finally(refresh);
}

export function keepFresh() {
  setInterval(() => document.hidden || poll(), 1500);
  setInterval(() => document.hidden && poll(), 5000);
  document.addEventListener("visibilitychange", poll);
  // A request that did not arrive says that the link is down, so its toast goes once the link is up.
  said.subscribe(() => said.value.toast?.status === 0 && live.value.link === "up" && live.set({ link: "down" }));
}

/**
 * What a route gives, loaded again after each change. While another query of the same path loads, the last data stays.
 * @template {keyof Gets} P @param {P} path @param {Query} [query] @returns {{ data?: Gets[P], error?: string }}
 */
export function useGet(path, query = {}) {
  const { revision } = useLive();
  const [answer, setAnswer] = useState(/** @type {{ path?: P, data?: Gets[P], error?: string }} */ ({}));
  const requests = useRef({ sent: 0, shown: 0 }).current;
  useEffect(() => {
    const number = ++requests.sent;
    /** @param {Parameters<typeof setAnswer>[0]} next */
    const show = (next) => {
      if (number < requests.shown) return;
      requests.shown = number;
      setAnswer(next);
    };
    get(path, query).then(
      (data) => show({ path, data }),
      // What is on the page stays there while she cannot be reached, with whatever was typed in it.
      (error) => show((last) => ({ path, error: causeOf(error), data: error.status || last.path !== path ? undefined : last.data })),
    );
  }, [withQuery(`${path}`, query), revision]);
  return answer.path === path ? answer : {};
}
