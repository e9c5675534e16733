// What each route gives, as far as the page reads it. The browser tests check every reply against these types.

import type { Children } from "./vendor/preact.js";
import type { Addon, ViewGets, ViewPosts, ViewStreams } from "./views/types.js";

export type * from "./views/types.js";

export interface Gets extends ViewGets {
  "api/status": Status;
  "api/events": LogEvent[];
  "api/approvals": Approval[];
  "api/changes": AppliedChange[];
  "api/conversations": Conversation[];
  "api/conversations/timeline": Timeline;
  "api/conversations/call": CallDetails;
  "api/conversations/export": string;
  [approval: `api/approvals/${string}`]: Approval;
  [change: `api/changes/${string}`]: AppliedChange & { diff: string | null };
}

export interface Posts extends ViewPosts {
  "api/kill": object;
  "api/resume": object;
  "api/undo": AppliedChange;
  "api/markdown": MarkdownStep[][];
  "api/calls": { outcome?: { text: string; attachments?: Attachment[] } };
  "api/forget": { damagedCopies: string[] };
  "api/conversations/rename": object;
  "api/conversations/resend": object;
  "api/chat": object;
  "api/chat/stop": object;
  "api/chat/media": Attachment;
  [answer: `api/approvals/${string}`]: Approval;
}

export interface Streams extends ViewStreams {
  "api/conversations/events": ChatEvent;
}

export type Attachment = { id: string; name: string; mediaType: string; size: number };
export type Sender = { id: string; name?: string };
export type Place = { connector: string; chat: string };
export type Conversation = Place & { updatedAt: string; title: string | null; excerpt: string | null };

export type Status = {
  status: "ok" | "degraded" | "killed";
  identity: string;
  problems: string[];
  stopped: string[];
  model: { provider: string; name: string; starter: boolean } | null;
  modelStatus: { state: string; bytes?: number; done?: number; total?: number; cause?: string } | null;
  addons: Addon[];
};

export type ChangedFile = { path: string; action: "added" | "changed" | "deleted" | "moved"; from?: string | null; added: number; removed: number };

export type Approval = Place & {
  id: string;
  state: "pending" | "approved" | "denied" | "expired" | "cancelled";
  kind: "changes" | "request" | "host" | "mcp";
  addon: string;
  tool: string;
  sender: Sender | null;
  title: string;
  preview: string;
  files?: ChangedFile[];
  draft?: string | null;
  failure?: string;
  folder: string | null;
  expiresAt: string;
};

export type AppliedChange = Place & {
  id: string;
  appliedAt: string;
  title: string;
  files: string[];
  undone: boolean;
  undoable: boolean;
  reason: string | null;
  irreversible: string[];
};

type Said = { id: string; at: string; turn: string | null; text: string; files: Attachment[]; markdown: MarkdownStep[] | null };

export type CallEntry = Said & {
  kind: "call";
  record: string;
  call: string;
  tool: string;
  status: "queued" | "running" | "waiting" | "staged" | "done" | "denied" | "expired" | "stopped" | "failed" | "ended";
  elapsedMs: number | null;
};

export type Fate = "applied" | "denied" | "expired" | "stale" | "shelved" | "resumed" | "dropped" | "superseded";

export type Entry = CallEntry | Said & (
  | { kind: "message"; sender: Sender | null; isCommand: boolean; isQueued: boolean; transcript: string | null; recalledNotes: number }
  | { kind: "reply"; isAnswer: boolean }
  | { kind: "unfinished"; isStopped: boolean; cause: string }
  | { kind: "draft"; fate: Fate; draft: string | null; change: string | null; written: string[] }
  | { kind: "note"; subtype: string }
  | { kind: "output" | "notification" | "divider" }
);

export type Timeline = { title: string | null; entries: Entry[]; before: number | null; cursor: string; working: string[]; isWaiting: boolean };
export type CallReport = { addon: string; fuel: number; peakMemory: number; elapsedMs: number; denials: string[] };
export type CallDetails = { arguments: unknown; result: string | null; report: CallReport | null; files: Attachment[] };

export type ChatEvent = { cursor: string; turn: string | null } & (
  | { type: "record"; record: { uuid: string; type: string } }
  | { type: "delta"; draft: string; text: string }
  | { type: "status"; text: string }
  | { type: "turn"; state: string }
  | { type: "approval" | "reset" }
);

export type LogEvent = { seq: number; ts: number; type: string; payload: Record<string, unknown> };

export type MarkdownTag = { tag: string; href?: string; image?: boolean; language?: string | null; start?: number; align?: string };
export type MarkdownStep = string | MarkdownTag | null;

/** `path` is the rest of the address. */
export type View = (props: { path: string[] }) => Children;
