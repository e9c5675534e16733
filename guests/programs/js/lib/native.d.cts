// What src/native.rs and src/files.rs provide. A function on files throws an error that has a `code`.

export const argv: string[];
export const env: Record<string, string | undefined>;

/** A file of this folder, as a function. */
export function library(name: string): (module: object, require: (name: string) => unknown) => void;
/** Runs a script. With `mayAwait`, it returns a promise of `{ value }`. */
export function evaluate<T>(source: string, name: string, mayAwait: boolean): T;
export function setHooks(hooks: {
  resolve(importer: string, specifier: string): string;
  source(name: string): string;
  describe(name: string, meta: object): void;
  rejected(promise: object, reason: unknown, isHandled: boolean): void;
}): void;
export function runJobs(): void;
export function promiseState(promise: object): ["pending" | "fulfilled" | "rejected", unknown];
export function sleep(milliseconds: number): void;
export function exit(status: number): never;

/** The text must be well formed. */
export function encode(text: string): Uint8Array<ArrayBuffer>;
export function decode(bytes: Uint8Array, isStrict: false): string;
/** With `isStrict`, bytes that are not UTF-8 give `undefined`. */
export function decode(bytes: Uint8Array, isStrict: boolean): string | undefined;
export function random(length: number): Uint8Array<ArrayBuffer>;
/** The parts of an address after one of them is set, or `undefined` if it is no URL. */
export function parseUrl(
  address: string,
  base: string | undefined,
  part: string,
  value: string,
): Record<string, string> | undefined;
/** Calls a tool. Its arguments and its output are JSON. */
export function invoke(tool: string, args: string): string;

export function open(path: string, flags: string): number;
export function close(descriptor: number): void;
export function read(descriptor: number, max: number | undefined): Uint8Array<ArrayBuffer>;
export function write(descriptor: number, data: string | Uint8Array): number;
export function stat(
  path: string,
  followsLink: boolean,
): { mode: number; size: number; atimeMs: number; mtimeMs: number };
export function names(folder: string): string[];
export function hiddenNames(folder: string): string[];
export function mkdir(path: string): void;
export function rmdir(path: string): void;
export function unlink(path: string): void;
export function rename(from: string, to: string): void;
export function chmod(path: string, mode: number): void;
export function readlink(path: string): string;
export function realpath(path: string): string;
export function cwd(): string;
export function chdir(path: string): void;

declare global {
  // QuickJS has these beside the language's own.
  const performance: { now(): number };
  function queueMicrotask(callback: () => void): void;
}
