import { attempt, drop, imported, millis } from "./bindings.js";

/** @import * as Doc from "./documents.js" */
/** @import { RawSubscription } from "./imports.js" */

/** A chat's events, as they happen. */
export class Subscription {
  /** @type {RawSubscription | undefined} */
  #raw;

  /** @param {RawSubscription} raw */
  constructor(raw) {
    this.#raw = raw;
  }

  /**
   * Waits for events. An empty array means that the time ran out, and `undefined` that no more will come.
   * @param {number} timeoutMs
   * @returns {Doc.ChatEvent[] | undefined}
   */
  next(timeoutMs) {
    return attempt(() => this.#raw?.next(millis(timeoutMs)))?.map((event) => JSON.parse(event));
  }

  close() {
    if (this.#raw) drop(this.#raw);
    this.#raw = undefined;
  }
}

/** How a connector reaches the agent. It sees its own chats only. */
export const runtime = {
  /**
   * Hands over a message without waiting for the reply. It is on disk when this returns.
   * @param {Doc.Inbound} message
   * @returns {Doc.Dispatched}
   */
  dispatch: (message) => JSON.parse(attempt(() => imported("runtime").dispatch(JSON.stringify(message)))),

  /**
   * Follows a chat from a cursor, or from now.
   * @param {string} chat
   * @param {string} [cursor]
   * @returns {Subscription}
   */
  subscribe: (chat, cursor) => new Subscription(attempt(() => imported("runtime").subscribe(chat, cursor))),

  /**
   * @param {Doc.HistoryQuery} query
   * @returns {Doc.History}
   */
  history: (query) => JSON.parse(attempt(() => imported("runtime").history(JSON.stringify(query)))),

  /**
   * This connector's chats, the most recent first.
   * @returns {Doc.Chat[]}
   */
  chats: () => JSON.parse(attempt(() => imported("runtime").chats())),

  /**
   * @param {string} id
   * @returns {Doc.Turn}
   */
  getTurn: (id) => JSON.parse(attempt(() => imported("runtime").getTurn(id))),

  /**
   * The turn once it has ended or needs an approval, or as it stands when the time runs out.
   * @param {string} id
   * @param {number} timeoutMs
   * @returns {Doc.Turn}
   */
  awaitTurn: (id, timeoutMs) => JSON.parse(attempt(() => imported("runtime").awaitTurn(id, millis(timeoutMs)))),

  /**
   * Stops one turn of a chat, or all of them, and returns how many stopped.
   * @param {string} chat
   * @param {string} [turn]
   * @returns {number}
   */
  cancel: (chat, turn) => attempt(() => imported("runtime").cancel(chat, turn)),

  /**
   * Passes on the press of a button, and returns text for whoever pressed it. Grant: `approvals`.
   * @param {Doc.Answer} answer
   * @returns {string}
   */
  answerApproval: (answer) => attempt(() => imported("runtime").answerApproval(JSON.stringify(answer))),

  /**
   * Stores a file that came with a message.
   * @param {string} name
   * @param {string} mediaType
   * @param {Uint8Array} data
   * @returns {Doc.Attachment}
   */
  putMedia: (name, mediaType, data) => JSON.parse(attempt(() => imported("runtime").putMedia(name, mediaType, data))),

  /**
   * The bytes of an attachment in a delivery.
   * @param {string} id
   * @returns {Uint8Array}
   */
  getMedia: (id) => attempt(() => imported("runtime").getMedia(id)),

  /**
   * Promises to call this again within that time. If the receive loop does not, the host restarts it.
   * @param {number} withinMs
   * @returns {void}
   */
  alive: (withinMs) => imported("runtime").alive(millis(withinMs)),
};
