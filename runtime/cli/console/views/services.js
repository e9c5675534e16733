// Connecting a chat service. Its form is what its connector declares, so this knows no service by name.

import { get } from "../api.js";
import { useKept } from "../kept.js";
import { href } from "../route.js";
import { act, useLive } from "../state.js";
import { attempt, causeOf } from "../toasts.js";
import { CopyButton, definitions, h, loaded, useEffect, useState } from "../ui.js";
import { button, Confirm, Field, formFoot, isConflict, sectionHead, useKilled, useSubmit, VERBATIM, withCode } from "./forms.js";

/** @import { Service, ServiceForm } from "../types.js" */

const STATES = { disabled: "off", loading: "starting", ready: "on", held: "held", failed: "failed", killed: "killed" };
const MENTIONS = [["groups", "In groups only"], ["always", "Always, in private too"], ["never", "Never"]];
const CODE_LIFETIME = 10 * 60_000;

/** @param {string} name */
const titled = (name) => name.slice(0, 1).toUpperCase() + name.slice(1);
/** `botToken` becomes "Bot token". @param {string} key */
const labelOf = (key) => titled(key.replace(/(?<=[a-z])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`).replace(/\b(api|url|cdn|id)\b/g, (word) => word.toUpperCase()));
/** @param {Service} service */
const badge = ({ state }) => h("span", `badge ${state}`, STATES[state]);

/** @param {{ service: Service }} props */
function Pairing({ service: { channel, state, paired, listed } }) {
  const [offer, setOffer] = useState(/** @type {{ code?: string, pairedThen: string } | undefined} */ (undefined));
  const [isUnpairing, setUnpairing] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setOffer(undefined), CODE_LIFETIME);
    return () => clearTimeout(timer);
  }, [offer]);
  const code = offer?.pairedThen === paired.join() && offer.code;
  const ask = attempt(async () => setOffer({ ...(await act("api/pair", { connector: channel })), pairedThen: paired.join() }));
  const unpair = () => act("api/pair", { connector: channel, revoke: true }).then(() => setOffer(undefined));
  return h("section", "card stack",
    sectionHead("Pair your chat", "She answers nobody there until a chat is paired or listed. Whoever sends the code first speaks to her as you."),
    h("div", { role: "status", class: "stack" },
      definitions({ Paired: paired.join(", ") || "nobody yet", Listed: listed.join(", ") }),
      code && h("div", {},
        h("p", {}, "Within ten minutes, send her this in a private chat:"),
        h("div", "row pair-code", h("code", "grow", `/pair ${code}`), h(CopyButton, { label: "Copy the code", text: `/pair ${code}` })),
        h("p", "faint", "If the app takes the slash for a command of its own, write ! in its place."))),
    h("div", "row end", paired.length > 0 && button("Unpair", () => setUnpairing(true)), button("Get a code", ask, { class: paired.length ? "" : "primary", disabled: state !== "ready" })),
    isUnpairing && h(Confirm, { title: "Unpair every chat?", verb: "Unpair them", action: unpair, onClose: () => setUnpairing(false) }, h("p", {}, "They will no longer count as yours.")));
}

/** @param {{ service: Service, form: ServiceForm, reload: () => Promise<unknown> }} props */
function Form({ service, form, reload }) {
  const [edits, setEdits] = useKept(`service/${service.name}`, /** @type {{ settings?: Record<string, string>, mention?: string }} */ ({}));
  const [secrets, setSecrets] = useState(/** @type {Record<string, string>} */ ({}));
  const { outcome, submit } = useSubmit();
  const [name, isOff, isKilled] = [encodeURIComponent(service.name), service.state === "disabled", useKilled()];
  const mention = edits.mention ?? form.mention;
  const onSubmit = submit(async () => {
    const typed = Object.fromEntries(Object.entries(secrets).filter(([, value]) => value.trim()));
    const { fault } = await act(`api/setup/services/${name}`, { version: form.version, secrets: typed, settings: edits.settings, mention }).catch(async (error) => {
      if (isConflict(error)) await reload();
      throw error;
    });
    setSecrets({});
    setEdits({});
    await reload();
    if (fault) throw new Error(`It is saved, but does not work: ${fault}`);
    return "Saved.";
  }, "Connecting…");

  /** @param {ServiceForm["settings"][number]} setting */
  const settingField = (setting) => h(Field, {
    key: setting.name, label: labelOf(setting.name), hint: setting.description, value: edits.settings?.[setting.name] ?? setting.value ?? "",
    onValue: (text) => setEdits({ ...edits, settings: { ...edits.settings, [setting.name]: text } }),
    input: { ...VERBATIM, required: setting.required, placeholder: setting.default ?? "" },
  });
  return h("form", { class: "card stack", onSubmit },
    h("div", {}, h("div", "wrap", h("h2", {}, titled(service.name)), badge(service)), h("p", "faint", form.description)),
    service.cause && h("p", { role: "alert", class: "bad" }, withCode(service.cause)),
    form.settings.filter(({ required }) => required).map(settingField),
    form.secrets.map(({ name, description, required, isSet, isElsewhere }) => h(Field, {
      key: name, label: labelOf(name), hint: `${description} It is stored in the home's secrets folder, and never shown again.`,
      value: secrets[name] ?? "", onValue: (text) => setSecrets({ ...secrets, [name]: text }),
      input: { ...VERBATIM, type: "password", required: required && !isSet, disabled: isElsewhere, placeholder: isElsewhere ? "The config says where it comes from" : isSet ? "Leave empty to keep the stored one" : "" },
    })),
    h(Field, { label: "When must a message mention her?", options: MENTIONS, value: mention, onValue: (mention) => setEdits({ ...edits, mention }) }),
    form.settings.some(({ required }) => !required) && h("details", "folded", h("summary", {}, "More settings"), h("div", "stack", form.settings.filter(({ required }) => !required).map(settingField))),
    formFoot(outcome,
      !isOff && button("Switch off", attempt(() => act(`api/addons/${name}/enabled`, { enabled: false }))),
      h("button", { class: "primary", disabled: isKilled }, isOff ? "Connect" : "Save")));
}

/** The form is loaded once, so that its version is that of what the owner saw. @param {{ service: Service }} props */
function Connection({ service }) {
  const [form, setForm] = useState(/** @type {{ data?: ServiceForm, error?: string }} */ ({}));
  const { revision } = useLive();
  const reload = () => get(`api/setup/services/${encodeURIComponent(service.name)}`)
    .then((data) => setForm({ data }), (error) => setForm((last) => ({ ...last, error: causeOf(error) })));
  useEffect(() => void (form.data || reload()), [revision]);
  return [
    loaded(form, (form) => h(Form, { service, form, reload })) ?? h("p", "faint", "Reading what it needs…"),
    (service.state !== "disabled" || service.paired.length > 0) && h(Pairing, { service }),
  ];
}

/** @param {{ all: Service[], name?: string }} props */
export function Services({ all, name }) {
  const chosen = all.find((service) => service.name === name);
  return [
    sectionHead("Connect a chat service", "So that you can write to her from your phone. The console works without one."),
    h("nav", { class: "services", "aria-label": "Chat services" }, all.map((service) =>
      h("a", { class: "choice", href: href("setup", "services", service.name), "aria-current": service === chosen && "page" }, h("strong", "grow", titled(service.name)), badge(service)))),
    chosen && h(Connection, { key: chosen.name, service: chosen }),
  ];
}
