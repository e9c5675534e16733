import { fs } from "#alice";

/** @type {import("#alice").Capabilities} */
export const capabilities = { read: ["workspace"], write: ["workspace"], http: ["*"] };

/**
 * Reads a file.
 * @param {string} path
 * @readOnly
 */
export function probeRead(path) {
  return fs.readText(path);
}

/**
 * Writes a file.
 * @param {string} path
 * @param {string} content
 */
export function probeWrite(path, content) {
  fs.write(path, content);
  return `Wrote ${path}.`;
}

/**
 * Fetches a URL.
 * @param {string} url
 * @readOnly
 */
export async function probeFetch(url) {
  return (await fetch(url)).text();
}

/**
 * Never returns.
 * @readOnly
 */
export function probeSpin() {
  for (;;);
}

/**
 * Crashes.
 * @readOnly
 */
export function probeTrap() {
  return boil();
}

function boil() {
  throw new Error("the kettle is empty");
}
