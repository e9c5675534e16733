// Draws a diff as a list of files, each of which opens on its own lines.

import { plural } from "../format.js";
import { h, useLayoutEffect, useMemo, useRef, useState } from "../ui.js";
import { filesOf, linesOf, markChangedWords, parseDiff, sortByFile } from "./diff.js";

/** @import { ChangedFile } from "../types.js" */
/** @import { Line } from "./diff.js" */

const LINES_AT_ONCE = 500;
const FILES_AT_ONCE = 250;
/** The files of a diff that is no longer than this start open. */
const MAX_OPEN_LINES = 40;
/** A diff that is no longer than this is drawn whole, however far it is from the screen. */
const MAX_EAGER_LINES = 1000;
const SIGNS = { added: "+", removed: "−", kept: "", gap: "" };

/** @param {Line} line */
function row({ kind, text, changed, ...numbers }) {
  if (kind === "heading" || kind === "plain") return h("div", `line ${kind}`, text);
  const words = changed ? [text.slice(0, changed[0]), h("mark", {}, text.slice(...changed)), text.slice(changed[1])] : text;
  return h("div", { class: `line ${kind}`, "data-old": numbers.old, "data-new": numbers.new }, h("span", "sign", SIGNS[kind]), h("span", "text", words));
}

/** Shows lines a page at a time. A lazy one has them only while it is near the screen. @param {{ lines: Line[], label: string, isLazy?: boolean }} props */
function Listing({ lines, label, isLazy = false }) {
  const ref = useRef(/** @type {HTMLDivElement | null} */ (null));
  const [count, setCount] = useState(LINES_AT_ONCE);
  /** The room that it keeps while its lines are not drawn. */
  const [height, setHeight] = useState(isLazy ? `${Math.min(lines.length, LINES_AT_ONCE) * 1.45}rem` : undefined);
  useLayoutEffect(() => {
    const box = ref.current;
    if (!isLazy || !box) return;
    const onChange = (/** @type {IntersectionObserverEntry[]} */ changes) => setHeight(changes.at(-1)?.isIntersecting ? undefined : `${box.offsetHeight}px`);
    const observer = new IntersectionObserver(onChange, { root: box.closest(".thread, main"), rootMargin: "1000px 0px" });
    observer.observe(box);
    return () => observer.disconnect();
  }, []);
  const rows = useMemo(() => !height && markChangedWords(lines.slice(0, count)).map(row), [lines, count, !height]);
  return h("div", { ref, style: { height } },
    h("div", { class: "diff", role: "group", "aria-label": label }, rows),
    count < lines.length && h("button", { type: "button", class: "more", onClick: () => setCount(count + 4 * LINES_AT_ONCE) }, `Show more: ${plural(lines.length - count, "line")} not shown yet`));
}

/** A request, or anything else that is not a diff. @param {{ text: string }} props */
export function PlainText({ text }) {
  return h(Listing, { lines: useMemo(() => linesOf(text).map((text) => /** @type {Line} */ ({ kind: "plain", text })), [text]), label: "The exact effect" });
}

/** @param {{ added: number, removed: number }} counts */
const tally = ({ added, removed }) => h("span", "tally", h("span", "good", `+${added}`), " ", h("span", "bad", `−${removed}`));

/** @param {ChangedFile[]} files */
function summary(files) {
  const counts = ["deleted", "changed", "added", "moved"].map((action) => /** @type {const} */ ([action, files.filter((file) => file.action === action).length]));
  const total = (/** @type {"added" | "removed"} */ side) => files.reduce((sum, file) => sum + file[side], 0);
  return [
    h("strong", {}, plural(files.length, "file")),
    counts.map(([action, count]) => count > 0 && h("span", action === "deleted" ? "bad" : "faint", `${count.toLocaleString("en")} ${action}`)),
    h("span", "grow"),
    tally({ added: total("added"), removed: total("removed") }),
  ];
}

/**
 * With `onPick`, each file has a box to leave it out. A path that is deleted and made anew has two rows, which go together.
 * @param {{ diff: string, files?: ChangedFile[], leftOut?: string[], onPick?: (path: string, isLeftOut: boolean) => void }} props
 */
export function ChangedFiles({ diff, files: listed, leftOut = [], onPick }) {
  const { files, size, own, mounts, rest } = useMemo(() => {
    const lines = parseDiff(diff);
    const files = listed ?? filesOf(lines);
    return { files, size: lines.length, ...sortByFile(lines, files) };
  }, [diff]);
  const all = () => new Set(files.keys());
  const [open, setOpen] = useState(() => (files.length === 1 || size <= MAX_OPEN_LINES ? all() : new Set()));
  const [count, setCount] = useState(FILES_AT_ONCE);

  /** @param {ChangedFile} file @param {number} index */
  function item(file, index) {
    const [{ path, action, from }, isOpen] = [file, open.has(index)];
    const toggle = (/** @type {MouseEvent} */ click) => {
      click.preventDefault();
      setOpen(new Set(isOpen ? [...open].filter((other) => other !== index) : [...open, index]));
    };
    return h("li", leftOut.includes(path) ? "left-out" : {},
      onPick && h("input", { type: "checkbox", checked: !leftOut.includes(path), "aria-label": `Apply ${path}`, onChange: (event) => onPick(path, !event.currentTarget.checked) }),
      h("details", { open: isOpen },
        h("summary", { onClick: toggle }, h("span", `badge ${action}`, action), h("code", "grow", from ? `${from} → ${path}` : path), tally(file)),
        isOpen && h(Listing, { lines: own.get(path) ?? [], label: `The change to ${path}`, isLazy: size > MAX_EAGER_LINES })));
  }
  return [
    files.length > 1 && h("div", "wrap totals", summary(files),
      h("button", { type: "button", class: "small quiet", onClick: () => setOpen(open.size ? new Set() : all()) }, open.size ? "Collapse all" : "Expand all")),
    files.length > 0 && h("ul", "changed", files.slice(0, count).map(item)),
    count < files.length && h("button", { type: "button", class: "more", onClick: () => setCount(count + FILES_AT_ONCE) }, `Show more: ${plural(files.length - count, "file")} not listed yet`),
    rest.length > 0 && h(Listing, { lines: rest, label: "The other changes" }),
    mounts.length > 0 && h("div", "mounts faint", mounts.map(({ text }) => h("p", {}, text))),
  ];
}
