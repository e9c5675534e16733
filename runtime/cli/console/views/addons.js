// Every addon, its switches, and the matrix of what each asked for, was granted and has used.

import { get } from "../api.js";
import { attempt, definitions, h, redraw, scroller } from "../dom.js";
import { moment } from "../format.js";
import { act, state, watch } from "../state.js";

/** @import { Addon, Grants, LogEvent } from "../types.js" */

const ORDER = ["read", "write", "http", "websocket", "store", "memory", "sessions", "schedule", "notify", "skills", "tools", "routes"];
const MEANINGS = {
  used: "Granted and used",
  granted: "Granted, not used yet",
  requested: "Requested, not granted",
  idle: "Granted, not requested",
};
/** An addon cannot request these. They are the owner's to give. */
const GIVEN_ONLY = ["owner", "ask_hosts"];

/** @param {Addon} addon @returns {Grants[]} */
const requests = (addon) => [addon.requested ?? {}, addon.connectorRequested ?? {}];

/** @param {Addon} addon @param {string} capability */
function cell(addon, capability) {
  const asked = requests(addon).map((grants) => grants[capability] ?? []).flat();
  const given = [addon.granted[capability] ?? []].flat();
  if (!asked.length && !given.length) return h("td", {}, h("span", "unseen", "None"));
  const isAsked = asked.length > 0 || GIVEN_ONLY.includes(capability) || !addon.requested;
  const standing = !given.length ? "requested" : !isAsked ? "idle" : addon.used.includes(capability) ? "used" : "granted";
  const names = (/** @type {unknown[]} */ values) => [...new Set(values.filter((value) => value !== true))].join(", ");
  const title = [MEANINGS[standing], names(asked) && `Requested: ${names(asked)}`, names(given) && `Granted: ${names(given)}`].filter(Boolean).join(". ");
  return h("td", { title }, h("span", { class: `mark ${standing}`, role: "img", "aria-label": title }));
}

/** @param {Addon[]} all */
function matrix(all) {
  const named = new Set(all.flatMap((addon) => [...requests(addon), addon.granted].flatMap(Object.keys)));
  const capabilities = [...new Set([...ORDER.filter((key) => named.has(key)), ...named])];
  const head = h("tr", {}, ...["Addon", ...capabilities].map((name) => h("th", { scope: "col" }, name)));
  const rows = all.map((addon) => h("tr", {}, h("th", { scope: "row" }, addon.name), ...capabilities.map((key) => cell(addon, key))));
  const legend = Object.entries(MEANINGS).map(([standing, meaning]) => h("span", {}, h("span", `mark ${standing}`), meaning));
  return h("section", "card",
    h("h2", {}, "What each may do"),
    h("p", "faint", "An addon gets only what it requests and alice.toml grants. Use is counted since it was loaded."),
    scroller("table", "Capabilities", h("table", "matrix", h("thead", {}, head), h("tbody", {}, ...rows))),
    h("div", "legend faint", ...legend));
}

/** @param {Grants[]} all */
function spelledOut(...all) {
  const entries = all.flatMap(Object.entries).map(([key, value]) => (value === true ? key : `${key}: ${value.join(", ")}`));
  return [...new Set(entries)].join(" · ") || "nothing";
}

/** @param {Addon} addon @param {LogEvent} [failure] */
function card(addon, failure) {
  const { name, state: condition } = addon;
  const [isOn, isKilled] = [condition !== "disabled", condition === "killed"];
  const toggle = h("button", {
    class: "switch", role: "switch", "aria-checked": `${isOn}`, "aria-label": `Enable ${name}`, "data-key": `switch ${name}`,
    disabled: addon.channel === "web", title: addon.channel === "web" && "The web connector is always on",
    onclick: attempt(() => act(`api/addons/${encodeURIComponent(name)}/enabled`, { enabled: !isOn })),
  });
  const verb = isKilled ? "Release" : "Kill";
  const onclick = attempt(async (/** @type {MouseEvent} */ click) => click.detail > 1 || act(isKilled ? "api/resume" : "api/kill", { addon: name }));
  const facts = {
    Requested: addon.requested && spelledOut(...requests(addon)),
    Granted: spelledOut(addon.granted),
    Tools: addon.tools.join(", "),
    "Left out": addon.skipped.join("\n"),
    Digest: addon.digest,
    "Last error": failure && `${moment(failure.ts)}: ${failure.payload.cause}`,
  };
  return h("article", { class: "card addon", "aria-label": name },
    h("div", "row",
      h("div", "grow wrap", h("h2", {}, name), h("span", `badge ${condition}`, condition), h("span", "faint", [...addon.kinds, addon.version].filter(Boolean).join(" · "))),
      isOn && h("button", { class: "small", "aria-label": `${verb} ${name}`, "data-key": `kill ${name}`, onclick }, verb), toggle),
    addon.description && h("p", {}, addon.description),
    addon.cause && h("p", "bad", addon.cause),
    definitions(facts));
}

/** @type {import("../types.js").LegacyView} */
export function addons(_, signal) {
  const element = h("div", "column wide page");
  /** @type {LogEvent[]} */
  let failures = [];
  const draw = () => {
    const all = state.status?.addons ?? [];
    const lastFailure = (/** @type {Addon} */ addon) => failures.findLast(({ payload }) => payload.addon === addon.name);
    redraw(element, [all, failures.at(-1)], () => [matrix(all), ...all.map((addon) => card(addon, lastFailure(addon)))]);
  };
  watch(draw, signal);
  attempt(async () => {
    /** @type {LogEvent[]} */
    const events = await get("api/events", { type: "addon,tool.call", limit: 500 });
    failures = events.filter(({ payload }) => payload.cause);
    draw();
  })();
  return { title: "Addons", element };
}
