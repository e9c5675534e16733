// The changes that were applied, each with its diff and its Undo.

import { moment, plural } from "../format.js";
import { act, useGet } from "../state.js";
import { attempt, confirm } from "../toasts.js";
import { definitions, emptyNote, h, icon, loaded, singleClicksOnly, useState } from "../ui.js";
import { useChatLink } from "./chat-link.js";
import { ChangedFiles } from "./files.js";

/** @import { AppliedChange } from "../types.js" */

const PAGE = 50;
const MAX_FILES_NAMED = 8;

/** @param {{ id: string }} props */
function Diff({ id }) {
  return loaded(useGet(`api/changes/${id}`), ({ diff }) => (diff === null ? h("p", "mounts faint", "Its diff was too long to keep.") : h(ChangedFiles, { diff })));
}

/** @param {{ change: AppliedChange, chatLink: import("./chat-link.js").ChatLink, startsOpen?: boolean }} props */
function Card({ change, chatLink, startsOpen = false }) {
  const { id, title, files, undone, undoable } = change;
  const [isOpen, setOpen] = useState(startsOpen);
  const undo = attempt(() => act("api/undo", { id }).then(() => confirm(`Undone: ${title}.`)));
  const more = files.length > MAX_FILES_NAMED ? [`and ${plural(files.length - MAX_FILES_NAMED, "other")}`] : [];
  const facts = {
    Files: !(isOpen && undoable) && [...files.slice(0, MAX_FILES_NAMED), ...more].join("\n"),
    "Stays after an undo": change.irreversible.join("\n"),
    "Why not": change.reason,
  };
  return h("article", { class: "applied", "aria-label": `Change ${id}` },
    h("header", { onClickCapture: singleClicksOnly }, icon("changes"),
      h("div", "grow", h("h2", {}, title),
        h("p", "faint", `${moment(change.appliedAt)}, in `, chatLink(change), " · ", h("code", {}, id)),
        definitions(facts)),
      undoable
        ? h("div", "wrap end", h("button", { class: "small", "aria-expanded": isOpen, onClick: () => setOpen(!isOpen) }, "Diff"), h("button", { class: "small", onClick: undo }, "Undo"))
        : h("span", "badge", undone ? "undone" : "not undoable")),
    isOpen && undoable && h(Diff, { id }));
}

/** @param {{ id: string }} props */
function One({ id }) {
  const chatLink = useChatLink();
  return [loaded(useGet(`api/changes/${encodeURIComponent(id)}`), (change) => h(Card, { change, chatLink, startsOpen: true })), h("a", { href: "#/changes" }, "All changes")];
}

function All() {
  const [count, setCount] = useState(PAGE);
  const chatLink = useChatLink();
  return loaded(useGet("api/changes", { limit: count + 1 }), (all) => [
    !all.length && emptyNote("No changes", "What she has changed lately appears here, and can be undone."),
    all.slice(0, count).map((change) => h(Card, { key: change.id, change, chatLink })),
    all.length > count && h("button", { onClick: () => setCount(count + PAGE) }, "Show earlier changes"),
  ]);
}

/** @type {import("../types.js").View} */
export function Changes({ path: [id] }) {
  return h("div", "column wide page", id ? h(One, { id }) : h(All));
}
