// Tokens used, day by day, against the budget.

import { compact } from "../format.js";
import { useGet } from "../state.js";
import { definitions, h, loaded } from "../ui.js";

/** @import { Spent, UsageReport } from "../types.js" */

/** @param {Spent} spent */
const tokens = ({ input, output }) => input + output;

/** @param {string} day */
const dayName = (day) => new Date(`${day}T12:00`).toLocaleDateString([], { month: "short", day: "numeric" });

/** @param {string} kind @param {number} share */
const piece = (kind, share) => h("span", { class: kind, style: { "--share": `${share * 100}%` } });

/** @param {UsageReport} usage */
function chart({ days, limit }) {
  const most = Math.max(1, ...days.map(tokens));
  // A budget far above the use would flatten every bar.
  const showsLimit = limit <= most * 5;
  const top = Math.max(most, showsLimit ? limit : 0);
  const bars = days.map(({ day, input, output }) => {
    const title = `${dayName(day)}: ${compact(input)} in, ${compact(output)} out`;
    return h("div", { class: "day", title, role: "img", "aria-label": title }, piece("output", output / top), piece("input", input / top));
  });
  const budget = `budget: ${compact(limit)} a day`;
  return h("section", "card stack",
    h("h2", {}, "Tokens a day"),
    h("div", {},
      h("div", "axis faint", h("span", {}, compact(top)), h("span", {}, showsLimit ? `Dashed ${budget}` : `Far below the ${budget}`)),
      h("div", "chart", bars, showsLimit && piece("limit", limit / top)),
      h("div", "axis faint", [days[0], days.at(-1)].map((end) => end && h("span", {}, dayName(end.day))))),
    h("div", "legend faint", h("span", {}, h("span", "mark input"), "Input"), h("span", {}, h("span", "mark output"), "Output")));
}

export function Usage() {
  return loaded(useGet("api/usage"), (usage) => {
    // The host lists every day, oldest first.
    const { days, limit, shares } = usage;
    const today = tokens(days.at(-1) ?? { input: 0, output: 0, cost: 0 });
    const sum = (/** @type {(spent: Spent) => number} */ part) => days.reduce((total, day) => total + part(day), 0);
    const cost = sum((day) => day.cost);
    return [
      h("div", "figures",
        h("section", "card stack", h("h2", "label", "Today"),
          h("p", {}, h("strong", {}, compact(today)), ` of ${compact(limit)} tokens`),
          h("progress", { value: today, max: limit || 1, "aria-label": "Share of today's budget" })),
        h("section", "card stack", h("h2", "label", `Last ${days.length} days`),
          h("p", {}, h("strong", {}, compact(sum(tokens))), " tokens", cost > 0 && `, costing ${cost.toFixed(2)}`))),
      chart(usage),
      h("section", "card stack", h("h2", {}, "Today's shares of the budget"),
        definitions(Object.fromEntries(shares.map((share) => [share.name, `${compact(tokens(share))} of ${compact(share.limit)}`])))),
    ];
  });
}
