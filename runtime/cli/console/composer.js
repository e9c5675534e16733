// Where the owner writes. A message leaves the box only once the host has it.

import { post, request, withQuery } from "./api.js";
import { attempt, fill, h, icon, iconButton } from "./dom.js";
import { isKilled, watch } from "./state.js";

/** @import { Attachment } from "./types.js" */
/** @import { Thread } from "./thread.js" */

/** A touch keyboard has no Shift+Enter, so there Enter starts a line. */
const isTouched = matchMedia("(pointer: coarse)").matches;
const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** @param {string} channelId @param {Thread} thread @param {AbortSignal} signal */
export function composer(channelId, thread, signal) {
  const saved = `alice-draft/${channelId}`;
  const savedFiles = `alice-files/${channelId}`;
  /** @type {Attachment[]} */
  let attachments = [];
  let uploads = Promise.resolve();
  let failedUploads = 0;
  // Sending again after a lost answer repeats the id, so the host drops the duplicate.
  let id = newId();
  let isSending = false;

  const box = h("textarea", { rows: 1, "aria-label": "Message", oninput: edited, onkeydown: sendOnEnter, onpaste: takeFiles });
  const picker = h("input", { type: "file", multiple: true, hidden: true });
  picker.onchange = () => upload(picker.files).then(() => (picker.value = ""));
  const chips = h("div", "files");
  const stop = iconButton("stop", "Stop", attempt(() => post("api/chat/stop", { channelId })), "");

  function edited() {
    id = newId();
    sessionStorage.setItem(saved, box.value);
    box.style.height = "auto";
    box.style.height = `${box.scrollHeight}px`;
  }

  /** @param {Attachment[]} files */
  function attach(files) {
    attachments = files;
    sessionStorage.setItem(savedFiles, JSON.stringify(files));
    const remove = (/** @type {Attachment} */ file) => () => attach(attachments.filter((other) => other !== file));
    fill(chips, ...files.map((file) => h("span", "file", icon("file"), h("span", "name", file.name), iconButton("close", `Remove ${file.name}`, remove(file)))));
    edited();
  }

  /** @param {FileList | null | undefined} files */
  function upload(files) {
    for (const file of files ?? []) {
      uploads = uploads.then(attempt(async () => {
        chips.append(h("span", "file faint", `Uploading ${file.name}`));
        const options = { method: "POST", body: file, headers: { "Content-Type": file.type || "application/octet-stream" } };
        try {
          const stored = await (await request(withQuery("api/chat/media", { name: file.name }), options)).json();
          attach([...attachments, stored]);
        } catch (error) {
          failedUploads += 1;
          attach(attachments);
          throw error;
        }
      }));
    }
    return uploads;
  }

  /** @param {ClipboardEvent | DragEvent} event */
  function takeFiles(event) {
    const files = ("clipboardData" in event ? event.clipboardData : event.dataTransfer)?.files;
    if (!files?.length) return;
    event.preventDefault();
    upload(files);
  }

  const send = attempt(async () => {
    if (isSending) return;
    isSending = true;
    try {
      const failedBefore = failedUploads;
      await uploads;
      // The message stays in the box, since it was meant to go with the file that was refused.
      if (failedUploads > failedBefore) return;
      const [typed, message] = [box.value, box.value.trim()];
      if (!message && !attachments.length) return;
      await post("api/chat", { message, channelId, id, attachments, wait: false });
      thread.scrollToEnd();
      if (box.value.startsWith(typed)) box.value = box.value.slice(typed.length);
      attach([]);
    } finally {
      isSending = false;
    }
  });

  /** @param {KeyboardEvent} event */
  function sendOnEnter(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || isTouched) return;
    event.preventDefault();
    send();
  }

  const tools = h("div", "row", iconButton("plus", "Attach files", () => picker.click()), h("span", "grow"), stop, iconButton("send", "Send", send, "primary"));
  const element = h("fieldset", "composer", chips, box, picker, tools);
  box.value = sessionStorage.getItem(saved) ?? "";
  attach(JSON.parse(sessionStorage.getItem(savedFiles) ?? "[]"));
  stop.hidden = true;
  thread.onBusy = (isBusy) => (stop.hidden = !isBusy);
  document.addEventListener("dragover", (event) => event.preventDefault(), { signal });
  document.addEventListener("drop", takeFiles, { signal });
  watch(() => {
    element.disabled = isKilled();
    box.placeholder = isKilled() ? "Release the kill switch to talk to her" : "Message Alice";
  }, signal);
  requestAnimationFrame(() => {
    edited();
    // On a phone, the focus would bring the keyboard up over the conversation.
    if (!isTouched) box.focus();
  });

  /** @param {string} text */
  function say(text) {
    box.value = text;
    edited();
    return send();
  }
  return { element, say };
}
