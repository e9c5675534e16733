// An approval: the effect itself, who asked for it, and the answer.

import { announce, attempt, h, icon, scroller } from "./dom.js";
import { linkTo, moment, plural, who } from "./format.js";
import { act, state, watch } from "./state.js";

/** @import { Approval } from "./types.js" */
/** @typedef {{ kind: string, text: string, sign?: string, number?: number }} Line */

const LINES_AT_ONCE = 2000;
const KINDS = { changes: "Changes", request: "HTTP request", host: "New host", mcp: "MCP call" };

/** Content always has a sign or a space before it, so only the host can write a heading. @param {string[]} texts */
function parseDiff(texts) {
  /** @type {Line[]} */
  const lines = [];
  /** @type {{ old: number, new: number } | undefined} */
  let hunk;
  for (let index = 0; index < texts.length; index += 1) {
    const text = texts[index];
    const [sign, rest] = [text.slice(0, 1), text.slice(1)];
    const start = /^@@ -(\d+)\S* \+(\d+)/.exec(text);
    if (!hunk && text.startsWith("--- ") && texts[index + 1]?.startsWith("+++ ") && texts[index + 2]?.startsWith("@@ ")) {
      index += 1; // The heading has named the file already.
    } else if (start) {
      if (hunk || Number(start[2]) > 1) lines.push({ kind: "gap", text });
      hunk = { old: Number(start[1]), new: Number(start[2]) };
    } else if (sign === "+") {
      lines.push({ kind: "added", sign, text: rest, number: hunk && hunk.new++ });
    } else if (sign === "-") {
      lines.push({ kind: "removed", sign: "−", text: rest, number: hunk && hunk.old++ });
    } else if (sign === " " || sign === "") {
      if (hunk) hunk.old += 1;
      lines.push({ kind: "kept", text: rest, number: hunk && hunk.new++ });
    } else if (sign === "\\") {
      lines.push({ kind: "gap", text: rest.trim() });
    } else {
      hunk = undefined;
      lines.push({ kind: "heading", text });
    }
  }
  return lines;
}

/** @param {Line} line */
function row({ kind, text, sign, number }) {
  if (kind === "heading" || kind === "plain") return h("div", `line ${kind}`, text);
  const place = h("span", { class: "number", "aria-hidden": "true" }, number ? `${number}` : "");
  return h("div", `line ${kind}`, place, h("span", "sign", sign), h("span", "text", text));
}

/** @param {Approval} approval */
function card(approval) {
  const texts = approval.preview.replace(/\n$/, "").split("\n");
  const lines = approval.kind === "changes" ? parseDiff(texts) : texts.map((text) => ({ kind: "plain", text }));
  const count = (/** @type {string} */ kind) => lines.filter((line) => line.kind === kind).length;
  const effect = scroller("diff", "The exact effect");
  const more = h("button", { class: "more", onclick: showMore });
  function showMore() {
    const shown = effect.childElementCount;
    effect.append(...lines.slice(shown, shown + LINES_AT_ONCE).map(row));
    more.textContent = `Show more: ${plural(lines.length - effect.childElementCount, "line")} not shown yet`;
    more.hidden = effect.childElementCount === lines.length;
  }
  showMore();

  const reason = h("input", { placeholder: "If not, tell her why", "aria-label": "Reason for denying", maxlength: 500 });
  const answer = attempt(async (/** @type {object} */ body) => {
    controls.disabled = true;
    await act(`api/approvals/${approval.id}`, body).finally(() => (controls.disabled = false));
    document.querySelector("main")?.focus();
  });
  /** The second click of a double click would land on the next card. @param {boolean} remember */
  const approve = (remember) => (/** @type {MouseEvent} */ click) => click.detail > 1 || answer({ approve: true, remember });
  const controls = h("fieldset", "answer", reason, h("button", {}, "Deny"),
    approval.folder !== null && h("button", { type: "button", onclick: approve(true) }, `Approve all in ${approval.folder}`),
    h("button", { type: "button", class: "primary", onclick: approve(false) }, "Approve"));
  const deny = (/** @type {Event} */ event) => {
    event.preventDefault();
    answer({ approve: false, reason: reason.value.trim() || undefined });
  };

  const [added, removed] = [count("added"), count("removed")];
  return h("article", { class: "approval", "aria-label": `Approval ${approval.id}` },
    h("header", {}, icon("approvals"),
      h("div", "grow",
        h("h2", {}, approval.title),
        h("p", "faint", h("code", {}, approval.tool), ` of the addon ${approval.addon}, in `,
          h("a", { href: linkTo(approval) }, `${approval.connector}/${approval.chat}`),
          approval.sender && `, for ${who(approval.sender)}`, `. Expires ${moment(approval.expiresAt)}.`)),
      added + removed > 0
        ? h("span", "tally", h("span", "good", `+${added}`), " ", h("span", "bad", `−${removed}`))
        : h("span", "badge", KINDS[approval.kind] ?? approval.kind)),
    effect, more, h("form", { onsubmit: deny }, controls));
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
