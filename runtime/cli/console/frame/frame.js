// The frame around the view that the address names.

import { ManageDialog } from "../chat/manage.js";
import { route } from "../route.js";
import { useLive } from "../state.js";
import { useStore } from "../store.js";
import { causeOf, dismiss, said } from "../toasts.js";
import { emptyNote, h, icon, iconButton, useEffect, useErrorBoundary, useLayoutEffect, useMemo, useState } from "../ui.js";
import { withCode } from "../views/forms.js";
import { VIEWS } from "../views/index.js";
import { KillSwitch, Notices } from "./kill.js";
import { Sidebar } from "./sidebar.js";

export function Toasts() {
  const { toast, announcement } = useStore(said);
  return [
    h("div", { class: "toasts", role: "alert" }, toast && h("div", `toast ${toast.kind}`, h("span", {}, withCode(toast.text)), iconButton("close", "Dismiss", dismiss))),
    h("div", { class: "unseen", "aria-live": "polite" }, announcement),
  ];
}

/** A view that fails must leave the kill switch standing. @param {{ view: import("../types.js").View, path: string[] }} props */
function Guarded({ view, path }) {
  const [error, tryAgain] = useErrorBoundary((error) => reportError(error));
  useEffect(() => void (error && tryAgain()), [path]);
  return error ? emptyNote("This could not be shown", causeOf(error)) : h(view, { path });
}

export function Frame() {
  const { name, path, title } = useStore(route);
  const waiting = useLive().approvals.length;
  const [isMenuOpen, setMenuOpen] = useState(false);
  const current = VIEWS.find((view) => view.name === name) ?? VIEWS[0];
  const heading = title ?? current.label;

  useLayoutEffect(() => setMenuOpen(false), [path]);
  useLayoutEffect(() => {
    document.title = `${waiting ? `(${waiting}) Needs your answer · ` : ""}${heading} · Alice`;
    document.querySelector("link[rel=icon]")?.setAttribute("href", waiting ? "console/icon-waiting.svg" : "console/icon.svg");
  }, [heading, waiting]);

  return h("div", { class: "frame", onKeyDown: (event) => event.key === "Escape" && setMenuOpen(false) },
    h("header", "top",
      h("div", "bar",
        h("button", { class: "skip", onClick: () => document.querySelector("main")?.focus() }, "Skip to the content"),
        h("button", { class: `square quiet menu ${waiting ? "calling" : ""}`, "aria-label": "Menu", "aria-expanded": isMenuOpen, onClick: () => setMenuOpen(!isMenuOpen) }, icon("menu")),
        h("h1", {}, heading),
        h(KillSwitch)),
      h(Notices)),
    h(Sidebar, { current: current.name, path, isOpen: isMenuOpen, onLeave: () => setMenuOpen(false) }),
    h("main", { tabIndex: -1, key: current.name }, useMemo(() => h(Guarded, { view: current.view, path }), [current, path])),
    h(ManageDialog));
}
