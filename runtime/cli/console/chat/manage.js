// Renaming, exporting and deleting a conversation.

import { get } from "../api.js";
import { linkTo, titleOf } from "../format.js";
import { href, readAddress, route } from "../route.js";
import { act } from "../state.js";
import { Store, useStore } from "../store.js";
import { attempt, causeOf, confirm } from "../toasts.js";
import { Dialog, h, Menu, save, submitting, useState } from "../ui.js";
import { blank, Unsent } from "./unsent.js";

/** @import { Conversation } from "../types.js" */

/** The frame draws the dialog, since the row that opened it may move or go. */
const managing = new Store(/** @type {{ action?: "rename" | "delete", conversation?: Conversation }} */ ({}));
const close = () => managing.set({ action: undefined });

/** @param {Conversation} conversation @param {"markdown" | "json"} format */
async function exportAs(conversation, format) {
  const { connector, chat } = conversation;
  const name = titleOf(conversation).replace(/[^\p{L}\p{N}]+/gu, " ").trim().slice(0, 60) || "conversation";
  save(`${name}.${format === "json" ? "json" : "md"}`, await get("api/conversations/export", { connector, chat, format }));
}

/** @param {{ conversation: Conversation }} props */
export function ConversationMenu({ conversation }) {
  return h(Menu, { label: `Options for ${titleOf(conversation)}`, items: [
    ["edit", "Rename", () => managing.set({ action: "rename", conversation })],
    ["download", "Export as Markdown", attempt(() => exportAs(conversation, "markdown"))],
    ["download", "Export as JSON", attempt(() => exportAs(conversation, "json"))],
    ["trash", "Delete", () => managing.set({ action: "delete", conversation })],
  ] });
}

/** @param {Conversation} conversation */
async function forget(conversation) {
  const { connector, chat } = conversation;
  const { damagedCopies } = await act("api/forget", { connector, chat });
  if (connector === "web") Unsent.of(chat).clear();
  const { name, path } = route.value;
  const isOpen = connector === "web" ? name === "chat" && (path[0] || "default") === chat : location.hash === linkTo(conversation);
  if (isOpen) {
    // Replacing the address leaves no way back to it, and no change of address that would dismiss the toast.
    history.replaceState(null, "", connector === "web" ? href("chat", blank.value.chat) : href("conversations"));
    readAddress();
  }
  confirm("The conversation is deleted.");
  if (damagedCopies.length) throw new Error(`It is deleted, but these damaged databases may still hold its text: ${damagedCopies.join(", ")}`);
}

/** @param {{ action: "rename" | "delete", conversation: Conversation }} props */
function Question({ action, conversation }) {
  const { connector, chat } = conversation;
  const [title, setTitle] = useState(conversation.title ?? "");
  const [state, setState] = useState({ isBusy: false, error: "" });
  async function answer() {
    if (state.isBusy) return;
    setState({ isBusy: true, error: "" });
    const work = action === "rename" ? act("api/conversations/rename", { connector, chat, title: title.toWellFormed() }) : forget(conversation);
    await work.then(close, (error) => setState({ isBusy: false, error: causeOf(error) }));
  }
  return h(Dialog, { title: action === "rename" ? "Rename the conversation" : "Delete this conversation?", onClose: close },
    h("form", { class: "stack", onSubmit: submitting(answer) },
      action === "rename"
        ? h("label", {}, "Title", h("input", { value: title, maxLength: 200, onFocus: (event) => event.currentTarget.select(), onInput: (event) => setTitle(event.currentTarget.value) }))
        : h("p", {}, h("strong", {}, titleOf(conversation)), " is deleted for good, with its files, its drafts and the means to undo its changes. Your workspace and her notes about you stay.",
          connector !== "web" && " If it is a stranger's, then their workspace, notes and jobs go with it."),
      state.error && h("p", { class: "bad", role: "alert" }, state.error),
      h("div", "row end",
        h("button", { type: "button", onClick: close }, "Cancel"),
        h("button", { class: action === "rename" ? "primary" : "danger", "aria-disabled": state.isBusy }, action === "rename" ? "Save" : "Delete"))));
}

export function ManageDialog() {
  const { action, conversation } = useStore(managing);
  return action && conversation && h(Question, { action, conversation });
}
