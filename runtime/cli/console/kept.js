// What was typed and not sent yet. The browser keeps it until it is sent or the owner signs out.

import { useState } from "./vendor/preact.js";

export const PREFIX = "alice-kept/";

/** @template T @param {string} key @param {T} empty @returns {T} */
export function readKept(key, empty) {
  try {
    return JSON.parse(localStorage.getItem(PREFIX + key) ?? "null") ?? empty;
  } catch {
    return empty;
  }
}

/** @template T @param {string} key @param {T} value @param {T} empty */
export function keep(key, value, empty) {
  try {
    if (JSON.stringify(value) === JSON.stringify(empty)) localStorage.removeItem(PREFIX + key);
    else localStorage.setItem(PREFIX + key, JSON.stringify(value));
  } catch {
    // The browser's storage is full. The text is still on the page.
  }
}

/** @type {Promise<IDBDatabase> | undefined} */
let database;

/** @template T @param {IDBRequest<T>} request @returns {Promise<T>} */
const resultOf = (request) => new Promise((resolve, reject) => Object.assign(request, { onsuccess: () => resolve(request.result), onerror: () => reject(request.error) }));

async function openDatabase() {
  const request = indexedDB.open(PREFIX);
  request.onupgradeneeded = () => request.result.createObjectStore("files");
  return resultOf(request);
}

/** If the browser refuses, a file lasts only as long as the page. @template T @param {(files: IDBObjectStore) => IDBRequest<T>} use */
function withFiles(use) {
  database ??= openDatabase();
  return database.then((opened) => resultOf(use(opened.transaction("files", "readwrite").objectStore("files")))).catch(() => undefined);
}

/** The files that are attached and not uploaded yet. */
export const keptFiles = {
  put: (/** @type {string} */ key, /** @type {File} */ file) => withFiles((files) => files.put(file, key)),
  /** @param {string} key @returns {Promise<File | undefined>} */
  get: (key) => withFiles((files) => files.get(key)),
  delete: (/** @type {string} */ key) => withFiles((files) => files.delete(key)),
  clear: () => withFiles((files) => files.clear()),
};

/**
 * A `useState` that outlives the view and a reload. Setting it to `empty` forgets it. Never use it for a secret.
 * @template T @param {string} key @param {T} empty @returns {[T, (value: T) => void]}
 */
export function useKept(key, empty) {
  const [latest, setLatest] = useState(/** @type {{ key: string, value: T } | undefined} */ (undefined));
  return [latest?.key === key ? latest.value : readKept(key, empty), (value) => {
    keep(key, value, empty);
    setLatest({ key, value });
  }];
}
