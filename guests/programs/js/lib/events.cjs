// `node:events`.

/** @typedef {string | symbol} Name */

class EventEmitter {
  static EventEmitter = EventEmitter;

  /** @type {(emitter: EventEmitter, name: Name) => Promise<unknown[]>} */
  static once = (emitter, name) =>
    new Promise((resolve, reject) => {
      emitter.once(name, (/** @type {unknown[]} */ ...args) => resolve(args));
      if (name !== "error") emitter.once("error", reject);
    });

  /** @type {Map<Name, { listener: Function, isOnce: boolean }[]>} Each list is replaced and never changed. */
  #entries = new Map();

  /** @param {Name} name */
  #of(name) {
    return this.#entries.get(name) ?? [];
  }

  /**
   * @param {Name} name
   * @param {Function} listener
   */
  on(name, listener, isOnce = false) {
    if (typeof listener !== "function")
      throw new TypeError('The "listener" argument must be of type function');
    this.#entries.set(name, [...this.#of(name), { listener, isOnce }]);
    return this;
  }

  /** @type {(name: Name, listener: Function) => this} */
  once(name, listener) {
    return this.on(name, listener, true);
  }

  /** @type {(name: Name, listener: Function) => this} */
  off(name, listener) {
    const last = this.#of(name).findLast((entry) => entry.listener === listener);
    this.#entries.set(
      name,
      this.#of(name).filter((entry) => entry !== last),
    );
    return this;
  }

  /** @type {(name: Name, listener: Function) => this} */
  addListener(name, listener) {
    return this.on(name, listener);
  }

  /** @type {(name: Name, listener: Function) => this} */
  removeListener(name, listener) {
    return this.off(name, listener);
  }

  /** @param {Name} [name] */
  removeAllListeners(name) {
    if (name === undefined) this.#entries.clear();
    else this.#entries.delete(name);
    return this;
  }

  /** @type {(name: Name, ...args: unknown[]) => boolean} */
  emit(name, ...args) {
    const entries = this.#of(name);
    if (name === "error" && entries.length === 0) throw args[0];
    for (let at = 0; at < entries.length; at++) {
      if (entries[at].isOnce)
        this.#entries.set(
          name,
          this.#of(name).filter((entry) => entry !== entries[at]),
        );
      entries[at].listener.apply(this, args);
    }
    return entries.length > 0;
  }

  /** @param {Name} name */
  listeners(name) {
    return this.#of(name).map((entry) => entry.listener);
  }

  /** @param {Name} name */
  listenerCount(name) {
    return this.#of(name).length;
  }

  eventNames() {
    return [...this.#entries.keys()].filter((name) => this.#of(name).length > 0);
  }

  /** There is no limit to raise. */
  setMaxListeners() {
    return this;
  }
}

module.exports = EventEmitter;
