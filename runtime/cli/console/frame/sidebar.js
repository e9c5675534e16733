// The links to the views and to the latest conversations.

import { signOut } from "../api.js";
import { linkTo } from "../format.js";
import { href } from "../route.js";
import { useGet, useLive } from "../state.js";
import { h, icon, iconButton } from "../ui.js";
import { VIEWS } from "../views/index.js";
import { switchTheme } from "./theme.js";

/** @param {{ current: string, path: string[], isOpen: boolean, onLeave: () => void }} props */
export function Sidebar({ current, path, isOpen, onLeave }) {
  const { status, approvals } = useLive();
  const chats = useGet("api/conversations").data?.filter(({ connector }) => connector === "web");
  const links = VIEWS.map((view) => view.icon && h("a", { href: href(view.name), "aria-current": view.name === current && "page" },
    icon(view.icon), h("span", "grow", view.label), view.name === "approvals" && approvals.length > 0 && h("span", "count", approvals.length)));
  return h("aside", { class: isOpen ? "side open" : "side", onClick: ({ target }) => target instanceof Element && target.closest("a") && onLeave() },
    h("div", "brand", h("img", { src: "console/icon.svg", alt: "", width: 28, height: 28 }), h("strong", {}, "Alice"), h("span", "faint name", status?.identity)),
    h("nav", { "aria-label": "Views" }, links),
    h("nav", { class: "recent", "aria-label": "Conversations" }, chats?.map((place) => h("a", { href: linkTo(place), "aria-current": place.chat === path[0] && "page" }, h("span", "name", place.chat)))),
    h("div", "row side-foot", iconButton("theme", "Switch between light and dark", switchTheme), iconButton("leave", "Sign out", signOut)));
}
