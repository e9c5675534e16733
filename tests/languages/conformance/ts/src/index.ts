import { type Capabilities, fs } from "#alice";

export const capabilities: Capabilities = { read: ["workspace"], write: ["workspace"], http: ["*"] };

/**
 * Reads a file.
 * @readOnly
 */
export function probeRead(path: string): string {
  return fs.readText(path);
}

/** Writes a file. */
export function probeWrite(path: string, content: string): string {
  fs.write(path, content);
  return `Wrote ${path}.`;
}

/**
 * Fetches a URL.
 * @readOnly
 */
export async function probeFetch(url: string): Promise<string> {
  return (await fetch(url)).text();
}

/**
 * Never returns.
 * @readOnly
 */
export function probeSpin(): never {
  for (;;);
}

/**
 * Crashes.
 * @readOnly
 */
export function probeTrap(): string {
  return boil();
}

function boil(): never {
  throw new Error("the kettle is empty");
}
