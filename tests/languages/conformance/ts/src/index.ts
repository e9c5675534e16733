import { type Capabilities, fs, metadata, Output, programs, repository } from "#alice";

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

const text = (bytes: Uint8Array): string => new TextDecoder().decode(bytes);

/** Runs a program in `pot`, and fails as it does. */
export function probeRun(name: string, words: string[], input: string): Output {
  const { stdout, stderr, status } = programs.run(name, words, { input, env: { TEA: "green" }, cwd: "pot" });
  return new Output(`${text(stdout)}|${text(stderr)}|${status}`, { isError: status !== 0 });
}

/**
 * Breaks the pipe of `yes`.
 * @readOnly
 */
export function probePipe(): [boolean, number] {
  const process = programs.spawn("yes", ["tea"]);
  programs.wait([process]);
  process.closeOutput();
  for (;;) {
    const event = process.next();
    if (event?.type === "exited") return [programs.names().includes("yes"), event.status];
  }
}

/** Changes a file's mode. */
export function probeMode(path: string, mode: number): [number, number, string[]] {
  const before = metadata.mode(path);
  metadata.setMode(path, mode);
  return [before, metadata.mode(path), metadata.hiddenNames("pot")];
}

/**
 * Reads a file of the repository in `pot`.
 * @readOnly
 */
export function probeGit(path: string): object {
  const git = repository.open("pot");
  const head = git.references().find(({ name }) => name === "refs/heads/main")?.target ?? "";
  const found = {
    root: git.summary().root,
    ids: git.findIds(head.slice(0, 8)),
    commit: text(git.readObject(head).data),
    checkout: git.lastCheckout()?.name,
    tree: git.listTree(head).map(({ name, isHidden }) => [name, isHidden]),
    index: git.listIndex().map((entry) => [entry.path, entry.hidden !== undefined]),
    committed: text(git.readFile(head, path)),
    indexed: text(git.readIndexed(path)),
    isFolder: git.isFolder(".env"),
  };
  git.close();
  return found;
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
