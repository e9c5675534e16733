// An approval: the effect itself, who asked for it, and the answer.

import { changedFiles, plainText, tally } from "./diff.js";
import { announce, attempt, h, icon, singleClicksOnly } from "./dom.js";
import { linkTo, moment, plural, who } from "./format.js";
import { act, state, watch } from "./state.js";

/** @import { Approval } from "./types.js" */

const KINDS = { changes: "Changes", request: "HTTP request", host: "New host", mcp: "MCP call" };

/** Ends the draft that is applied ahead of a request. No line of a diff can equal it, since each has a sign. */
const AND_THEN = "\n@@ and then @@\n";

/** An approval's changes, and what it would send out. Either may be empty. @param {Approval} approval */
function partsOf({ kind, draft, preview }) {
  if (kind === "changes") return { changes: preview, outgoing: "" };
  const end = draft ? preview.indexOf(AND_THEN) : -1;
  return end < 0 ? { changes: "", outgoing: preview } : { changes: preview.slice(0, end), outgoing: preview.slice(end + AND_THEN.length) };
}

/** Says where a request goes, which a long address can hide. @param {Approval} approval @param {string} outgoing */
function destination({ kind, addon }, outgoing) {
  const url = /^[A-Z]+ (http\S+)/.exec(outgoing)?.[1] ?? "";
  const place = kind === "mcp" ? `the MCP server of ${addon}` : kind === "request" && URL.canParse(url) && new URL(url).host;
  return place && h("p", "leaving", "This would leave for ", h("strong", {}, place), ", and cannot be taken back:");
}

/** @param {Approval} approval */
function card(approval) {
  const [files, { changes, outgoing }] = [approval.files ?? [], partsOf(approval)];
  /** @type {Set<string>} */
  const leftOut = new Set();
  /** @param {string} path @param {boolean} isLeftOut */
  function pick(path, isLeftOut) {
    leftOut[isLeftOut ? "add" : "delete"](path);
    approveButton.textContent = leftOut.size ? `Approve without ${plural(leftOut.size, "file")}` : "Approve";
  }
  const effect = [...(changes ? changedFiles(changes, files, pick) : []), destination(approval, outgoing), outgoing && plainText(outgoing)];

  const reason = h("input", { placeholder: "If not, tell her why", "aria-label": "Reason for denying", maxlength: 500 });
  const answer = attempt(async (/** @type {object} */ body) => {
    controls.disabled = true;
    /** @type {Approval} */
    const { failure } = await act(`api/approvals/${approval.id}`, body).finally(() => (controls.disabled = false));
    document.querySelector("main")?.focus();
    if (failure) throw new Error(`Nothing was applied. ${failure}`);
  });
  /** @param {boolean} remember */
  const approve = (remember) => () => answer({ approve: true, remember, except: [...leftOut] });
  const approveButton = h("button", { type: "button", class: "primary", onclick: approve(false) }, "Approve");
  const controls = h("fieldset", "answer", reason, h("button", {}, "Deny"),
    approval.folder !== null && h("button", { type: "button", onclick: approve(true) }, `Approve all in ${approval.folder}`),
    approveButton);
  const deny = (/** @type {Event} */ event) => {
    event.preventDefault();
    answer({ approve: false, reason: reason.value.trim() || undefined });
  };

  const total = (/** @type {"added" | "removed"} */ side) => files.reduce((sum, file) => sum + file[side], 0);
  return singleClicksOnly(h("article", { class: "approval", "aria-label": `Approval ${approval.id}` },
    h("header", {}, icon("approvals"),
      h("div", "grow",
        h("h2", {}, approval.title),
        h("p", "faint", h("code", {}, approval.tool), ` of the addon ${approval.addon}, in `,
          h("a", { href: linkTo(approval) }, `${approval.connector}/${approval.chat}`),
          approval.sender && `, for ${who(approval.sender)}`, `. Expires ${moment(approval.expiresAt)}.`)),
      approval.kind === "changes" && files.length > 0
        ? tally({ added: total("added"), removed: total("removed") })
        : h("span", "badge", KINDS[approval.kind] ?? approval.kind)),
    ...effect, h("form", { onsubmit: deny }, controls)));
}

/**
 * The pending approvals that `isWanted` picks. A card stays as it is while it waits, with whatever was typed in it.
 * @param {(approval: Approval) => boolean} isWanted @param {AbortSignal} signal
 */
export function approvalList(isWanted, signal) {
  const list = h("div", "approvals");
  /** @type {Map<string, HTMLElement>} */
  const cards = new Map();
  watch(() => {
    const wanted = state.approvals.filter(isWanted);
    for (const [id, element] of cards) {
      if (wanted.some((approval) => approval.id === id)) continue;
      element.remove();
      cards.delete(id);
    }
    for (const approval of wanted.filter(({ id }) => !cards.has(id))) {
      cards.set(approval.id, list.appendChild(card(approval)));
      announce(`Waiting for your approval: ${approval.title}`);
    }
  }, signal);
  return list;
}
