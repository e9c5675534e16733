import { fs, store } from "#alice";

/** @type {import("#alice").Capabilities} */
export const capabilities = { read: ["workspace"], write: ["workspace"], http: ["*"], store: true };

/**
 * Writes an entry.
 * @param {string} url
 */
export async function diaryEntry(url) {
  const notes = fs.readText("notes.txt");
  const weather = [await (await fetch(url)).text(), await (await fetch(url)).text()];
  const number = Number(store.getJson("entries") ?? 0) + 1;
  store.setJson("entries", number);
  const dice = [Math.random(), crypto.getRandomValues(new Uint8Array(8)), crypto.randomUUID()];
  const entry = `${number}. ${notes}\n${weather}\nat ${Date.now()}\n${dice}\n`;
  fs.write("diary.txt", entry);
  return entry;
}
