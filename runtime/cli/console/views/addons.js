// Every addon, its switches, and the matrix of what each asked for, was granted and has used.

import { moment } from "../format.js";
import { href } from "../route.js";
import { act, useGet } from "../state.js";
import { attempt } from "../toasts.js";
import { definitions, h, loaded, scroller, singleClicksOnly } from "../ui.js";
import { button, Folded, sectionHead, withCode } from "./forms.js";
import { Install } from "./install.js";

/** @import { AddonReport, Capability, LogEvent } from "../types.js" */

const ORDER = ["read", "write", "http", "websocket", "ask_hosts", "store", "memory", "sessions", "schedule", "notify", "skills", "tools", "programs", "routes"];
const MEANINGS = {
  used: "Granted and used",
  granted: "Granted, not used yet",
  requested: "Requested, not granted",
  idle: "Granted, not requested",
};
const RULES = { allow: "its changes are applied without asking", ask: "its changes wait for you", deny: "its changes are refused" };

/** @param {Capability | undefined} capability */
function cell(capability) {
  if (!capability) return h("td", {}, h("span", "unseen", "None"));
  const { standing, requested, granted } = capability;
  const title = [MEANINGS[standing], requested.length && `Requested: ${requested.join(", ")}`, granted.length && `Granted: ${granted.join(", ")}`].filter(Boolean).join(". ");
  return h("td", { title }, h("span", { class: `mark ${standing}`, role: "img", "aria-label": title }));
}

/** @param {AddonReport[]} all */
function matrix(all) {
  const named = new Set(all.flatMap((addon) => addon.capabilities.map(({ key }) => key)));
  const keys = [...new Set([...ORDER.filter((key) => named.has(key)), ...named])];
  const head = h("tr", {}, h("th", { scope: "col" }, "Addon"), keys.map((key) => h("th", { scope: "col" }, h("span", {}, key))));
  const rows = all.map(({ name, capabilities }) => h("tr", {}, h("th", { scope: "row" }, name), keys.map((key) => cell(capabilities.find((own) => own.key === key)))));
  return h("section", "card",
    sectionHead("What each may do", "An addon gets only what it requests and alice.toml grants. Use is counted since it was loaded."),
    scroller("table", "Capabilities", h("table", "matrix", h("thead", {}, head), h("tbody", {}, rows))),
    h("div", "legend faint", Object.entries(MEANINGS).map(([standing, meaning]) => h("span", {}, h("span", `mark ${standing}`), meaning))));
}

/** @param {Capability[]} capabilities @param {"requested" | "granted"} side */
const spelledOut = (capabilities, side) => capabilities.map((it) => (it[side].length ? `${it.key}: ${it[side].join(", ")}` : it.key)).join(" · ");

/** @param {string} name */
const updateLink = (name) => h("a", { class: "button small", href: href("addons", "update", name), "aria-label": `Update ${name}` }, "Update");

/** @param {AddonReport} addon @param {LogEvent} [failure] */
function card(addon, failure) {
  const { name, state, approval, capabilities, isKilledAlone } = addon;
  const isOn = state !== "disabled";
  // A connector's own requests never wait, and one that is off has not said what it is.
  const hasRule = approval !== "ask" || addon.kinds.some((kind) => kind !== "connector");
  const granted = spelledOut(capabilities.filter(({ standing }) => standing !== "requested"), "granted");
  const requested = spelledOut(capabilities.filter(({ standing }) => standing !== "idle"), "requested");
  const verb = isKilledAlone ? "Release" : "Kill";
  return h("article", { key: name, class: "card addon", "aria-label": name, onClickCapture: singleClicksOnly },
    h("div", "row",
      h("div", "grow wrap", h("h2", {}, name), h("span", `badge ${state}`, state), h("span", "faint", [...addon.kinds, addon.version].filter(Boolean).join(" · "))),
      addon.canUpdate && updateLink(name),
      isOn && button(verb, attempt(() => act(isKilledAlone ? "api/resume" : "api/kill", { addon: name })), { class: "small", "aria-label": `${verb} ${name}` }),
      button("", attempt(() => act(`api/addons/${encodeURIComponent(name)}/enabled`, { enabled: !isOn })), {
        class: "switch", role: "switch", "aria-checked": isOn, "aria-label": `Enable ${name}`,
        disabled: addon.isAlwaysOn, title: addon.isAlwaysOn ? "The web connector is always on" : undefined,
      })),
    addon.description && h("p", {}, addon.description),
    addon.cause && h("p", "bad", withCode(addon.cause)),
    definitions({
      Approval: hasRule && `${approval}: ${addon.asksAnyway ? "but policy.always_ask makes its changes wait for you" : RULES[approval]}`,
      Requested: addon.digest && requested !== granted && requested,
      Granted: granted || "nothing",
      Trusts: addon.trusted.join("\n"),
      Tools: addon.tools.join(", "),
      "Left out": addon.skipped.join("\n"),
      From: addon.origin,
      Digest: addon.digest && h("code", "faint", addon.digest),
      "Last error": failure && `${moment(failure.ts)}: ${failure.payload.cause}`,
    }));
}

function Skills() {
  return loaded(useGet("api/skills"), (skills) => h("div", "card rows", skills.length === 0 && h("p", "entry faint", "There are none."),
    skills.map(({ name, description, unavailable }) => h("div", "entry row",
      h("div", "grow", h("strong", {}, name), h("p", "faint", description), unavailable && h("p", "bad", unavailable))))));
}

function List() {
  const failures = useGet("api/events", { type: "addon,tool.call", limit: 200 }).data?.filter(({ payload }) => payload.cause);
  const addons = useGet("api/addons");
  return h("div", "column wide page",
    sectionHead("Installed", "Each runs in a sandbox, with only what you have granted it.", h("a", { class: "button primary", href: "#/addons/install" }, "Install an addon")),
    !addons.data && !addons.error && h("p", "faint", "Reading their manifests…"),
    loaded(addons, (all) => [all.map((addon) => card(addon, failures?.findLast(({ payload }) => payload.addon === addon.name))), matrix(all)]),
    h(Folded, { summary: "Skills" }, h(Skills)));
}

/** @type {import("../types.js").View} */
export function Addons({ path: [action, name] }) {
  return action === "install" || action === "update" ? h(Install, { key: name, update: name }) : h(List);
}
