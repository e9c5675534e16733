import { adopt, attempt, bytesOf, drop, imported, millis } from "./bindings.js";
import { Failure } from "./failure.js";
import { absolute } from "./mounts.js";

/** @import { RawProcess } from "./imports.js" */
/** @import { ProcessEvent, SpawnOptions } from "./types.js" */

/** The most that one `write` takes. */
const MAX_WRITE_BYTES = 1 << 20;

/** @type {WeakMap<Process, RawProcess>} */
const handles = new WeakMap();

/**
 * @param {Process} process
 * @returns {RawProcess}
 */
function handleOf(process) {
  const raw = handles.get(process);
  if (!raw) throw new Failure("The process is closed.", "unavailable");
  return raw;
}

/** @param {number | undefined} ms */
const limit = (ms) => (ms === undefined ? ms : millis(ms));

/** A program that runs beside the addon. */
export class Process {
  /** @param {RawProcess} raw */
  constructor(raw) {
    handles.set(this, raw);
  }

  /**
   * Waits for its next event. `undefined` means that the time ran out.
   * @param {number} [timeoutMs]
   * @returns {ProcessEvent | undefined}
   */
  next(timeoutMs) {
    const event = handleOf(this).next(limit(timeoutMs));
    if (event?.tag === "exited") return { type: "exited", status: event.val };
    if (event?.tag === "wants-input") return { type: "wants-input" };
    return event && { type: event.tag, data: adopt(event.val) };
  }

  /**
   * Answers `wants-input`, with up to 1 MiB. No bytes end the input.
   * @param {string | Uint8Array} data
   */
  write(data) {
    attempt(() => handleOf(this).write(bytesOf(data)));
  }

  /** Its next write to its standard output ends it with status 141. */
  closeOutput() {
    handleOf(this).closeOutput();
  }

  /** Stops it, if it still runs. */
  close() {
    const raw = handles.get(this);
    handles.delete(this);
    if (raw) drop(raw);
  }
}

/** Runs programs. The bundled ones need no grant, and those that the operator added need `programs`. */
export const programs = {
  /**
   * In order. Of those that the operator added, it has the ones that the manifest requests.
   * @returns {string[]}
   */
  names: () => adopt(imported("programs").names()),

  /**
   * @param {string} name
   * @param {string[]} [args]
   * @param {SpawnOptions} [options]
   * @returns {Process}
   */
  spawn(name, args = [], { env = {}, cwd } = {}) {
    const directory = cwd === undefined ? cwd : absolute(cwd);
    const command = { name, arguments: args, environment: Object.entries(env), directory };
    return new Process(attempt(() => imported("programs").spawn(command)));
  },

  /**
   * Waits until one of the processes has an event, or the time runs out.
   * @param {Process[]} processes
   * @param {number} [timeoutMs]
   * @returns {void}
   */
  wait: (processes, timeoutMs) => imported("programs").wait(processes.map(handleOf), limit(timeoutMs)),

  /**
   * Runs a program to its end on `input`, and keeps all that it writes.
   * @param {string} name
   * @param {string[]} [args]
   * @param {SpawnOptions & { input?: string | Uint8Array }} [options]
   * @returns {{ stdout: Uint8Array, stderr: Uint8Array, status: number }}
   */
  run(name, args = [], { input = "", ...options } = {}) {
    let unsent = bytesOf(input);
    /** @type {{ stdout: Uint8Array[], stderr: Uint8Array[] }} */
    const written = { stdout: [], stderr: [] };
    const process = programs.spawn(name, args, options);
    try {
      for (;;) {
        const event = process.next();
        if (event?.type === "exited") {
          return { stdout: join(written.stdout), stderr: join(written.stderr), status: event.status };
        } else if (event?.type === "wants-input") {
          process.write(unsent.slice(0, MAX_WRITE_BYTES));
          unsent = unsent.subarray(MAX_WRITE_BYTES);
        } else if (event) {
          written[event.type].push(event.data);
        }
      }
    } finally {
      process.close();
    }
  },
};

/**
 * @param {Uint8Array[]} chunks
 * @returns {Uint8Array}
 */
function join(chunks) {
  const whole = new Uint8Array(chunks.reduce((size, chunk) => size + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    whole.set(chunk, offset);
    offset += chunk.length;
  }
  return whole;
}
