// One conversation, kept in step with the host. A cursor says where to go on after a break, and uuids drop repeats.

import { follow, get, Refusal } from "./api.js";
import { approvalList } from "./approval.js";
import { announce, attempt, emptyNote, fill, h } from "./dom.js";
import { markdownShown, showMarkdown } from "./markdown.js";
import { recordDrawer, textOf } from "./records.js";
import { refresh } from "./state.js";

/** @import { ChatEvent, History, OpenTurn, Place, SessionLine } from "./types.js" */

const PAGE = 50;

export class Thread {
  #lines = h("div", "lines");
  #live = h("div", "message assistant");
  #progress = h("p", { class: "progress", role: "status" });
  #queued = h("div", "lines queued");
  #earlier = h("button", { class: "earlier", hidden: true, onclick: attempt(() => this.#loadEarlier()) }, "Show earlier messages");
  #blank = h("div", "blank");
  /** The uuids of the lines shown, and the ids of their turns. @type {Set<string | undefined>} */
  #seen = new Set();
  /** The turns that are queued or running. @type {Set<string>} */
  #working = new Set();
  /** @type {{ id: string, turn: string, text: string, prose: HTMLElement } | undefined} */
  #draft;
  /** @type {string | undefined} */
  #cursor;
  /** @type {string | undefined} */
  #before;
  #status = "";
  #isAtEnd = true;
  #place;
  #signal;
  #welcome;
  #draw;
  /** @type {(busy: boolean) => void} */
  onBusy = () => {};

  /** @param {Place} place @param {HTMLElement} welcome Shown while there are no messages. @param {AbortSignal} signal */
  constructor(place, welcome, signal) {
    this.#place = place;
    this.#signal = signal;
    this.#welcome = welcome;
    this.#draw = recordDrawer(place.connector, signal);
    const approvals = approvalList(({ connector, chat }) => connector === place.connector && chat === place.chat, signal);
    const column = h("div", "column", this.#blank, this.#earlier, this.#lines, this.#live, approvals, this.#progress, this.#queued);
    this.element = h("section", { class: "thread", tabindex: 0, "aria-label": "Conversation" }, column);
    this.#stayAtEnd(column);
    follow("api/conversations/events", () => this.#address(), (event) => this.#take(event), signal);
  }

  scrollToEnd() {
    this.#isAtEnd = true;
    this.element.scrollTop = this.element.scrollHeight;
  }

  /** Shows the messages that wait for their turn, and returns every open turn. */
  async #loadQueue() {
    /** @type {OpenTurn[]} */
    const turns = await get("api/conversations/turns", this.#place);
    const waiting = turns.filter(({ id, queued }) => queued && !this.#seen.has(id));
    fill(this.#queued, ...waiting.map(({ id, queued }) => h("div", { class: "message user", "data-turn": id }, h("div", "bubble", queued))));
    return turns;
  }

  /** Follows the growing end, unless the reader has scrolled up. @param {HTMLElement} column */
  #stayAtEnd(column) {
    const box = this.element;
    const isNearEnd = () => box.scrollHeight - box.scrollTop - box.clientHeight < 24;
    let top = 0;
    box.addEventListener("scroll", () => {
      if (isNearEnd()) this.#isAtEnd = true;
      else if (box.scrollTop < top) this.#isAtEnd = false;
      top = box.scrollTop;
    });
    // A row that the reader opens stays under the pointer.
    box.addEventListener("click", ({ target }) => {
      if (target instanceof Element && target.closest("summary") && !this.#working.size) this.#isAtEnd = false;
    });
    const observer = new ResizeObserver(() => (this.#isAtEnd || isNearEnd()) && this.scrollToEnd());
    [column, box].forEach((element) => observer.observe(element));
    this.#signal.addEventListener("abort", () => observer.disconnect());
  }

  async #address() {
    if (!this.#cursor) {
      /** @type {History} */
      const history = await get("api/conversations/history", { ...this.#place, limit: PAGE }).catch((error) => {
        if (error instanceof Refusal && error.status) fill(this.#blank, emptyNote("This conversation cannot be opened", error.message));
        throw error;
      });
      this.#seen.clear();
      this.#draw = recordDrawer(this.#place.connector, this.#signal);
      fill(this.#lines, ...(await this.#drawPage(history)));
      const turns = await this.#loadQueue();
      this.#working = new Set(turns.filter(({ state }) => state !== "waiting").map(({ id }) => id));
      this.#cursor = history.cursor;
      this.#dropDraft();
      this.#showState();
    }
    return { ...this.#place, cursor: this.#cursor };
  }

  /** @param {History} page */
  async #drawPage(page) {
    const elements = page.records.flatMap((record) => this.#drawOnce(record));
    this.#before = page.before;
    await markdownShown();
    this.#earlier.hidden = !page.before;
    return elements;
  }

  /** @param {SessionLine} record @param {HTMLElement} [prose] */
  #drawOnce(record, prose) {
    if (record.uuid && this.#seen.has(record.uuid)) return [];
    this.#seen.add(record.uuid).add(record.turn);
    if (record.turn) this.#queued.querySelector(`[data-turn="${CSS.escape(record.turn)}"]`)?.remove();
    return this.#draw(record, prose);
  }

  async #loadEarlier() {
    const before = this.#before;
    const page = await get("api/conversations/history", { ...this.#place, limit: PAGE, before });
    if (before !== this.#before) return;
    const fromEnd = this.element.scrollHeight - this.element.scrollTop;
    this.#lines.prepend(...(await this.#drawPage(page)));
    this.element.scrollTop = this.element.scrollHeight - fromEnd;
  }

  /** @param {ChatEvent} event @returns {void | "reconnect"} */
  #take(event) {
    this.#cursor = event.type === "reset" ? undefined : event.cursor;
    this.#status = event.type === "status" ? event.text : "";
    switch (event.type) {
      case "reset":
        return "reconnect";
      case "record":
        this.#takeRecord(event.record);
        break;
      case "delta":
        if (!this.#seen.has(event.draft)) this.#takeDelta(event.draft, event.turn, event.text);
        break;
      case "turn":
        if (event.state === "queued" || event.state === "running") this.#working.add(event.turn);
        else this.#endTurn(event.turn);
        if (event.state === "queued") attempt(() => this.#loadQueue())();
        break;
      case "approval":
        refresh();
    }
    this.#showState();
  }

  /** @param {SessionLine} record */
  #takeRecord(record) {
    const prose = this.#draft?.id === record.uuid ? this.#draft.prose : undefined;
    if (prose) this.#dropDraft();
    this.#lines.append(...this.#drawOnce(record, prose));
    if (record.said || record.message.role !== "user") announce(record.said ?? textOf(record));
  }

  /** @param {string} id @param {string} turn @param {string} text */
  #takeDelta(id, turn, text) {
    if (this.#draft?.id !== id) {
      this.#draft = { id, turn, text: "", prose: h("div", "prose") };
      fill(this.#live, this.#draft.prose);
    }
    this.#draft.text += text;
    showMarkdown(this.#draft.prose, this.#draft.text);
  }

  /** @param {string} turn */
  #endTurn(turn) {
    this.#working.delete(turn);
    if (this.#draft?.turn === turn) this.#dropDraft();
    refresh();
  }

  #dropDraft() {
    this.#draft = undefined;
    fill(this.#live);
  }

  #showState() {
    const isBusy = this.#working.size > 0;
    const progress = this.#status || (isBusy && !this.#draft ? "Thinking" : "");
    if (this.#progress.textContent !== progress) this.#progress.textContent = progress;
    const isEmpty = !isBusy && !this.#lines.hasChildNodes() && !this.#queued.hasChildNodes();
    fill(this.#blank, isEmpty && this.#welcome);
    this.onBusy(isBusy);
  }
}
