// What waits for the owner: the effect itself, who asked for it, and the answer.

import { post } from "../api.js";
import { moment, plural, who } from "../format.js";
import { keep, readKept } from "../kept.js";
import { live, refresh, useGet, useLive } from "../state.js";
import { Store, useStore } from "../store.js";
import { announce, attempt } from "../toasts.js";
import { CopyButton, emptyNote, h, icon, iconButton, singleClicksOnly, submitting, useEffect, useMemo, useRef } from "../ui.js";
import { useChatLink } from "./chat-link.js";
import { ChangedFiles, PlainText } from "./files.js";

/** @import { Approval, Place } from "../types.js" */
/** @import { ChatLink } from "./chat-link.js" */
/** What the owner has typed and unticked on a card. @typedef {Place & { title: string, reason: string, leftOut: string[] }} Review */

const KINDS = { changes: "Changes", request: "HTTP request", host: "New host", mcp: "MCP call" };
const ENDINGS = { pending: "", approved: "It was approved elsewhere.", denied: "It was denied elsewhere.", expired: "It expired, and nothing was applied.", cancelled: "It was withdrawn, and nothing was applied." };
/** Ends the draft that is applied ahead of a request. No line of a diff can equal it, since each has a sign. */
const AND_THEN = "\n@@ and then @@\n";
/** @type {string[]} */
const NONE = [];

/** By approval. They outlive a reload, so that a file which was left out cannot come back unnoticed. */
const reviews = new Store({ all: readKept("reviews", /** @type {Record<string, Review>} */ ({})) });

/** Those of approvals that have gone stay only if something was typed. @param {string} id @param {Review | undefined} review */
function setReview(id, review) {
  const matters = (/** @type {string} */ id, /** @type {Review} */ { reason }) => reason || live.value.approvals.some((approval) => approval.id === id);
  const others = Object.entries(reviews.value.all).filter(([other, review]) => other !== id && matters(other, review));
  reviews.set({ all: Object.fromEntries(review ? [...others, [id, review]] : others) });
  keep("reviews", reviews.value.all, {});
}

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

/** @param {{ approval: Approval, review: Review | undefined, chatLink?: ChatLink }} props */
function Card({ approval, review, chatLink }) {
  const { id, connector, chat, title, folder } = approval;
  const { reason = "", leftOut = NONE } = review ?? {};
  const change = (/** @type {Partial<Review>} */ changed) => setReview(id, { connector, chat, title, reason: reviews.value.all[id]?.reason ?? "", leftOut, ...changed });
  useEffect(() => announce(`Waiting for your approval: ${title}`), []);

  // The buttons stay enabled, since disabling one would drop the focus.
  const isAnswered = useRef(false);
  /** @param {object} body */
  async function answer(body) {
    if (isAnswered.current) return;
    isAnswered.current = true;
    try {
      const { failure } = await post(`api/approvals/${id}`, body);
      setReview(id, undefined);
      if (failure) throw new Error(`Nothing was applied. ${failure}`);
    } finally {
      await refresh();
      isAnswered.current = false;
    }
  }
  const isAllLeftOut = approval.kind === "changes" && leftOut.length > 0 && approval.files?.every(({ path }) => leftOut.includes(path));
  const approve = (/** @type {boolean} */ remember) => attempt(async () => {
    if (isAllLeftOut) throw new Error("Every file is left out, so there is nothing to apply. Tick one, or deny the draft.");
    await answer({ approve: true, remember, except: leftOut });
  });

  const effect = useMemo(() => {
    const { changes, outgoing } = partsOf(approval);
    const onPick = (/** @type {string} */ path, /** @type {boolean} */ isLeftOut) => change({ leftOut: isLeftOut ? [...leftOut, path] : leftOut.filter((other) => other !== path) });
    return [changes !== "" && h(ChangedFiles, { diff: changes, files: approval.files ?? [], leftOut, onPick }), destination(approval, outgoing), outgoing !== "" && h(PlainText, { text: outgoing })];
  }, [leftOut]);

  return h("article", { class: "approval", "aria-label": `Approval ${id}` },
    h("header", {}, icon("approvals"),
      h("div", "grow",
        h("h2", {}, title),
        h("p", "faint", h("code", {}, approval.tool), ` of the addon ${approval.addon}`,
          chatLink && [", in ", chatLink(approval)],
          approval.sender && `, for ${who(approval.sender)}`, `. Expires ${moment(approval.expiresAt)}.`)),
      h("span", "badge warn", KINDS[approval.kind])),
    effect,
    h("form", { class: "answer", onClickCapture: singleClicksOnly, onSubmit: submitting(() => answer({ approve: false, reason: reason.trim().toWellFormed() || undefined })) },
      h("input", { placeholder: "If not, tell her why", "aria-label": "Reason for denying", maxLength: 500, value: reason, onInput: (event) => change({ reason: event.currentTarget.value }) }),
      h("button", {}, "Deny"),
      folder !== null && h("button", { type: "button", title: `Also approve later changes in ${folder}, for the rest of this conversation`, onClick: approve(true) }, `Approve all in ${folder.split("/").at(-1)}/`),
      h("button", { type: "button", class: "primary", onClick: approve(false) }, leftOut.length ? `Approve without ${plural(leftOut.length, "file")}` : "Approve")));
}

/** An approval that went while the owner was typing on it. @param {{ id: string, review: Review }} props */
function Gone({ id, review }) {
  const ended = useGet(`api/approvals/${id}`).data;
  return h("article", { class: "card stack", "aria-label": `Approval ${id}` },
    h("div", "row", h("p", "grow", h("strong", {}, `This no longer waits: ${review.title}. `), ended && ENDINGS[ended.state], " She has not been told what you typed:"),
      h(CopyButton, { label: "Copy what you typed", text: review.reason }), iconButton("close", "Dismiss what you typed", () => setReview(id, undefined))),
    h("p", "listing", review.reason));
}

/** The pending approvals of one chat, or of all. @param {{ place?: Place, chatLink?: ChatLink }} props */
export function ApprovalList({ place, chatLink }) {
  const [{ approvals, revision }, { all }] = [useLive(), useStore(reviews)];
  const isHere = (/** @type {Place} */ { connector, chat }) => !place || (connector === place.connector && chat === place.chat);
  const gone = Object.entries(all).filter(([id, review]) => revision && review.reason && isHere(review) && !approvals.some((approval) => approval.id === id));
  return [
    gone.map(([id, review]) => h(Gone, { key: id, id, review })),
    approvals.filter(isHere).map((approval) => h(Card, { key: approval.id, approval, review: all[approval.id], chatLink })),
  ];
}

export function Approvals() {
  const isEmpty = !useLive().approvals.length;
  return h("div", "column wide page", h(ApprovalList, { chatLink: useChatLink() }),
    isEmpty && emptyNote("Nothing is waiting", "When a tool wants to change something, the exact change waits here for your answer."));
}
