// The model that she thinks with: its download, and the choice of another.

import { bytes } from "../format.js";
import { useKept } from "../kept.js";
import { act, useGet, useLive } from "../state.js";
import { causeOf } from "../toasts.js";
import { h, loaded, useEffect, useRef, useState } from "../ui.js";
import { button, Field, formFoot, isConflict, useKilled, VERBATIM } from "./forms.js";

/** @import { ModelSettings, Status } from "../types.js" */
/** @typedef {{ kind: keyof typeof KINDS, name: string, address: string, input: string, output: string, version: string }} Draft */

const KINDS = {
  starter: { title: "Starter model", provider: "embedded", note: "Small and slow, but it runs here and needs no account." },
  anthropic: { title: "Anthropic", provider: "anthropic", note: "Claude, with your key." },
  openai: { title: "OpenAI", provider: "openai", note: "GPT, with your key." },
  other: { title: "Another server", provider: "openai", note: "Ollama, llama.cpp, OpenRouter, or any OpenAI-compatible one." },
};

/** What the model is waiting for, if anything. @param {Status["modelStatus"] | undefined} status */
export function progress(status) {
  const { state, bytes: size = 0, done = 0, total = 1, cause } = status ?? {};
  const label = "The model's download";
  switch (state) {
    case "not-downloaded":
      return `Your first message downloads it (${bytes(size)}).`;
    case "downloading":
      return h("span", "row", h("progress", { value: done, max: total, "aria-label": label }), `${bytes(done)} of ${bytes(total)}`);
    case "preparing":
      return h("span", "row", h("progress", { "aria-label": label }), "Preparing it, which happens once");
    case "failed":
      return h("span", "bad", cause);
  }
}

/** @param {ModelSettings} present @returns {Draft} */
function draftOf({ provider, name, baseUrl, version }) {
  const kind = provider === "anthropic" ? "anthropic" : provider !== "openai" ? "starter" : baseUrl ? "other" : "openai";
  return { kind, name: name ?? "", address: baseUrl ?? "", input: "", output: "", version };
}

/** @param {{ present: ModelSettings }} props */
function Chooser({ present }) {
  const [kept, keep] = useKept("model", /** @type {Draft | null} */ (null));
  const [key, setKey] = useState("");
  const [outcome, setOutcome] = useState(/** @type {import("./forms.js").Outcome | undefined} */ (undefined));
  const sent = useRef(new AbortController());
  const [inUse, isKilled] = [draftOf(present), useKilled()];
  const draft = kept ?? inUse;
  const isStarter = draft.kind === "starter";
  const hasAddress = draft.kind === "other" || (draft.kind === "anthropic" && inUse.kind === "anthropic" && inUse.address !== "");
  const choice = { provider: KINDS[draft.kind].provider, name: draft.name.trim() || undefined, baseUrl: draft.address.trim() || undefined };
  const price = draft.input && draft.output ? { input: Number(draft.input), output: Number(draft.output) } : undefined;
  const preview = useGet("api/model/preview", { ...choice, newKey: key.trim() !== "", newPrice: Boolean(price) }).data;

  // Hanging up cancels the test on the server.
  function cancel() {
    sent.current.abort();
    setOutcome(undefined);
  }
  useEffect(() => () => sent.current.abort(), []);

  /** @param {Partial<Draft>} change */
  function edit(change) {
    cancel();
    keep({ ...draft, ...change });
  }

  /** A key that was typed for one provider is not carried to the next. @param {Draft["kind"]} kind */
  function choose(kind) {
    setKey("");
    edit(kind === inUse.kind ? inUse : { kind, name: "", address: "", input: "", output: "" });
  }

  /** @param {Event} event */
  async function onSubmit(event) {
    event.preventDefault();
    if (outcome?.kind === "busy") return;
    const { signal } = (sent.current = new AbortController());
    setOutcome({ kind: "busy", text: isStarter ? "Saving…" : "Testing it…" });
    try {
      // Once the owner has been told of another's edit, the next try may replace it.
      const version = draft.version || present.version;
      const { reply, notes } = await act("api/model", { ...choice, apiKey: key.trim() || undefined, price, version, test: !isStarter }, signal);
      if (signal.aborted) return;
      keep(null);
      setKey("");
      setOutcome({ kind: "good", text: [reply && `It answered “${reply}”.`, "She uses it from now on.", ...notes].filter(Boolean).join(" ") });
    } catch (error) {
      if (signal.aborted) return;
      if (isConflict(error)) keep({ ...draft, version: "" });
      setOutcome({ kind: "bad", text: Object(error).status ? `Nothing was changed: ${causeOf(error)}` : causeOf(error) });
    }
  }

  const amount = /** @type {const} */ ({ type: "number", min: 0, step: "any", required: Boolean(draft.input || draft.output) });
  const options = /** @type {Draft["kind"][]} */ (Object.keys(KINDS)).map((kind) => h("label", "choice",
    h("input", { type: "radio", name: "provider", checked: kind === draft.kind, onChange: () => choose(kind) }),
    h("span", {}, h("strong", {}, KINDS[kind].title), h("span", "faint", KINDS[kind].note))));
  return h("form", { class: "card stack", onSubmit },
    h("h2", {}, "Choose a model"),
    h("div", { class: "choices", role: "radiogroup", "aria-label": "Provider" }, options),
    !isStarter && h("div", "stack",
      hasAddress && h(Field, { label: "Address", value: draft.address, onValue: (address) => edit({ address }), input: { ...VERBATIM, type: "url", required: true, placeholder: "http://127.0.0.1:11434/v1" } }),
      h(Field, { label: "Model name", value: draft.name, onValue: (name) => edit({ name }), input: { ...VERBATIM, required: true } }),
      h(Field, {
        label: "Key", hint: "It is stored in the home's secrets folder, goes only to this server, and is never shown again.", value: key,
        onValue: (typed) => (setKey(typed), edit({})),
        input: { ...VERBATIM, type: "password", placeholder: preview?.hasKey ? "Leave empty to keep the present key" : hasAddress ? "If it needs one" : "" },
      }),
      h("details", "folded", h("summary", {}, "Its price, for the budget"), h("div", "fields",
        h(Field, { label: "A million tokens in", value: draft.input, onValue: (input) => edit({ input }), input: amount }),
        h(Field, { label: "A million tokens out", value: draft.output, onValue: (output) => edit({ output }), input: amount })))),
    h("div", { "aria-live": "polite", class: "announced" }, kept && preview?.notes.length ? h("ul", { class: "callout", "aria-label": "What else changes" }, preview.notes.map((note) => h("li", {}, note))) : null),
    formFoot(outcome,
      outcome?.kind === "busy" && !isStarter && button("Cancel the test", cancel),
      h("button", { class: "primary", disabled: isKilled }, isStarter ? "Use it" : "Test and use it")));
}

export function ModelChoice() {
  const { model, modelStatus } = useLive().status ?? {};
  const settings = useGet("api/model");
  const { baseUrl, price } = settings.data ?? {};
  const about = [model?.provider, baseUrl, price && `${price.input} in and ${price.output} out for a million tokens`].filter(Boolean).join(" · ");
  return [
    h("section", "card", h("p", "label", "In use"), h("h2", {}, model?.name ?? "No model"), h("p", "faint", progress(modelStatus) ?? about)),
    loaded(settings, (present) => present.overriddenBy
      ? h("p", "card", h("code", {}, present.overriddenBy), " is set, and overrides alice.toml. Start her without it to choose a model here.")
      : h(Chooser, { present })),
  ];
}

/** @type {import("../types.js").View} */
export const Model = () => h("div", "column page", h(ModelChoice));
