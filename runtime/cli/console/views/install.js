// Installing or updating an addon. The daemon runs `alice addon`, and this shows what that says and asks.

import { follow, post, request, withQuery } from "../api.js";
import { useKept } from "../kept.js";
import { useTitle } from "../route.js";
import { refresh, useGet } from "../state.js";
import { attempt } from "../toasts.js";
import { h, singleClicksOnly, useEffect, useLayoutEffect, useRef, useState } from "../ui.js";
import { button, Field, formFoot, useKilled, useSubmit, VERBATIM, withCode } from "./forms.js";

/** @import { InstallReport, Line, Question } from "../types.js" */

const EMPTY = { source: "", name: "", sha256: "", replaces: "" };

/** A line that is indented twice belongs to a diff, and is shown exactly. @param {Line[]} lines */
function shown(lines) {
  return lines.map((spans) => {
    const depth = Math.min(2, Math.floor((spans[0]?.text.match(/^ */)?.[0].length ?? 0) / 2));
    const texts = spans.map(({ text }, at) => (at ? text : text.slice(depth * 2)));
    return h("p", `depth-${depth}`, spans.map(({ tone }, at) => h("span", `tone-${tone}`, depth < 2 ? withCode(texts[at]) : texts[at])));
  });
}

/** @param {{ id: string, question: Question }} props */
function Asked({ id, question: { number, kind, lines } }) {
  const [typed, setTyped] = useState("");
  const { outcome, submit } = useSubmit();
  const ref = useRef(/** @type {HTMLFormElement | null} */ (null));
  // The focus goes to the question and not to Yes, so that a key that is still down agrees to nothing.
  useLayoutEffect(() => (ref.current?.querySelector("input") ?? ref.current)?.focus(), []);
  const answer = (/** @type {string} */ answer) => submit(async () => void (await post("api/install/answer", { id, question: number, answer })), "");
  return h("form", { ref, tabIndex: -1, class: "card stack question", "aria-label": "Question", onSubmit: answer(kind === "yesNo" ? "yes" : typed), onClickCapture: singleClicksOnly },
    h("div", "said", shown(lines)),
    kind !== "yesNo" && h(Field, { label: "Your answer", value: typed, onValue: setTyped, input: { ...VERBATIM, type: kind === "secret" ? "password" : "text" } }),
    formFoot(outcome, kind === "yesNo" && h("button", { type: "button", onClick: answer("no") }, "No"), h("button", "primary", kind === "yesNo" ? "Yes" : "Continue")));
}

/** @param {{ install: InstallReport, onDone: () => void }} props */
function Progress({ install: { id, steps, stage }, onDone }) {
  const close = (/** @type {() => unknown} */ then) => attempt(() => post("api/install/close", { id }).then(then));
  const end = useRef(/** @type {HTMLDivElement | null} */ (null));
  const hasEnded = stage.type === "done" || stage.type === "failed";
  useLayoutEffect(() => void (hasEnded && end.current?.focus()), [hasEnded]);
  return [
    steps.length > 0 && h("section", { class: "card said", "aria-label": "What it is" }, steps.map((step) => step.type === "said" ? shown(step.lines)
      : h("div", "answered row", h("div", "grow", shown(step.lines.slice(-1))), h("span", `badge ${step.answer === "yes" ? "good" : ""}`, step.answer === "" ? "left out" : (step.answer ?? "given"))))),
    stage.type === "asking" && h(Asked, { key: stage.number, id, question: stage }),
    h("div", { ref: end, tabIndex: -1, class: "ending", onClickCapture: singleClicksOnly }, formFoot(
      stage.type === "failed" ? { kind: "bad", text: `It was not finished: ${stage.cause}` } : stage.type === "done" ? { kind: "good", text: "Finished." }
      : { kind: "busy", text: stage.type === "working" ? "Working…" : "" },
      stage.type === "done" ? button("Back to the addons", close(onDone), { class: "primary" }) : button(hasEnded ? "Start again" : "Cancel", close(refresh)))),
  ];
}

/** `update` names the addon to replace. @param {{ update?: string }} props */
export function Install({ update }) {
  const [install, setInstall] = useState(/** @type {InstallReport | null | undefined} */ (undefined));
  const [draft, setDraft] = useKept(`install/${update ?? ""}`, EMPTY);
  const [file, setFile] = useState(/** @type {File | undefined} */ (undefined));
  const [wasLost, setLost] = useState(false);
  const picker = useRef(/** @type {HTMLInputElement | null} */ (null));
  const target = update ?? (draft.replaces.trim() || undefined);
  const latest = useRef(install);
  const { outcome, submit } = useSubmit();
  const [origin, isKilled] = [useGet("api/addons").data?.find(({ name }) => name === update)?.origin, useKilled()];
  // One that has ended and is about another addon gives way to this form.
  const isShown = install && ((install.update ?? undefined) === target || ["working", "asking"].includes(install.stage.type));
  const subject = isShown ? install.update : update;
  useTitle(subject ? `Update ${subject}` : "Install an addon");

  useEffect(() => {
    const left = new AbortController();
    let isFirst = true;
    follow("api/install/stream", () => ((isFirst = true), {}), (next) => {
      setLost(isFirst && !next && ["working", "asking"].includes(latest.current?.stage.type ?? ""));
      isFirst = false;
      setInstall((latest.current = next));
    }, left.signal);
    return () => left.abort();
  }, []);

  const onSubmit = submit(async () => {
    const [source, name, sha256] = [draft.source, draft.name, draft.sha256].map((text) => text.trim() || undefined);
    if (file) await request(withQuery("api/install/file", { source: file.name, update: target, name, sha256 }), { method: "POST", body: file });
    else await post("api/install", { source, update: target, name, sha256 });
  }, "Sending…");
  /** An address takes the place of the file. @param {string} source */
  function typeSource(source) {
    if (picker.current) picker.current.value = "";
    setFile(undefined);
    setDraft({ ...draft, source });
  }
  function onDone() {
    setDraft(EMPTY);
    location.hash = "#/addons";
    return refresh();
  }
  /** @param {keyof typeof EMPTY} key */
  const bound = (key) => ({ value: draft[key], onValue: (/** @type {string} */ text) => setDraft({ ...draft, [key]: text }) });

  // The form is hidden rather than removed, so that it still has its file after a refusal.
  return h("div", "column page",
    h("form", { class: "card stack", hidden: Boolean(isShown), onSubmit },
      h("h2", {}, update ? "Where is the new version?" : "Where is it?"),
      wasLost && h("p", { role: "alert", class: "callout" }, "The install was broken off, by a restart or from another tab. The list of addons shows what she has."),
      h("label", {}, "A file", h("input", { ref: picker, type: "file", onChange: (event) => setFile(event.currentTarget.files?.[0]) })),
      h(Field, {
        label: "Or its address", value: file ? "" : draft.source, onValue: typeSource, input: { ...VERBATIM, required: !file && !target, placeholder: origin ?? "" },
        hint: `An https:// or oci:// address, an MCP server's URL, or the path on her machine of a component, a skill or a plugin.${origin ? " Leave it empty to look where it came from." : ""}`,
      }),
      h("details", "folded", h("summary", {}, "More options"), h("div", "stack",
        !update && h(Field, { label: "Name", hint: "To install it under another name than its own.", ...bound("name"), input: VERBATIM }),
        !update && h(Field, { label: "Replaces", hint: "The name of the installed addon, skill or plugin of which this is a new version.", ...bound("replaces"), input: VERBATIM }),
        h(Field, { label: "SHA-256", hint: "To refuse any component but the one with this digest.", ...bound("sha256"), input: VERBATIM }))),
      h("p", "faint", "You will see what it asks for, and nothing is installed until you agree."),
      formFoot(outcome, h("a", { class: "button", href: "#/addons" }, "Back"), h("button", { class: "primary", disabled: isKilled }, "Look at it"))),
    isShown && h(Progress, { key: install.id, install, onDone }));
}
