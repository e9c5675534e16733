// Numbers, times and names as people read them.

/** @import { Place, Sender } from "./types.js" */

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** @param {number} number */
export const compact = (number) => COMPACT.format(number);

/** @param {number} count @param {string} noun */
export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} size */
export function bytes(size) {
  const power = Math.min(3, Math.floor(Math.log10(size || 1) / 3));
  return `${Number((size / 1000 ** power).toFixed(1))} ${["B", "kB", "MB", "GB"][power]}`;
}

/** @param {number} ms */
export const duration = (ms) => (ms < 1000 ? `${ms.toFixed(ms < 10 ? 1 : 0)} ms` : `${(ms / 1000).toFixed(1)} s`);

/** The time, and the day too unless it is today. @param {string | number} time @param {boolean} [seconds] */
export function moment(time, seconds = false) {
  const date = new Date(time);
  if (Number.isNaN(date.getTime())) return "";
  const clock = date.toLocaleTimeString([], { timeStyle: seconds ? "medium" : "short" });
  if (date.toDateString() === new Date().toDateString()) return clock;
  return `${date.toLocaleDateString([], { month: "short", day: "numeric" })}, ${clock}`;
}

/** A name is the sender's own claim, so the id always goes with it. @param {Sender} sender */
export const who = (sender) => (sender.name ? `${sender.id} (${sender.name})` : sender.id);

/** @param {Place} place */
export function linkTo({ connector, chat }) {
  const path = connector === "web" ? ["chat", chat] : ["conversations", connector, chat];
  return `#/${path.map(encodeURIComponent).join("/")}`;
}

/** A chat that has no title yet goes by its id, unless the page made that up. @param {Place & { title: string | null }} conversation */
export const titleOf = ({ connector, chat, title }) => title ?? (connector === "web" && /^(default|chat-[0-9a-f]{12})$/.test(chat) ? "New chat" : chat);
