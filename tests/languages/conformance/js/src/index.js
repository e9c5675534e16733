import { fs, metadata, Output, programs, repository } from "#alice";

/** @type {import("#alice").Capabilities} */
export const capabilities = { read: ["workspace"], write: ["workspace"], http: ["*"] };

/**
 * Reads a file.
 * @param {string} path
 * @readOnly
 */
export function probeRead(path) {
  return fs.readText(path);
}

/**
 * Writes a file.
 * @param {string} path
 * @param {string} content
 */
export function probeWrite(path, content) {
  fs.write(path, content);
  return `Wrote ${path}.`;
}

/**
 * Fetches a URL.
 * @param {string} url
 * @readOnly
 */
export async function probeFetch(url) {
  return (await fetch(url)).text();
}

/** @param {Uint8Array} bytes */
const text = (bytes) => new TextDecoder().decode(bytes);

/**
 * Runs a program in `pot`, and fails as it does.
 * @param {string} name
 * @param {string[]} words
 * @param {string} input
 */
export function probeRun(name, words, input) {
  const { stdout, stderr, status } = programs.run(name, words, { input, env: { TEA: "green" }, cwd: "pot" });
  return new Output(`${text(stdout)}|${text(stderr)}|${status}`, { isError: status !== 0 });
}

/**
 * Breaks the pipe of `yes`.
 * @readOnly
 */
export function probePipe() {
  const process = programs.spawn("yes", ["tea"]);
  programs.wait([process]);
  process.closeOutput();
  for (;;) {
    const event = process.next();
    if (event?.type === "exited") return [programs.names().includes("yes"), event.status];
  }
}

/**
 * Changes a file's mode.
 * @param {string} path
 * @param {number} mode
 */
export function probeMode(path, mode) {
  const before = metadata.mode(path);
  metadata.setMode(path, mode);
  return [before, metadata.mode(path), metadata.hiddenNames("pot")];
}

/**
 * Reads a file of the repository in `pot`.
 * @param {string} path
 * @readOnly
 */
export function probeGit(path) {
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
export function probeSpin() {
  for (;;);
}

/**
 * Crashes.
 * @readOnly
 */
export function probeTrap() {
  return boil();
}

function boil() {
  throw new Error("the kettle is empty");
}
