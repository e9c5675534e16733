// The model that she thinks with: its download, and the choice of another.

import { get, post } from "../api.js";
import { attempt, causeOf, fill, h, redraw } from "../dom.js";
import { bytes } from "../format.js";
import { act, state, watch } from "../state.js";

const CHOICES = [
  { title: "Starter model", provider: "embedded", note: "Small and slow, but it runs here and needs no account." },
  { title: "Anthropic", provider: "anthropic", note: "Claude, with your key." },
  { title: "OpenAI", provider: "openai", note: "GPT, with your key." },
  { title: "Another server", provider: "openai", note: "Ollama, llama.cpp, OpenRouter, or any OpenAI-compatible one.", hasAddress: true },
];

/** What the model is waiting for, if anything. */
export function modelProgress() {
  const { state: stage, bytes: size = 0, done = 0, total = 1, cause } = state.status?.modelStatus ?? {};
  const label = "The model's download";
  switch (stage) {
    case "not-downloaded":
      return h("span", {}, `Your first message downloads it (${bytes(size)}).`);
    case "downloading":
      return h("span", "row", h("progress", { value: done, max: total, "aria-label": label }), `${bytes(done)} of ${bytes(total)}`);
    case "preparing":
      return h("span", "row", h("progress", { "aria-label": label }), "Preparing it, which happens once");
    case "failed":
      return h("span", "bad", cause);
  }
}

/** @param {{ provider: string, name: string | null, baseUrl: string | null, hasKey: boolean, overriddenBy: string | null }} present */
function chooser(present) {
  const plain = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  const address = h("input", { ...plain, type: "url", required: true, placeholder: "http://127.0.0.1:11434/v1" });
  const name = h("input", { ...plain, required: true });
  const key = h("input", { ...plain, type: "password" });
  const addressField = h("label", {}, "Address", address);
  const fields = h("fieldset", "stack", addressField, h("label", {}, "Model name", name), h("label", {}, "Key", key),
    h("p", "faint", "The key is stored in the home's secrets folder, and never shown again. Changing the server deletes the stored key."));
  const outcome = h("p", { role: "status", class: "grow" });
  const submit = h("button", "primary");
  const first = CHOICES.find(({ provider, hasAddress }) => provider === present.provider && (provider !== "openai" || !hasAddress === !present.baseUrl));
  let chosen = first ?? CHOICES[0];

  /** @param {typeof chosen} choice */
  function choose(choice) {
    chosen = choice;
    const isPresent = choice === first;
    fields.hidden = fields.disabled = choice.provider === "embedded";
    addressField.hidden = address.disabled = !choice.hasAddress && !(isPresent && present.baseUrl);
    [address.value, name.value, key.value] = [(isPresent && present.baseUrl) || "", (isPresent && present.name) || "", ""];
    key.placeholder = isPresent && present.hasKey ? "Leave empty to keep the present key" : choice.hasAddress ? "If it needs one" : "";
    submit.textContent = fields.hidden ? "Use it" : "Test and use it";
    fill(outcome);
  }

  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    const [baseUrl, model, apiKey] = [address, name, key].map((input) => (!input.matches(":disabled") && input.value.trim()) || undefined);
    const choice = { provider: chosen.provider, name: model, baseUrl, apiKey };
    submit.disabled = true;
    fill(outcome, "Testing it…");
    try {
      const said = fields.hidden ? "" : `It answered “${(await post("api/model/test", choice)).reply}”. `;
      await act("api/model", choice);
      key.value = "";
      fill(outcome, h("span", "good", `${said}She uses it from now on.`));
    } catch (error) {
      fill(outcome, h("span", "bad", `Nothing was changed: ${causeOf(error)}`));
    }
    submit.disabled = false;
  }

  const options = CHOICES.map((choice) => h("label", "choice",
    h("input", { type: "radio", name: "provider", checked: choice === chosen, onchange: () => choose(choice) }),
    h("span", {}, h("strong", {}, choice.title), h("span", "faint", choice.note))));
  choose(chosen);
  if (present.overriddenBy) return h("p", "card", h("code", {}, present.overriddenBy), " is set, and overrides alice.toml. Start her without it to choose a model here.");
  return h("form", { class: "card stack", onsubmit }, h("h2", {}, "Choose a model"),
    h("div", { class: "choices", role: "radiogroup", "aria-label": "Provider" }, ...options), fields, h("div", "row", outcome, submit));
}

/** @type {import("../types.js").LegacyView} */
export function model(_, signal) {
  const current = h("section", "card");
  watch(() => {
    const { model, modelStatus } = state.status ?? {};
    redraw(current, [model, modelStatus], () => [h("p", "label", "In use"), h("h2", {}, model?.name ?? "No model"), h("p", "faint", modelProgress() ?? model?.provider)]);
  }, signal);
  const element = h("div", "column page", current);
  attempt(async () => element.append(chooser(await get("api/model"))))();
  return { title: "Model", element };
}
