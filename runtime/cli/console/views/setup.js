// Leads through setting a home up: its model, its workspace and a chat service.

import { useKept } from "../kept.js";
import { act, useGet } from "../state.js";
import { h, icon, loaded } from "../ui.js";
import { Field, formFoot, isConflict, sectionHead, tabs, useKilled, useSubmit, VERBATIM } from "./forms.js";
import { ModelChoice } from "./model.js";
import { Services } from "./services.js";

const STEPS = [["#/setup/model", "1. Model"], ["#/setup/workspace", "2. Workspace"], ["#/setup/services", "3. Chat service"]];

/** @param {{ setup: import("../types.js").SetupReport }} props */
function Workspace({ setup: { workspace, isWorkspaceFixed } }) {
  const [kept, keep] = useKept("workspace", /** @type {{ path: string, create: boolean, was?: string | null } | null} */ (null));
  const { outcome, submit } = useSubmit();
  const isKilled = useKilled();
  const draft = { path: workspace ?? "", create: false, was: workspace, ...kept };
  const onSubmit = submit(async () => {
    await act("api/setup/workspace", draft).catch((error) => {
      // Once the owner has been told of another's edit, the next try may replace it.
      if (isConflict(error)) keep({ path: draft.path, create: draft.create });
      throw error;
    });
    keep(null);
    return "She works there from now on.";
  });
  return [
    h("section", "card", h("p", "label", "In use"), h("h2", {}, workspace ?? "No workspace")),
    isWorkspaceFixed ? h("p", "card", "She was started with ", h("code", {}, "--workspace"), ". Start her without it to choose a folder here.")
    : h("form", { class: "card stack", onSubmit },
      sectionHead("Choose a workspace", "She can read this folder, and what she reads goes to the model. Credential files, such as .env, are left out."),
      h(Field, { label: "Folder", hint: "A whole path on her machine, such as ~/Documents/notes.", value: draft.path, onValue: (path) => keep({ ...draft, path }), input: { ...VERBATIM, required: true } }),
      h("label", "check", h("input", { type: "checkbox", checked: draft.create, onChange: (event) => keep({ ...draft, create: event.currentTarget.checked }) }), "Make it if it is not there"),
      formFoot(outcome, h("button", { class: "primary", disabled: isKilled }, "Use this folder"))),
  ];
}

/** @type {import("../types.js").View} */
export function Setup({ path: [step, service] }) {
  const at = Math.max(0, STEPS.findIndex(([href]) => href === `#/setup/${step}`));
  const overview = useGet("api/setup");
  const [next, title] = STEPS[at + 1] ?? ["#/chat"];
  return h("div", "column page",
    tabs("Steps", STEPS, STEPS[at][0]),
    at === 0 ? h(ModelChoice) : loaded(overview, (setup) => (at === 1 ? h(Workspace, { setup }) : h(Services, { all: setup.services, name: service }))),
    h("div", "row end", h("a", { class: "button", href: next }, title ? `Next: ${title.slice(3).toLowerCase()}` : "Go to the chat")));
}

/** Invites the owner of a new home to set it up. */
export function SetupHint() {
  return useGet("api/setup").data?.isNew && h("a", { class: "card row setup-hint", href: "#/setup" }, icon("setup"),
    h("span", {}, h("strong", {}, "Set her up"), h("span", "faint", "Choose a model and a workspace, and connect a chat service.")));
}
