// The address after `#/`, which names a view and what it shows.

import { Store } from "./store.js";
import { useLayoutEffect } from "./vendor/preact.js";

export const route = new Store(/** @type {{ name: string, path: string[], title?: string }} */ ({ name: "", path: [] }));

export function readAddress() {
  const [name, ...path] = location.hash.slice(2).split("/");
  try {
    route.set({ name, path: path.map(decodeURIComponent) });
  } catch {
    route.set({ name, path: [] });
  }
}

/** @param {string[]} parts */
export const href = (...parts) => `#/${parts.map(encodeURIComponent).join("/")}`;

/** Puts a title on the page and its tab, in place of the view's label. @param {string | undefined} title */
export function useTitle(title) {
  useLayoutEffect(() => {
    route.set({ title });
    return () => route.set({ title: undefined });
  }, [title]);
}
