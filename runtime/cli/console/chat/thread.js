// A conversation: its entries, the reply being written, what waits for an answer, and the box to write in.

import { post } from "../api.js";
import { plural, titleOf } from "../format.js";
import { ApprovalList } from "../review/approvals.js";
import { useTitle } from "../route.js";
import { isKilled, useLive } from "../state.js";
import { useStore } from "../store.js";
import { attempt } from "../toasts.js";
import { emptyNote, h, iconButton, useLayoutEffect, useMemo } from "../ui.js";
import { Composer } from "./composer.js";
import { Conversation } from "./conversation.js";
import { TimelineEntry } from "./entry.js";
import { StreamingProse } from "./markdown.js";
import { useScrolling } from "./scrolling.js";
import { newId, sendMessage } from "./unsent.js";
import { ModelLine, Welcome } from "./welcome.js";

/** @import { Entry, Place } from "../types.js" */

const MAX_STEPS_SHOWN = 6;

/** The steps of the running calls, such as delegated tasks, and a line on what else she is doing. @param {{ lines: string[], running: string[] }} props */
function Progress({ lines, running }) {
  const isStep = (/** @type {string} */ line) => running.some((tool) => line.startsWith(tool));
  const steps = lines.filter(isStep);
  const latest = lines.at(-1);
  return [
    steps.length > 0 && h("ol", { class: "steps", "aria-label": "Steps" },
      steps.length > MAX_STEPS_SHOWN && h("li", {}, plural(steps.length - MAX_STEPS_SHOWN, "earlier step")),
      steps.slice(-MAX_STEPS_SHOWN).map((step) => h("li", { class: "name", title: step }, step))),
    h("p", { class: "progress", role: "status" }, latest && !isStep(latest) ? latest : running.length ? "Working" : "Thinking"),
  ];
}

/** Only the web's chats can be written in. Give it a key, since it stays with the place that it was first drawn for. @param {Place} place */
export function Thread({ connector, chat }) {
  useLive();
  const conversation = useMemo(() => new Conversation({ connector, chat }), []);
  useLayoutEffect(() => conversation.open(), []);
  const { timeline, error, writing, restartedAfter, progress } = useStore(conversation);
  const { entries = [], working = [], title = null } = timeline ?? {};
  const { place } = conversation;
  const isOwn = connector === "web";
  useTitle(titleOf({ ...place, title }));
  const scrolling = useScrolling(entries, timeline?.before ? () => conversation.loadEarlier() : undefined);
  const { start, end, hasLater } = scrolling;

  const canAct = isOwn && !working.length && !isKilled();
  const actions = useMemo(() => {
    const underWay = new Set();
    /** A second press, while the first is on its way, does nothing. @param {string} key @param {() => Promise<unknown>} action */
    async function once(key, action) {
      if (underWay.has(key)) return;
      underWay.add(key);
      await action().then(scrolling.toEnd).then(() => conversation.reload()).finally(() => underWay.delete(key));
    }
    /** @type {import("./entry.js").Actions} */
    const actions = {
      resend: (turn, edit) => once(turn, () => post("api/conversations/resend", { chat, turn, id: newId(), ...edit })),
      say: (text) => once(text, () => sendMessage(chat, text)),
    };
    return actions;
  }, []);

  const drawn = useMemo(() => {
    const latest = entries.findLast((entry) => entry.kind === "message");
    // A chat has one draft at a time, and a shelved one is gone once a later entry tells of it.
    const lastOfDraft = new Map(entries.flatMap((entry) => (entry.kind === "draft" ? [[entry.draft, entry]] : [])));
    const canTakeUp = (/** @type {Entry} */ entry) => entry.kind === "draft" && !timeline?.isWaiting && lastOfDraft.get(entry.draft) === entry;
    const draw = (/** @type {Entry} */ entry) => h("div", { key: entry.id, class: `item of-${entry.kind}` },
      h(TimelineEntry, { place, entry, actions: canAct ? actions : undefined, isLatest: !!latest && !latest.isCommand && entry.turn === latest.turn, canTakeUp: canTakeUp(entry) }),
      entry.id === restartedAfter && h("p", "divider", "She was restarted after this"));
    const shown = entries.slice(start, end);
    const isQueued = (/** @type {Entry} */ entry) => entry.kind === "message" && entry.isQueued && entry.turn !== working[0];
    return { recorded: shown.filter((entry) => !isQueued(entry)).map(draw), queued: shown.filter(isQueued).map(draw) };
  }, [timeline, start, end, canAct, restartedAfter]);

  const isWriting = writing && !entries.some((entry) => entry.id === writing.id || (entry.kind === "unfinished" && entry.turn === writing.turn));
  const running = entries.slice(start).flatMap((entry) => (entry.kind === "call" && entry.status === "running" ? entry.tool : []));
  const isEmpty = timeline && !entries.length && !working.length;
  const onClick = (/** @type {MouseEvent} */ { target }) => target instanceof Element && target.closest("summary") && !working.length && scrolling.stay();
  return h("div", isEmpty && isOwn ? "chat blank" : "chat",
    h("section", { class: "thread", tabIndex: 0, "aria-label": "Conversation", ref: scrolling.ref, onScroll: scrolling.onScroll, onClick },
      h("div", "column",
        error && emptyNote("This conversation cannot be read", error),
        isEmpty && (isOwn ? h(Welcome, { say: actions.say }) : emptyNote("No messages", "Nothing has been said here.")),
        scrolling.hasEarlier && h("button", { class: "small more-entries", onClick: attempt(scrolling.showEarlier) }, "Show earlier messages"),
        drawn.recorded,
        hasLater && h("button", { class: "small more-entries", onClick: scrolling.showLater }, "Show later messages"),
        !hasLater && [
          isWriting && h("div", { class: "message assistant", key: writing.id }, h(StreamingProse, { text: writing.text })),
          h(ApprovalList, { key: "approvals", place }),
          working.length > 0 && !isWriting && h(Progress, { lines: progress, running }),
          drawn.queued,
        ])),
    h("div", "column dock",
      scrolling.isAway && iconButton("down", "Go to the latest message", scrolling.toEnd, "to-end"),
      isOwn
        ? [h(Composer, { chat, canStop: working.length > 0 || !!timeline?.isWaiting, onSent: scrolling.toEnd }), h(ModelLine)]
        : h("p", "model-line faint", `You are reading along in ${connector}/${chat}.`, h("a", { href: "#/conversations" }, "All conversations"))));
}

/** @type {import("../types.js").View} */
export function Chat({ path: [chat] }) {
  return h(Thread, { key: chat || "default", connector: "web", chat: chat || "default" });
}
