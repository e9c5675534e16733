// The part of the WIT that the SDK calls, as the engine binds it. JSON documents are strings here.
import type { IndexEntry, Reference, RepositorySummary, TreeEntry } from "./types.js";

export type RawFrame =
  | { tag: "text"; val: string }
  | { tag: "binary"; val: Uint8Array }
  | { tag: "close"; val: { code: number; reason: string } };

export interface RawSocket {
  send(frame: RawFrame): void;
  receive(timeoutMs: number): RawFrame | undefined;
}

export interface RawSubscription {
  next(timeoutMs: number): string[] | undefined;
}

export interface RawProcess {
  next(
    timeoutMs: number | undefined,
  ): { tag: "stdout" | "stderr"; val: Uint8Array } | { tag: "wants-input" } | { tag: "exited"; val: number } | undefined;
  write(bytes: Uint8Array): void;
  closeOutput(): void;
}

export interface RawReader {
  summary(): Omit<RepositorySummary, "packedObjects"> & { packedObjects: bigint };
  references(): Reference[];
  lastCheckout(): { name: string; id: string } | undefined;
  findIds(prefix: string): string[];
  readObject(id: string): { tag: "commit" | "tag"; val: Uint8Array };
  listTree(commit: string, path: string): TreeEntry[];
  readFile(commit: string, path: string): Uint8Array;
  listIndex(): IndexEntry[];
  readIndexed(path: string, stage: number): Uint8Array;
  isFolder(path: string): boolean;
}

export interface OpenFlags {
  create?: boolean;
  directory?: boolean;
  truncate?: boolean;
}

export interface RawStat {
  type: string;
  size: bigint;
  dataModificationTimestamp?: { seconds: bigint; nanoseconds: number };
}

export interface Descriptor {
  openAt(
    follow: { symlinkFollow: boolean },
    path: string,
    how: OpenFlags,
    use: { read?: boolean; write?: boolean },
  ): Descriptor;
  read(length: bigint, offset: bigint): [Uint8Array, boolean];
  write(bytes: Uint8Array, offset: bigint): bigint;
  stat(): RawStat;
  statAt(follow: { symlinkFollow: boolean }, path: string): RawStat;
  readDirectory(): { readDirectoryEntry(): { type: string; name: string } | undefined };
  createDirectoryAt(path: string): void;
  removeDirectoryAt(path: string): void;
  unlinkFileAt(path: string): void;
  renameAt(from: string, mount: Descriptor, to: string): void;
}

export interface Imports {
  fs: { getDirectories(): [Descriptor, string][] };
  config: { settings(): string; context(): string };
  store: {
    get(key: string): Uint8Array | undefined;
    set(key: string, value: Uint8Array): void;
    delete(key: string): void;
    keys(prefix: string): string[];
    compareAndSwap(key: string, expected: Uint8Array | undefined, value: Uint8Array | undefined): boolean;
  };
  websocket: { connect(url: string, headers: [string, string][]): RawSocket };
  runtime: {
    dispatch(message: string): string;
    subscribe(chat: string, cursor: string | undefined): RawSubscription;
    history(query: string): string;
    chats(): string;
    getTurn(id: string): string;
    awaitTurn(id: string, timeoutMs: number): string;
    cancel(chat: string, turn: string | undefined): number;
    answerApproval(answer: string): string;
    putMedia(name: string, mediaType: string, data: Uint8Array): string;
    getMedia(id: string): Uint8Array;
    alive(withinMs: number): void;
  };
  memory: {
    save(text: string): string;
    search(query: string, limit: number): string;
    forget(id: string): void;
    searchSessions(query: string, limit: number): string;
  };
  schedule: { add(job: string): string; jobs(): string; remove(id: string): void };
  notify: { post(notification: string): void };
  skills: {
    search(query: string, limit: number): string;
    read(name: string, path: string | undefined): string;
    run(name: string, args: string[]): string;
    save(skill: string): string;
  };
  catalog: { available(): string; invoke(name: string, args: string): string };
  programs: {
    names(): string[];
    spawn(command: { name: string; arguments: string[]; environment: [string, string][]; directory?: string }): RawProcess;
    wait(processes: RawProcess[], timeoutMs: number | undefined): void;
  };
  metadata: {
    mode(path: string): number;
    setMode(path: string, mode: number): void;
    hiddenNames(folder: string): string[];
  };
  repository: { Reader: { open(folder: string): RawReader } };
}
