// One conversation, kept in step with the host. An event only says when to read the timeline again, so a missed one
// costs nothing. The exceptions are what is not stored: the reply being written, and the steps of a running call.

import { follow, get, Refusal, sleep } from "../api.js";
import { live, refresh } from "../state.js";
import { Store } from "../store.js";
import { announce, causeOf } from "../toasts.js";

/** @import { ChatEvent, Entry, Place, Timeline } from "../types.js" */
/**
 * @typedef {object} Shown
 * @property {Timeline} [timeline] The newest page, with the entries of the earlier pages that have been loaded.
 * @property {string} [error]
 * @property {{ id: string, turn: string | null, text: string, isOver?: boolean }} [writing]
 * @property {string} [restartedAfter] The entry that was last when a restart broke off her work.
 * @property {string[]} progress What the host has said of the work since the last record.
 */

const MAX_PROGRESS_LINES = 200;

/** The entries up to those of a newer page, and then the page's. One that is unchanged keeps its object. @param {Timeline | undefined} known @param {Timeline} page */
function merged(known, page) {
  const start = known?.entries.findIndex(({ id }) => id === page.entries[0]?.id) ?? -1;
  if (!known || start < 0) return page;
  const old = new Map(known.entries.slice(start).map((entry) => [entry.id, entry]));
  const reused = (/** @type {Entry} */ entry) => (JSON.stringify(old.get(entry.id)) === JSON.stringify(entry) && old.get(entry.id)) || entry;
  return { ...page, before: start ? known.before : page.before, entries: [...known.entries.slice(0, start), ...page.entries.map(reused)] };
}

/** A cursor starts with the id of the daemon's run. @param {Timeline} timeline */
const runOf = ({ cursor }) => cursor.replace(/-\d+$/, "");

/** @extends {Store<Shown>} */
export class Conversation extends Store {
  /** @type {string | undefined} */
  #cursor;
  /** @type {Promise<void>} */
  #loading = Promise.resolve();
  #isQueued = false;
  #leaving = new AbortController();

  /** @param {Place} place */
  constructor(place) {
    super({ progress: [] });
    this.place = place;
  }

  /** Returns the function that ends it. */
  open() {
    const connect = async () => {
      await this.reload();
      this.#cursor ??= this.value.timeline?.cursor;
      return { ...this.place, cursor: this.#cursor };
    };
    follow("api/conversations/events", connect, (event) => this.#take(event), this.#leaving.signal);
    let { revision } = live.value;
    const unsubscribe = live.subscribe(() => {
      if (revision !== live.value.revision) this.reload();
      revision = live.value.revision;
    });
    return () => {
      unsubscribe();
      this.#leaving.abort();
    };
  }

  /** One at a time, so that an old answer never replaces a newer one. */
  reload() {
    if (!this.#isQueued) {
      this.#isQueued = true;
      this.#loading = this.#loading.then(() => {
        this.#isQueued = false;
        return this.#load();
      });
    }
    return this.#loading;
  }

  async loadEarlier() {
    const before = this.value.timeline?.before;
    if (!before) return;
    const page = await get("api/conversations/timeline", { ...this.place, before });
    const { timeline } = this.value;
    if (timeline?.before === before) this.set({ timeline: { ...timeline, before: page.before, entries: [...page.entries, ...timeline.entries] } });
  }

  /** It tries for as long as she cannot be reached. */
  async #load() {
    while (!this.#leaving.signal.aborted) {
      const { writing } = this.value;
      try {
        const page = await get("api/conversations/timeline", this.place);
        const [last, known] = [page.entries.at(-1), this.value.timeline];
        if (known && last && last.kind !== "message" && last.id !== known.entries.at(-1)?.id) announce(last.kind === "unfinished" ? last.cause : last.text);
        if (known?.working.length && runOf(known) !== runOf(page)) this.set({ restartedAfter: known.entries.findLast((entry) => !(entry.kind === "message" && entry.isQueued))?.id });
        // The streamed text stays until a page comes that was asked for after its end, and so has it.
        const isRecorded = writing?.isOver && writing.id === this.value.writing?.id;
        return this.set({ timeline: merged(known, page), error: undefined, ...(isRecorded && { writing: undefined }) });
      } catch (error) {
        if (!(error instanceof Refusal) || error.status) return this.set({ error: causeOf(error) });
        await sleep(700);
      }
    }
  }

  /** @param {ChatEvent} event @returns {void | "reconnect"} */
  #take(event) {
    const { writing, progress } = this.value;
    this.#cursor = event.cursor;
    switch (event.type) {
      case "delta": {
        const text = (writing?.id === event.draft ? writing.text : "") + event.text;
        return this.set({ writing: { id: event.draft, turn: event.turn, text }, progress: [] });
      }
      case "status":
        return this.set({ progress: [...progress, event.text].slice(-MAX_PROGRESS_LINES) });
      case "reset":
        this.#cursor = undefined;
        this.set({ writing: undefined, progress: [] });
        return "reconnect";
      case "record":
        if (writing?.id === event.record.uuid) this.set({ writing: { ...writing, isOver: true } });
        if (event.record.type === "user" || event.record.type === "assistant") this.set({ progress: [] });
        return void this.reload();
      case "turn":
        if (writing && writing.turn === event.turn && event.state !== "running") this.set({ writing: { ...writing, isOver: true } });
    }
    this.reload();
    refresh();
  }
}
