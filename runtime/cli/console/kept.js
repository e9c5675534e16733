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
