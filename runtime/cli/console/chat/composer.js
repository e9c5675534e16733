// Where the owner writes.

import { act, isKilled, useLive } from "../state.js";
import { useStore } from "../store.js";
import { attempt } from "../toasts.js";
import { GrowingBox, h, icon, iconButton, isTouched, useLayoutEffect, useRef } from "../ui.js";
import { Unsent } from "./unsent.js";

/** @param {Unsent} unsent @param {import("./unsent.js").UnsentFile} file */
function chip(unsent, { key, name, stored, error }) {
  return h("li", { key, class: error ? "file refused" : "file" },
    icon(error ? "warning" : "file"),
    h("span", "name", name),
    !stored && h("span", { class: "faint", role: "status" }, error ?? "Uploading…"),
    error && iconButton("retry", `Upload ${name} again`, () => unsent.upload([key])),
    iconButton("close", `Remove ${name}`, () => unsent.remove(key)));
}

/** @param {{ chat: string, canStop: boolean, onSent: () => void }} props */
export function Composer({ chat, canStop, onSent }) {
  useLive();
  const unsent = Unsent.of(chat);
  const { text, files } = useStore(unsent);
  const picker = useRef(/** @type {HTMLInputElement | null} */ (null));
  const send = attempt(async () => (await unsent.send()) && onSent());

  /** @param {ClipboardEvent | DragEvent} event */
  function takeFiles(event) {
    const data = "clipboardData" in event ? event.clipboardData : event.dataTransfer;
    // A spreadsheet puts a picture of its cells on the clipboard beside their text.
    if (!data?.files.length || ("clipboardData" in event && data.types.includes("text/html") && data.getData("text/plain"))) return;
    event.preventDefault();
    unsent.attach(data.files);
  }

  useLayoutEffect(() => {
    const leaving = new AbortController();
    document.addEventListener("dragover", (event) => event.preventDefault(), { signal: leaving.signal });
    document.addEventListener("drop", takeFiles, { signal: leaving.signal });
    // On a phone, the focus would bring the keyboard up over the conversation.
    if (!isTouched) document.getElementById("message")?.focus();
    return () => leaving.abort();
  }, [chat]);

  const placeholder = isKilled() ? "Release the kill switch to talk to her" : "Message Alice";
  return h("div", "composer",
    files.length > 0 && h("ul", { class: "files", "aria-label": "Attached files" }, files.map((file) => chip(unsent, file))),
    h(GrowingBox, { id: "message", label: "Message", placeholder, value: text, onInput: (text) => unsent.type(text), onEnter: send, onPaste: takeFiles }),
    h("input", { type: "file", multiple: true, hidden: true, ref: picker, onChange: ({ currentTarget }) => {
      unsent.attach([...(currentTarget.files ?? [])]);
      currentTarget.value = "";
    } }),
    h("div", "row",
      iconButton("plus", "Attach files", () => picker.current?.click()),
      h("span", "grow"),
      canStop && iconButton("stop", "Stop", attempt(() => act("api/chat/stop", { channelId: chat })), ""),
      h("button", { class: "square primary", "aria-label": "Send", title: "Send", disabled: isKilled(), onClick: send }, icon("send"))));
}
