// The links to the views and to the latest conversations.

import { signOut } from "../api.js";
import { ConversationMenu } from "../chat/manage.js";
import { blank } from "../chat/unsent.js";
import { linkTo, titleOf } from "../format.js";
import { href } from "../route.js";
import { useGet, useLive } from "../state.js";
import { useStore } from "../store.js";
import { h, icon, iconButton } from "../ui.js";
import { VIEWS } from "../views/index.js";
import { switchTheme } from "./theme.js";

const MAX_RECENT = 40;
/** @type {[string, number][]} */
const AGES = [["Today", 0], ["Yesterday", 1], ["Previous 7 days", 7], ["Previous 30 days", 30]];

/** @param {string} time */
function age(time) {
  const midnight = (/** @type {number} */ daysAgo) => new Date().setHours(-24 * daysAgo, 0, 0, 0);
  return AGES.find(([, days]) => Date.parse(time) >= midnight(days))?.[0] ?? "Earlier";
}

/** @param {{ open: string | undefined }} props */
function Recent({ open }) {
  const all = useGet("api/conversations", { connector: "web", limit: MAX_RECENT }).data ?? [];
  const { approvals } = useLive();
  return h("nav", { class: "recent", "aria-label": "Recent conversations" },
    all.flatMap((conversation, index) => {
      const [{ chat }, heading] = [conversation, age(conversation.updatedAt)];
      const isWaiting = approvals.some((approval) => approval.connector === "web" && approval.chat === chat);
      return [
        ...(index && heading === age(all[index - 1].updatedAt) ? [] : [h("p", { class: "label", key: heading }, heading)]),
        h("div", { class: "recent-row", key: `chat/${chat}` },
          h("a", { href: linkTo(conversation), "aria-current": chat === open && "page" },
            h("span", "name grow", titleOf(conversation)),
            isWaiting && h("span", { class: "dot", role: "img", "aria-label": "needs your answer" })),
          h(ConversationMenu, { conversation })),
      ];
    }),
    all.length === MAX_RECENT && h("a", { href: href("conversations"), class: "faint" }, "All conversations"));
}

/** @param {{ current: string, path: string[], isOpen: boolean, onLeave: () => void }} props */
export function Sidebar({ current, path, isOpen, onLeave }) {
  const { status, approvals } = useLive();
  const fresh = useStore(blank).chat;
  const open = current === "chat" ? path[0] || "default" : undefined;
  const links = VIEWS.map((view) => view.icon && h("a", { href: href(view.name), "aria-current": view.name === current && "page" },
    icon(view.icon), h("span", "grow", view.label), view.name === "approvals" && approvals.length > 0 && h("span", "count", approvals.length)));
  return h("aside", { class: isOpen ? "side open" : "side", onClick: ({ target }) => target instanceof Element && target.closest("a") && onLeave() },
    h("a", { class: "brand", href: href("chat") }, h("img", { src: "console/icon.svg", alt: "", width: 28, height: 28 }), h("strong", {}, "Alice"), h("span", "faint name", status?.identity)),
    h("nav", { "aria-label": "Views" }, h("a", { href: href("chat", fresh), "aria-current": open === fresh && "page" }, icon("compose"), "New chat"), links),
    h(Recent, { open }),
    h("div", "row side-foot", iconButton("theme", "Switch between light and dark", switchTheme), iconButton("leave", "Sign out", signOut)));
}
