// The message that is being written in a chat. It is kept whole, with its files, until the host has it.

import { post, request, withQuery } from "../api.js";
import { keep, keptFiles, PREFIX, readKept } from "../kept.js";
import { Store } from "../store.js";
import { causeOf } from "../toasts.js";

/** @import { Attachment } from "../types.js" */
/** A file is `stored` once it is uploaded. @typedef {{ key: string, name: string, stored?: Attachment, error?: string }} UnsentFile */
/** The host drops a message whose `id` it has seen, so sending again after a lost answer is safe. @typedef {{ text: string, files: UnsentFile[], id?: string }} Message */

export const newId = () => [...crypto.getRandomValues(new Uint8Array(6))].map((byte) => byte.toString(16).padStart(2, "0")).join("");

/** The chat that "New chat" opens. It stays the same until it has a message, so that what was typed there is found again. */
export const blank = new Store({ chat: readKept("new-chat", "") || `chat-${newId()}` });
blank.subscribe(() => keep("new-chat", blank.value.chat, ""));
blank.set({});
// Another tab may be the one that gives it a message.
addEventListener("storage", ({ key, newValue }) => key === `${PREFIX}new-chat` && newValue && blank.set({ chat: readKept("new-chat", blank.value.chat) }));

/** @param {string} chat @param {string} message @param {Attachment[]} [attachments] @param {string} [id] */
export async function sendMessage(chat, message, attachments = [], id = newId()) {
  await post("api/chat", { message: message.toWellFormed(), channelId: chat, id, attachments, wait: false });
  if (chat === blank.value.chat) blank.set({ chat: `chat-${newId()}` });
}

/** @type {Message} */
const EMPTY = { text: "", files: [] };

/** @extends {Store<Message>} */
export class Unsent extends Store {
  /** They outlive their views, so that an upload goes on while the owner is elsewhere. @type {Map<string, Unsent>} */
  static #all = new Map();
  /** @type {Map<string, File>} */
  #contents = new Map();
  #uploading = Promise.resolve();
  /** The upload that is under way. @type {{ key: string, cancel: AbortController } | undefined} */
  #current;
  /** @type {{ text: string, went: Promise<boolean> } | undefined} */
  #sending;
  #chat;

  /** @param {string} chat */
  static of(chat) {
    const unsent = Unsent.#all.get(chat) ?? new Unsent(chat);
    Unsent.#all.set(chat, unsent);
    return unsent;
  }

  /** @param {string} chat */
  constructor(chat) {
    const key = `unsent/${chat}`;
    super(readKept(key, EMPTY));
    this.#chat = chat;
    this.subscribe(() => keep(key, this.value, EMPTY));
    addEventListener("storage", (change) => change.key === PREFIX + key && this.set({ id: undefined, ...readKept(key, EMPTY) }));
    this.upload();
  }

  /** @param {string} text */
  type(text) {
    this.set({ text, id: undefined });
  }

  /** @param {Iterable<File>} picked */
  attach(picked) {
    for (const file of picked) {
      const key = newId();
      this.#contents.set(key, file);
      keptFiles.put(key, file);
      this.set({ files: [...this.value.files, { key, name: file.name }], id: undefined });
      this.upload([key]);
    }
  }

  /** @param {string} key */
  remove(key) {
    if (this.#current?.key === key) this.#current.cancel.abort();
    this.#dropContent(key);
    this.set({ files: this.value.files.filter((file) => file.key !== key), id: undefined });
  }

  clear() {
    this.value.files.forEach(({ key }) => this.remove(key));
    this.type("");
  }

  /** Uploads, one after another, those of the files that the host lacks. @param {string[]} [keys] */
  upload(keys = this.value.files.map(({ key }) => key)) {
    for (const key of keys) this.#uploading = this.#uploading.then(() => this.#uploadOne(key));
    return this.#uploading;
  }

  /** Returns whether a message went. One that is sent while another is on its way follows it, unless it is the same. */
  async send() {
    const [{ text }, earlier] = [this.value, this.#sending];
    if (earlier?.text === text) return false;
    const went = (earlier?.went ?? Promise.resolve()).then(() => this.#sendNow());
    this.#sending = { text, went };
    return went.finally(() => this.#sending?.went === went && (this.#sending = undefined));
  }

  async #sendNow() {
    const failed = this.value.files.filter(({ error }) => error);
    await this.upload(failed.map(({ key }) => key));
    const { text, files, id = newId() } = this.value;
    const missing = files.find(({ stored }) => !stored);
    if (missing) throw new Error(`Your message was not sent, since ${missing.name} is not uploaded. Try again, or remove the file.`);
    if (!text.trim() && !files.length) return false;
    this.set({ id });
    await sendMessage(this.#chat, text.trim(), files.flatMap(({ stored }) => stored ?? []), id);
    // More may have been typed or attached meanwhile.
    const now = this.value;
    const left = now.files.filter(({ key }) => !files.some((sent) => sent.key === key));
    this.set({ text: now.text.startsWith(text) ? now.text.slice(text.length) : now.text, files: left, id: undefined });
    return true;
  }

  /** @param {string} key */
  async #uploadOne(key) {
    if (!this.value.files.some((file) => file.key === key && !file.stored)) return;
    /** @param {Partial<UnsentFile>} changed */
    const update = (changed) => this.set({ files: this.value.files.map((file) => (file.key === key ? { ...file, ...changed } : file)) });
    update({ error: undefined });
    const { cancel } = (this.#current = { key, cancel: new AbortController() });
    try {
      const body = this.#contents.get(key) ?? (await keptFiles.get(key));
      if (!body) throw new Error("The browser no longer has it. Attach it again.");
      const headers = { "Content-Type": body.type || "application/octet-stream" };
      const response = await request(withQuery("api/chat/media", { name: body.name }), { method: "POST", body, headers, signal: cancel.signal });
      update({ stored: await response.json() });
      this.#dropContent(key);
    } catch (error) {
      update({ error: Object(error).status === 413 ? `Too large: ${causeOf(error)}` : causeOf(error) });
    }
  }

  /** @param {string} key */
  #dropContent(key) {
    this.#contents.delete(key);
    keptFiles.delete(key);
  }
}
