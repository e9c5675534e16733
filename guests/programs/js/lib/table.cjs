// `console.table`.

const inspect = require("./inspect.cjs");
const { widthOf } = require("./layout.cjs");

/** @param {unknown} value */
function cell(value) {
  const isLarge =
    typeof value === "object" && value !== null && !Array.isArray(value) && Object.keys(value).length > 2;
  return inspect(value, { depth: isLarge ? -1 : 0, maxArrayLength: 3, breakLength: Infinity });
}

/** @type {(data: object, wanted?: string[]) => string[][]} */
const rowsOf = (data, wanted) => {
  if (data instanceof Map)
    return [
      ["(iteration index)", "Key", "Values"],
      ...[...data].map((pair, at) => [String(at), ...pair.map(cell)]),
    ];
  if (data instanceof Set)
    return [["(iteration index)", "Values"], ...[...data].map((item, at) => [String(at), cell(item)])];
  const entries = Object.entries(data);
  const isPrimitive = (/** @type {unknown} */ value) => Object(value) !== value;
  const names = wanted ?? entries.flatMap(([, row]) => (isPrimitive(row) ? [] : Object.keys(row)));
  const keys = Object.keys(Object.fromEntries(names.map((name) => [name, true])));
  const hasValues = !wanted && entries.some(([, row]) => isPrimitive(row));
  const rows = entries.map(([index, row]) => [
    index,
    ...keys.map((key) => (!isPrimitive(row) && Object.hasOwn(row, key) ? cell(row[key]) : "")),
    ...(hasValues ? [isPrimitive(row) ? cell(row) : ""] : []),
  ]);
  return [["(index)", ...keys, ...(hasValues ? ["Values"] : [])], ...rows];
};

/** @type {(data: object, wanted?: string[]) => string} */
module.exports = (data, wanted) => {
  const rows = rowsOf(data, wanted);
  const widths = rows[0].map((_, column) =>
    rows.reduce((widest, row) => Math.max(widest, widthOf(row[column])), 0),
  );
  const rule = (/** @type {string} */ [left, middle, right]) =>
    left + widths.map((width) => "─".repeat(width + 2)).join(middle) + right;
  const [head, ...body] = rows.map(
    (row) =>
      `│ ${row.map((text, column) => text + " ".repeat(widths[column] - widthOf(text))).join(" │ ")} │`,
  );
  return [rule("┌┬┐"), head, rule("├┼┤"), ...body, rule("└┴┘")].join("\n");
};
