// The changes that were applied, each of which can be undone.

import { attempt, definitions, emptyNote, h, singleClicksOnly } from "../dom.js";
import { linkTo, moment } from "../format.js";
import { act } from "../state.js";

/** @import { AppliedChange } from "../types.js" */

const MAX_FILES_LISTED = 20;

/** @param {AppliedChange} change */
function card(change) {
  const { id, title, files, undone } = change;
  const undo = attempt(() => act("api/undo", { id }));
  const more = files.length > MAX_FILES_LISTED ? [`and ${files.length - MAX_FILES_LISTED} more`] : [];
  return singleClicksOnly(h("article", { class: "card stack", "aria-label": `Change ${id}` },
    h("div", "row",
      h("div", "grow", h("h2", {}, title),
        h("p", "faint", `${moment(change.appliedAt)}, in `, h("a", { href: linkTo(change) }, `${change.connector}/${change.chat}`))),
      change.undoable ? h("button", { "data-key": id, onclick: undo }, "Undo") : h("span", "badge", undone ? "undone" : "not undoable")),
    definitions({
      Files: [...files.slice(0, MAX_FILES_LISTED), ...more].join("\n"),
      "Stays after an undo": change.irreversible.join("\n"),
      "Why not": change.reason,
      Id: id,
    })));
}

/** @param {AppliedChange[]} all */
export function changes(all) {
  return all.length ? all.map(card) : [emptyNote("No changes", "What she has changed lately appears here, and can be undone.")];
}
