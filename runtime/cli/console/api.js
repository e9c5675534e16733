// Talks to the gateway. The token travels in `Authorization` only, so streams use fetch too.

import { keptFiles, PREFIX } from "./kept.js";

/** @import { Gets, Posts, Streams } from "./types.js" */

const TOKEN = "alice-token";

export class Refusal extends Error {
  /** @param {string} message @param {number} status */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/**
 * Takes a token or the whole link, with any quotes, spaces or full stop that came with it. A token is kept only once it
 * has worked, so a bad link cannot sign the owner out. @param {string} pasted
 */
export async function signIn(pasted) {
  const token = pasted.replace(/^.*#token=/s, "").replace(/%[0-9a-f]{2}|[^!-~]/gi, "").replace(/^["'`<(]+|["'`>).,]+$/g, "");
  await request("api/status", { headers: { Authorization: `Bearer ${token}` } }).catch((error) => {
    throw error.status === 401 ? new Error("That token is not hers. `alice token owner` prints the right one.") : error;
  });
  localStorage.setItem(TOKEN, token);
}

export async function signOut() {
  await keptFiles.clear();
  for (const key of Object.keys(localStorage)) if (key === TOKEN || key.startsWith(PREFIX)) localStorage.removeItem(key);
  location.reload();
}

export const hasToken = () => localStorage.getItem(TOKEN) !== null;

const unreachable = () => new Refusal("Alice cannot be reached. Is `alice run` running?", 0);

/** A reply can also break off halfway. @param {Response} response */
const jsonOf = (response) => response.json().catch(() => Promise.reject(unreachable()));

/** @param {string} path @param {RequestInit & { headers?: Record<string, string> }} [options] */
export async function request(path, options = {}) {
  const headers = { Authorization: `Bearer ${localStorage.getItem(TOKEN)}`, ...options.headers };
  const response = await fetch(path, { ...options, headers, cache: "no-store" }).catch((error) => {
    throw options.signal?.aborted ? error : unreachable();
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new Refusal(body.error ?? `The request failed with status ${response.status}.`, response.status);
}

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */

/** @param {string} path @param {Query} query */
export function withQuery(path, query) {
  const pairs = Object.entries(query).flatMap(([key, value]) => (value ? [[key, `${value}`]] : []));
  return pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path;
}

/** @template {keyof Gets} P @param {P} path @param {Query} [query] @returns {Promise<Gets[P]>} */
export async function get(path, query = {}) {
  return jsonOf(await request(withQuery(`${path}`, query)));
}

/** @template {keyof Posts} P @param {P} path @param {unknown} body @param {AbortSignal} [signal] @returns {Promise<Posts[P]>} */
export async function post(path, body, signal) {
  const headers = { "Content-Type": "application/json" };
  return jsonOf(await request(`${path}`, { method: "POST", headers, body: JSON.stringify(body), signal }));
}

/** @param {number} ms */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** The gateway sends a comment every 15 seconds, so a longer silence is a dead connection. */
const LONGEST_SILENCE = 40_000;

/**
 * Follows server-sent events until `signal` fires. `query` is asked again at each reconnection.
 * A hidden tab hangs up, since a browser allows only six connections to one server.
 * @template {keyof Streams} P
 * @param {P} path
 * @param {() => Promise<Query> | Query} query
 * @param {(event: Streams[P]) => void | "reconnect"} onEvent
 * @param {AbortSignal} signal
 */
export async function follow(path, query, onEvent, signal) {
  while (!signal.aborted) {
    if (document.hidden) {
      await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
      continue;
    }
    const line = new AbortController();
    const hangUp = () => line.abort();
    const ended = AbortSignal.any([signal, line.signal]);
    document.addEventListener("visibilitychange", hangUp, { signal: ended });
    try {
      await readEvents(await request(withQuery(path, await query()), { signal: ended }), onEvent, hangUp);
    } catch (error) {
      if (!(error instanceof Refusal) && !ended.aborted) reportError(error);
    }
    const wasMeant = ended.aborted;
    hangUp();
    if (!wasMeant) await sleep(700);
  }
}

/** @param {Response} response @param {(event: any) => void | "reconnect"} onEvent @param {() => void} hangUp */
async function readEvents(response, onEvent, hangUp) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  while (reader) {
    const silence = setTimeout(hangUp, LONGEST_SILENCE);
    const chunk = await reader.read().catch(() => undefined);
    clearTimeout(silence);
    if (!chunk || chunk.done) return;
    const lines = (unread + chunk.value).split("\n");
    unread = lines.pop() ?? "";
    for (const line of lines.filter((line) => line.startsWith("data:"))) {
      if (onEvent(JSON.parse(line.slice(5))) === "reconnect") return hangUp();
    }
  }
}
