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
  "api/conversations/history": History;
  "api/conversations/turns": OpenTurn[];
}

export interface Posts extends ViewPosts {
  "api/kill": object;
  "api/resume": object;
  "api/undo": AppliedChange;
  "api/markdown": MarkdownStep[][];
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
export type Conversation = Place & { updatedAt: string };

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

export type Block = {
  type: string;
  text?: string;
  id?: string;
  name?: string;
  input?: unknown;
  tool_use_id?: string;
  content?: unknown;
  is_error?: boolean;
};

export type CallFacts = { addon: string; fuel?: number; peakMemory?: number; elapsedMs?: number; denials?: string[] };

export type SessionLine = {
  type: string;
  subtype?: string;
  summary?: string;
  outcome?: string;
  said?: string;
  message: { role: string; content: string | Block[] };
  uuid: string;
  timestamp: string;
  turn?: string;
  sender?: Sender;
  attachments?: Attachment[];
  call?: CallFacts;
};

export type History = { records: SessionLine[]; before?: string; cursor: string };
export type OpenTurn = { id: string; state: string; queued: string | null };

export type ChatEvent = { cursor: string; turn: any } & (
  | { type: "record"; record: SessionLine }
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
/** Draws a view. The signal fires when the owner leaves it. */
export type LegacyView = (path: string[], signal: AbortSignal) => { title: string; element: HTMLElement };
