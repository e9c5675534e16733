// Lays the items of a long array out in columns, where Node would.

const WIDE =
  /[\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe6f\uff00-\uff60\uffe0-\uffe6\p{Emoji_Presentation}]/gu;
/** The comma and the space after an item. */
const SEPARATOR = 2;
const MAX_COLUMNS = 12;
/** A character is about this much higher than it is wide, and the columns aim at a square. */
const CHARACTER_HEIGHT = 2.5;

/**
 * How many cells of a terminal the text takes.
 * @param {string} text
 */
const widthOf = (text) =>
  /^[ -~]*$/.test(text) ? text.length : [...text.replace(/\p{M}/gu, "").replace(WIDE, "  ")].length;

/**
 * Returns the rows, or the items themselves if they are too long or too uneven for columns.
 * With `hasNote`, the last one says how many more there are.
 * @type {(all: string[], hasNote: boolean, areNumbers: boolean, indent: number, lineLength: number) => string[]}
 */
const inColumns = (all, hasNote, areNumbers, indent, lineLength) => {
  const items = hasNote ? all.slice(0, -1) : all;
  const widths = items.map(widthOf);
  const total = widths.reduce((sum, width) => sum + width + SEPARATOR, 0);
  const widest = widths.reduce((most, width) => Math.max(most, width), 0) + SEPARATOR;
  if (widest * 3 + indent >= lineLength || (total / widest <= 5 && widest > 6 + SEPARATOR)) return all;

  const typical = Math.max(widest - 3 - Math.sqrt(widest - total / all.length), 1);
  const square = Math.round(Math.sqrt(CHARACTER_HEIGHT * typical * items.length) / typical);
  const count = Math.min(square, Math.floor((lineLength - indent) / widest), MAX_COLUMNS);
  if (count <= 1) return all;

  const columnWidths = new Array(count).fill(0);
  widths.forEach((width, at) => (columnWidths[at % count] = Math.max(columnWidths[at % count], width)));
  const rows = [];
  for (let start = 0; start < items.length; start += count) {
    const cells = items.slice(start, start + count).map((item, column, row) => {
      const padding = " ".repeat(columnWidths[column] - widths[start + column]);
      if (column === row.length - 1) return areNumbers ? padding + item : item;
      return areNumbers ? `${padding}${item}, ` : `${item}, ${padding}`;
    });
    rows.push(cells.join(""));
  }
  return [...rows, ...all.slice(items.length)];
};

module.exports = { widthOf, inColumns };
