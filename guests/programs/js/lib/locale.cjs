// The methods that depend on a locale, for American English. Any other locale is refused.

const { options, refuse } = require("./absent.cjs");

/** The order of the characters that come before the letters. */
const BEFORE_LETTERS = "\t\n\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789";
/** Letters that have no decomposed form, each with the plain letters that it is sorted by. */
const PLAIN_LETTERS = new Map(Object.entries({ ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d" }));
const CURRENCY_SIGNS = new Map(Object.entries({ USD: "$", EUR: "€", GBP: "£" }));
const MONTHS = "January February March April May June July August September October November December".split(
  " ",
);
const WEEKDAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");

/** @param {unknown} locale */
function checkLocale(locale) {
  if (!["", "en", "en-US"].includes(String(locale ?? ""))) refuse(`The locale ${locale}`);
}

/** @type {(a: string, b: string) => number} */
const order = (a, b) => Number(a > b) - Number(a < b);

/** @type {Map<string, string[]>} Sorting compares each string many times. */
const sortKeys = new Map();

/**
 * Three strings that sort as the text's letters, its accents and its case do.
 * @type {(text: string, isNumeric: boolean) => string[]}
 */
const keysOf = (text, isNumeric) => {
  const known = sortKeys.get(isNumeric + text);
  if (known) return known;
  const decomposed = (
    isNumeric ? text.replace(/\d+/g, (digits) => digits.padStart(30, "0")) : text
  ).normalize("NFD");
  const keys = ["", "", ""];
  for (const character of decomposed) {
    const [lower, isMark] = [character.toLowerCase(), character >= "\u0300" && character <= "\u036f"];
    const rank = BEFORE_LETTERS.indexOf(lower);
    if (!isMark) keys[0] += rank >= 0 ? String.fromCharCode(rank) : (PLAIN_LETTERS.get(lower) ?? lower);
    // The acute accent comes before the grave.
    keys[1] += lower === "\u0301" ? "\u02ff" : isMark || PLAIN_LETTERS.has(lower) ? lower : " ";
    if (!isMark) keys[2] += lower === character ? "a" : "b";
  }
  if (sortKeys.size > 100_000) sortKeys.clear();
  sortKeys.set(isNumeric + text, keys);
  return keys;
};

/** @type {(this: string, other: unknown, locale?: unknown, given?: unknown) => number} */
const localeCompare = function (other, locale, given) {
  if (locale !== undefined) checkLocale(locale);
  const { numeric = false, sensitivity = "variant" } = given
    ? options("localeCompare", given, ["numeric", "sensitivity"])
    : {};
  const [a, b] = [keysOf(String(this), numeric), keysOf(String(other), numeric)];
  const [byAccent, byCase] = [
    sensitivity === "variant" || sensitivity === "accent",
    sensitivity === "variant" || sensitivity === "case",
  ];
  return order(a[0], b[0]) || (byAccent && order(a[1], b[1])) || (byCase && order(a[2], b[2])) || 0;
};

/**
 * A number times 10 to the power of `shift`, rounded half up from the shortest decimal that stands for it.
 * @type {(number: number | bigint, shift: number) => bigint}
 */
const scaled = (number, shift) => {
  if (typeof number === "bigint") return number * 10n ** BigInt(shift);
  const [mantissa, exponent] = number.toExponential().split("e");
  const digits = mantissa.replace(".", "");
  const power = Number(exponent) - digits.length + 1 + shift;
  const factor = 10n ** BigInt(Math.abs(power));
  return power >= 0 ? BigInt(digits) * factor : (BigInt(digits) + factor / 2n) / factor;
};

/** @type {(this: number | bigint, locale?: unknown, given?: unknown) => string} */
const formatNumber = function (locale, given) {
  checkLocale(locale);
  const known = ["style", "currency", "minimumFractionDigits", "maximumFractionDigits", "useGrouping"];
  const {
    style = "decimal",
    currency,
    useGrouping = true,
    ...digits
  } = options("toLocaleString", given, known);
  const usual =
    new Map(Object.entries({ decimal: [0, 3], currency: [2, 2], percent: [0, 0] })).get(style) ??
    refuse(`The style ${style}`);
  const min = digits.minimumFractionDigits ?? Math.min(usual[0], digits.maximumFractionDigits ?? Infinity);
  const max = digits.maximumFractionDigits ?? Math.max(usual[1], min);
  const number = this.valueOf();
  const sign = number < 0 || Object.is(number, -0) ? "-" : "";
  const before =
    style === "currency" ? (CURRENCY_SIGNS.get(currency) ?? refuse(`The currency ${currency}`)) : "";
  let body = Number.isNaN(number) ? "NaN" : "∞";
  if (typeof number === "bigint" || Number.isFinite(number)) {
    const text = String(scaled(sign ? -number : number, max + (style === "percent" ? 2 : 0))).padStart(
      max + 1,
      "0",
    );
    const [whole, fraction] = [
      text.slice(0, text.length - max),
      text
        .slice(text.length - max)
        .replace(/0+$/, "")
        .padEnd(min, "0"),
    ];
    body = (useGrouping ? whole.replace(/\B(?=(\d{3})+$)/g, ",") : whole) + (fraction && `.${fraction}`);
  }
  return sign + before + body + (style === "percent" ? "%" : "");
};

/** @type {(name: string, style: string) => string} */
const nameIn = (name, style) =>
  style === "long" ? name : style === "short" ? name.slice(0, 3) : refuse(`The style ${style}`);
/** @type {(number: number, style?: string) => string | undefined} */
const digitsIn = (number, style) =>
  style && (style === "2-digit" ? String(number % 100).padStart(2, "0") : String(number));

/** @type {(date: Date, parts: Record<string, string>) => string} */
const formatDay = (date, { weekday, year, month, day }) => {
  if (month ? year && !day && weekday : [weekday, year, day].filter(Boolean).length > 1)
    refuse("A date with these parts");
  const [yearText, dayText] = [digitsIn(date.getFullYear(), year), digitsIn(date.getDate(), day)];
  const rest = /^(numeric|2-digit|undefined)$/.test(month)
    ? [digitsIn(date.getMonth() + 1, month), dayText, yearText].filter(Boolean).join("/")
    : [nameIn(MONTHS[date.getMonth()], month), dayText && dayText + (year ? "," : ""), yearText]
        .filter(Boolean)
        .join(" ");
  return [weekday && nameIn(WEEKDAYS[date.getDay()], weekday), rest].filter(Boolean).join(", ");
};

/** @param {Date} date */
const formatTime = (date) =>
  `${date.getHours() % 12 || 12}:${digitsIn(date.getMinutes(), "2-digit")}:${digitsIn(date.getSeconds(), "2-digit")} ${date.getHours() < 12 ? "AM" : "PM"}`;

/** @type {(method: string) => (this: Date, locale?: unknown, given?: unknown) => string} */
const dateFormatter = (method) =>
  function (locale, given) {
    checkLocale(locale);
    const parts = options(
      method,
      given,
      method === "toLocaleTimeString" ? [] : ["weekday", "year", "month", "day"],
    );
    if (Number.isNaN(this.getTime())) return "Invalid Date";
    if (Object.values(parts).some(Boolean)) return formatDay(this, parts);
    const [day, time] = [
      formatDay(this, { year: "numeric", month: "numeric", day: "numeric" }),
      formatTime(this),
    ];
    return method === "toLocaleString" ? `${day}, ${time}` : method === "toLocaleDateString" ? day : time;
  };

module.exports = { localeCompare, formatNumber, dateFormatter };
