// Draws one entry of a timeline, with what the owner can do about it.

import { moment, plural, who } from "../format.js";
import { useKept } from "../kept.js";
import { href } from "../route.js";
import { attempt } from "../toasts.js";
import { CopyButton, GrowingBox, h, icon, iconButton, scroller, singleClicksOnly, useState } from "../ui.js";
import { withCode } from "../views/forms.js";
import { Call } from "./call.js";
import { sentFiles, writtenFiles } from "./files.js";
import { Prose } from "./markdown.js";

/** @import { Attachment, Entry, Place } from "../types.js" */
/**
 * What can be done in a conversation. There are none while she works, nor in another connector's.
 * @typedef {object} Actions
 * @property {(turn: string, edit?: { text: string, attachments: Attachment[] }) => Promise<void>} resend
 * @property {(text: string) => Promise<void>} say
 */
/** `isLatest` says that it is of the last message's turn, which can be tried again. @typedef {{ place: Place, entry: Entry, actions?: Actions, isLatest: boolean, canTakeUp?: boolean }} Props */

const GO_ON = "Go on from where you stopped.";

/** @param {Entry} entry */
const time = ({ at }) => h("time", { dateTime: at }, moment(at));

/** @param {string} title @param {string} text */
const folded = (title, text) => h("details", "host-note", h("summary", {}, title), scroller("listing", title, text));

/** @param {Props & { entry: { kind: "message" } }} props */
function Message({ place, entry, actions, isLatest }) {
  const { turn, text, files, sender, transcript, recalledNotes } = entry;
  const [edit, setEdit] = useKept(`edit/${entry.id}`, /** @type {{ text: string, attachments: Attachment[] } | null} */ (null));
  const [takesFocus, setTakesFocus] = useState(false);
  if (edit && turn) {
    const send = attempt(async () => {
      if (!actions) throw new Error("Your edit was not sent, since she is working or the kill switch is engaged.");
      await actions.resend(turn, edit);
      setEdit(null);
    });
    const without = (/** @type {Attachment} */ file) => () => setEdit({ ...edit, attachments: edit.attachments.filter(({ id }) => id !== file.id) });
    return h("div", { class: "editor", onKeyDown: (event) => event.key === "Escape" && setEdit(null) },
      edit.attachments.length > 0 && h("div", "files", edit.attachments.map((file) =>
        h("span", "file", icon("file"), h("span", "name", file.name), iconButton("close", `Remove ${file.name}`, without(file))))),
      h(GrowingBox, { label: "Edited text", value: edit.text, takesFocus, onInput: (text) => setEdit({ ...edit, text }), onEnter: send }),
      h("div", "wrap end",
        h("span", "faint grow", isLatest ? "This replaces the message and her answer." : "This replaces the message and everything after it."),
        h("button", { onClick: () => setEdit(null) }, "Cancel"),
        h("button", { class: "primary", onClick: send }, "Send again")));
  }
  const startEditing = () => {
    setTakesFocus(true);
    setEdit({ text, attachments: files });
  };
  return h("div", entry.isQueued ? "message user queued" : "message user",
    sender ? h("p", "label", who(sender)) : h("span", "unseen", "You:"),
    sentFiles(place.connector, files),
    text && h("div", "bubble", text),
    transcript && h("p", "transcript", transcript),
    h("div", "foot",
      recalledNotes > 0 && h("a", { href: href("memory") }, `Recalled ${plural(recalledNotes, "note")}`),
      entry.isQueued ? "Queued" : time(entry),
      text && h(CopyButton, { label: "Copy the message", text }),
      actions && turn && !entry.isCommand && iconButton("edit", "Edit the message", startEditing)));
}

/** @param {Props} props */
export function TimelineEntry({ place, entry, actions, isLatest, canTakeUp }) {
  const { turn, text, markdown } = entry;
  const said = [text && markdown && h(Prose, { steps: markdown }), sentFiles(place.connector, entry.files)];
  const copy = text && h(CopyButton, { label: "Copy the reply", text });
  const retry = actions && turn && isLatest && attempt(() => actions.resend(turn));
  switch (entry.kind) {
    case "message":
      return h(Message, { place, entry, actions, isLatest });
    case "call":
      return h(Call, { place, entry });
    case "reply":
      return h("div", "message assistant", h("span", "unseen", "Alice:"), said,
        entry.isAnswer && h("div", { class: "foot", onClickCapture: singleClicksOnly }, copy, retry && iconButton("retry", "Retry", retry), time(entry)));
    case "unfinished":
      return h("div", "message assistant", h("span", "unseen", "Alice:"), said,
        h("div", { class: entry.isStopped ? "unfinished" : "unfinished failed", onClickCapture: singleClicksOnly },
          icon(entry.isStopped ? "stop" : "warning"),
          h("p", "grow", withCode(entry.cause)),
          h("div", "row", copy,
            retry && h("button", { class: "small", onClick: attempt(() => actions.say(GO_ON)) }, icon("play"), "Go on"),
            retry && h("button", { class: "small", onClick: retry }, icon("retry"), "Retry"))));
    case "output":
      return h("div", "message command", h("span", "unseen", "Alice:"), said);
    case "notification":
      return h("div", "message notification", h("p", "label", icon("bell"), "Notification", time(entry)), said);
    case "draft": {
      const isShelved = entry.fate === "shelved" || entry.fate === "expired";
      return h("div", { class: "fate", "data-fate": entry.fate, onClickCapture: singleClicksOnly },
        h("div", "row",
          icon(entry.fate === "applied" ? "check" : entry.fate === "stale" ? "warning" : "approvals"),
          h("p", "grow", withCode(text)),
          entry.change && h("a", { href: href("changes", entry.change) }, "See or undo"),
          isShelved && canTakeUp && actions && entry.draft && h("button", { class: "small", onClick: attempt(() => actions.say(`/draft ${entry.draft}`)) }, "Take it up")),
        writtenFiles(entry.written));
    }
    case "note":
      return folded(entry.subtype === "summary" ? "From here on, she has a summary of the earlier messages" : "A note from the host to Alice", text);
    case "divider":
      return h("p", "divider", text);
  }
}
