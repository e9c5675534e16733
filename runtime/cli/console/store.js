// State that lives outside the components, which are drawn again when it changes.

import { useLayoutEffect, useState } from "./vendor/preact.js";

/** @template {object} T */
export class Store {
  /** @type {Set<() => void>} */
  #listeners = new Set();

  /** @param {T} value */
  constructor(value) {
    this.value = value;
  }

  /** @param {Partial<T>} changed */
  set(changed) {
    this.value = { ...this.value, ...changed };
    this.#listeners.forEach((listener) => listener());
  }

  /** Returns the function that ends it. @param {() => void} listener */
  subscribe(listener) {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }
}

/** @template {object} T @param {Store<T>} store */
export function useStore(store) {
  const [, show] = useState(store.value);
  useLayoutEffect(() => {
    show(store.value);
    return store.subscribe(() => show(store.value));
  }, [store]);
  return store.value;
}
