// The event loop: ticks, promises, timers, uncaught errors and the exit.

const native = require("./native.cjs");

const MAX_DELAY = 2 ** 31 - 1;
/** Node's exit status for a top-level await that never settles. */
const UNSETTLED = 13;

/** @type {(() => void)[]} */
const ticks = [];
/** @type {Timeout[]} The first is due first. */
const timers = [];
/** @type {Map<object, unknown>} The promises that were rejected with no handler, and why. */
const rejections = new Map();
/** @type {{ process?: { emit(event: string, ...args: unknown[]): boolean, exitCode: unknown } }} Set once it is used. */
const shared = {};
let lastId = 0;
let isExiting = false;

class Timeout {
  id = ++lastId;
  due = 0;
  isReferenced = true;

  /**
   * @param {Function} callback
   * @param {unknown[]} args
   * @param {number} delay
   * @param {boolean} repeats
   */
  constructor(callback, args, delay, repeats) {
    if (typeof callback !== "function")
      throw new TypeError('The "callback" argument must be of type function');
    this.run = () => callback.apply(this, args);
    this.delay = delay;
    this.repeats = repeats;
    this.schedule();
  }

  schedule() {
    this.due = performance.now() + this.delay;
    timers.splice(timers.findLastIndex((other) => other.due <= this.due) + 1, 0, this);
    return this;
  }

  refresh() {
    clear(this);
    return this.schedule();
  }

  ref() {
    this.isReferenced = true;
    return this;
  }

  unref() {
    this.isReferenced = false;
    return this;
  }

  hasRef() {
    return this.isReferenced;
  }

  [Symbol.toPrimitive]() {
    return this.id;
  }
}

/** @param {unknown} timer */
function clear(timer) {
  const id = Number(timer);
  const index = timers.findIndex((other) => other.id === id);
  if (index >= 0) timers.splice(index, 1);
}

/** @param {unknown} status */
function exit(status) {
  const { process } = shared;
  if (process && !isExiting) {
    isExiting = true;
    process.exitCode = status ?? process.exitCode;
    guarded(() => process.emit("exit", process.exitCode ?? 0));
    status = process.exitCode;
  }
  return native.exit(Number(status ?? 0) & 255);
}

/** @param {unknown} error */
function uncaught(error) {
  try {
    if (!isExiting && shared.process?.emit("uncaughtException", error)) return;
  } catch (next) {
    error = next;
  }
  const text = require("./inspect.cjs")(error);
  native.write(2, `${error instanceof Error ? "" : "Uncaught "}${text}\n`.toWellFormed());
  exit(1);
}

/** @param {() => unknown} action */
function guarded(action) {
  try {
    action();
  } catch (error) {
    uncaught(error);
  }
}

/**
 * Runs one task, and all the ticks and promises that follow from it.
 * @param {() => unknown} task
 */
function step(task) {
  guarded(task);
  for (;;) {
    while (ticks.length > 0) ticks.splice(0).forEach(guarded);
    guarded(native.runJobs);
    if (ticks.length > 0) continue;
    if (rejections.size === 0) return;
    const [[promise, reason]] = rejections;
    rejections.delete(promise);
    guarded(() => shared.process?.emit("unhandledRejection", reason, promise) || uncaught(reason));
  }
}

/** @param {() => Promise<unknown> | undefined} start Returns a promise if the script may await at its top level. */
function run(start) {
  let isWaiting = false;
  step(() => {
    const finished = start()?.catch(uncaught);
    isWaiting = finished !== undefined;
    finished?.then(() => (isWaiting = false));
  });
  const hasWork = () => timers.some((timer) => timer.isReferenced);
  do {
    while (hasWork()) {
      const [timer] = timers.splice(0, 1);
      while (timer.due > performance.now()) native.sleep(timer.due - performance.now());
      if (timer.repeats) timer.schedule();
      step(timer.run);
    }
    step(() => shared.process?.emit("beforeExit", shared.process.exitCode ?? 0));
  } while (hasWork());
  if (isWaiting) native.write(2, "js: the script ended while a top-level await was still waiting\n");
  exit(isWaiting ? UNSETTLED : undefined);
}

/** @param {unknown} delay */
const delayOf = (delay) => (Number(delay) >= 1 && Number(delay) <= MAX_DELAY ? Number(delay) : 1);
const queueJob = queueMicrotask;

const globals = {
  /** @type {(callback: Function, delay?: unknown, ...args: unknown[]) => Timeout} */
  setTimeout: (callback, delay, ...args) => new Timeout(callback, args, delayOf(delay), false),
  /** @type {(callback: Function, delay?: unknown, ...args: unknown[]) => Timeout} */
  setInterval: (callback, delay, ...args) => new Timeout(callback, args, delayOf(delay), true),
  /** @type {(callback: Function, ...args: unknown[]) => Timeout} */
  setImmediate: (callback, ...args) => new Timeout(callback, args, 0, false),
  clearTimeout: clear,
  clearInterval: clear,
  clearImmediate: clear,
  /** @param {() => void} callback */
  queueMicrotask: (callback) => queueJob(() => guarded(callback)),
};

/** @type {(callback: Function, ...args: unknown[]) => void} */
const nextTick = (callback, ...args) => void ticks.push(() => callback(...args));

/** @type {(promise: object, reason: unknown, isHandled: boolean) => void} */
const rejected = (promise, reason, isHandled) =>
  void (isHandled ? rejections.delete(promise) : rejections.set(promise, reason));

module.exports = { run, exit, globals, nextTick, rejected, shared };
