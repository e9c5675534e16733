// The owner's chat, on one of the web's channels.

import { composer } from "../composer.js";
import { h, redraw } from "../dom.js";
import { state, watch } from "../state.js";
import { Thread } from "../thread.js";
import { modelProgress } from "./model.js";

/** Each needs one tool and few words, so that the starter model manages it. */
const TO_TRY = [
  ["Read a file", "What does notes.txt say?"],
  ["Approve a change", "Write hello to greeting.txt"],
  ["Use a tool", "What is 1234 * 5678?"],
];

/** @param {(text: string) => unknown} say */
function welcome(say) {
  const offers = TO_TRY.map(([title, text]) => h("button", { onclick: () => say(text) }, h("strong", {}, title), h("span", "faint", text)));
  return h("div", "welcome",
    h("h2", {}, "What shall we do?"),
    h("p", "faint", "Her tools run in a sandbox, with only what you have granted them."),
    h("div", "offers", ...offers));
}

/** @param {AbortSignal} signal */
function modelLine(signal) {
  const line = h("div", "model-line faint");
  watch(() => {
    const { model, modelStatus } = state.status ?? {};
    redraw(line, [model, modelStatus], () => [
      h("span", {}, model?.starter ? "A small starter model. " : "Model: ", h("a", { href: "#/model", "data-key": "model" }, model?.starter ? "Choose a better one" : (model?.name ?? "none"))),
      modelProgress(),
    ]);
  }, signal);
  return line;
}

/** @type {import("../types.js").LegacyView} */
export function chat([channel], signal) {
  channel ||= "default";
  const thread = new Thread({ connector: "web", chat: channel }, welcome((text) => writing.say(text)), signal);
  const writing = composer(channel, thread, signal);
  const element = h("div", "chat", thread.element, h("div", "column dock", writing.element, modelLine(signal)));
  return { title: channel === "default" ? "Chat" : channel, element };
}
