// What an empty chat offers, and the line that names the model.

import { useLive } from "../state.js";
import { attempt } from "../toasts.js";
import { h } from "../ui.js";
import { progress } from "../views/model.js";
import { SetupHint } from "../views/setup.js";

/** Each needs one tool and few words, so that the starter model manages it. */
const TO_TRY = [
  ["Read a file", "What does notes.txt say?"],
  ["Approve a change", "Write hello to greeting.txt"],
  ["Use a tool", "What is 1234 * 5678?"],
];

/** @param {{ say: (text: string) => Promise<void> }} props */
export function Welcome({ say }) {
  return h("div", "welcome",
    h("h2", {}, "What shall we do?"),
    h("p", "faint", "Her tools run in a sandbox, with only what you have granted them."),
    h("div", "offers", TO_TRY.map(([title, text]) => h("button", { onClick: attempt(() => say(text)) }, h("strong", {}, title), h("span", "faint", text)))),
    h(SetupHint));
}

export function ModelLine() {
  const { model, modelStatus } = useLive().status ?? {};
  return h("div", "model-line faint",
    h("span", {}, model?.starter ? "A small starter model. " : "Model: ", h("a", { href: "#/model" }, model?.starter ? "Choose a better one" : (model?.name ?? "none"))),
    progress(modelStatus));
}
