// Signs the owner in, and draws the frame around the view that the address names.

import { hasToken, signIn, signOut } from "./api.js";
import { announcer, attempt, fill, h, icon, iconButton, redraw, toasts } from "./dom.js";
import { linkTo } from "./format.js";
import { killSwitch, notices } from "./kill.js";
import { keepFresh, refresh, state, watch } from "./state.js";
import { activity } from "./views/activity.js";
import { addons } from "./views/addons.js";
import { approvals } from "./views/approvals.js";
import { chat } from "./views/chat.js";
import { model } from "./views/model.js";

const VIEWS = { chat, approvals, addons, activity, model };
const NAMES = /** @type {(keyof typeof VIEWS)[]} */ (Object.keys(VIEWS));
const THEME = "alice-theme";
const root = document.documentElement;

/** The view that the address names, and the rest of the address. */
function route() {
  const [first, ...path] = location.hash.slice(2).split("/");
  const name = NAMES.find((name) => name === first) ?? "chat";
  try {
    return { name, path: path.map(decodeURIComponent) };
  } catch {
    return { name, path: [] };
  }
}

/** Takes the token out of the address bar and the history before anything else happens. */
async function takeToken() {
  const token = /^#token=(.+)/.exec(location.hash)?.[1];
  if (!token) return;
  history.replaceState(null, "", location.pathname);
  await attempt(signIn)(token);
}

function switchTheme() {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem(THEME, root.dataset.theme);
}

const logo = () => h("img", { src: "console/icon.svg", alt: "", width: 32, height: 32 });

function showSignIn() {
  const token = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const onsubmit = attempt(async (/** @type {Event} */ event) => {
    event.preventDefault();
    await signIn(token.value.trim());
    location.reload();
  });
  const help = h("p", "faint", "Open the link that ", h("code", {}, "alice run"), " prints, or paste the token from ", h("code", {}, "alice token owner"), ".");
  const form = h("form", { class: "card stack", onsubmit }, logo(), h("h1", {}, "Sign in to Alice"), help, h("label", {}, "Token", token), h("button", "primary", "Sign in"));
  fill(document.body, h("main", "sign-in", form), toasts);
  onhashchange = () => takeToken().then(() => location.reload());
}

function links() {
  const { name: current, path } = route();
  const open = current === "chat" ? path[0] || "default" : undefined;
  const spoken = state.conversations.filter(({ connector }) => connector === "web").map(({ chat }) => chat);
  const channels = [...new Set(["default", ...(open && !spoken.includes(open) ? [open] : []), ...spoken])];
  return { current, open, channels, waiting: state.approvals.length };
}

/** @param {ReturnType<typeof links>} links */
function drawLinks({ current, open, channels, waiting }) {
  /** @param {string} href @param {boolean} isCurrent @param {import("./dom.js").Child[]} label */
  const link = (href, isCurrent, ...label) => h("a", { href, "data-key": href, "aria-current": isCurrent && "page" }, ...label);
  return [
    ...NAMES.map((name) => link(`#/${name}`, name === current, icon(name), h("span", "grow", name[0].toUpperCase() + name.slice(1)),
      name === "approvals" && waiting > 0 && h("span", "count", `${waiting}`))),
    h("p", "label", "Channels"),
    h("div", "channels", ...channels.map((chat) => link(linkTo({ connector: "web", chat }), chat === open, h("span", "name", chat)))),
  ];
}

function newChannel() {
  const name = h("input", { placeholder: "+ New channel", "aria-label": "New channel", required: true, maxlength: 64 });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    location.hash = linkTo({ connector: "web", chat: name.value.trim() });
    name.value = "";
  };
  return h("form", { onsubmit }, name);
}

function showConsole() {
  const [title, main, nav, identity] = [h("h1"), h("main", { tabindex: -1 }), h("nav", { "aria-label": "Views" }), h("span", "faint name")];
  const menu = iconButton("menu", "Menu", () => showMenu(menu.ariaExpanded !== "true"), "quiet menu");
  const side = h("aside", { class: "side", onclick: (event) => event.target.closest("a") && showMenu(false) },
    h("div", "brand", logo(), h("div", {}, h("strong", {}, "Alice"), identity)), nav, newChannel(),
    h("div", "row side-foot", iconButton("theme", "Switch between light and dark", switchTheme), iconButton("leave", "Sign out", signOut)));
  const skip = h("button", { class: "skip", onclick: () => main.focus() }, "Skip to the content");
  const header = h("header", "top", h("div", "bar", skip, menu, title, killSwitch()), notices());
  fill(document.body, h("div", "frame", header, side, main), toasts, announcer);

  /** @param {boolean} isShown */
  function showMenu(isShown) {
    menu.ariaExpanded = `${isShown}`;
    side.classList.toggle("open", isShown);
  }

  function drawFrame() {
    const shown = links();
    redraw(nav, shown, () => drawLinks(shown));
    identity.textContent = state.status?.identity ?? "";
    menu.classList.toggle("calling", shown.waiting > 0);
    document.title = `${shown.waiting ? `(${shown.waiting}) ` : ""}${title.textContent} · Alice`;
  }

  let leaving = new AbortController();
  function showView() {
    leaving.abort();
    leaving = new AbortController();
    const { name, path } = route();
    const view = VIEWS[name](path, leaving.signal);
    title.textContent = view.title;
    fill(main, view.element);
    showMenu(false);
    drawFrame();
  }

  onhashchange = () => {
    fill(toasts);
    takeToken().then(showView);
  };
  onkeydown = (event) => void (event.key === "Escape" && showMenu(false));
  showView();
  watch(() => (state.link === "refused" ? signOut() : drawFrame()));
  keepFresh();
}

root.dataset.theme = localStorage.getItem(THEME) ?? "";
await takeToken();
if (hasToken()) await refresh();
if (hasToken() && state.link !== "refused") showConsole();
else showSignIn();
