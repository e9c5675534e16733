// The documents that the gateway sends, as far as the page reads them.

export type Attachment = { id: string; name: string; mediaType: string; size: number };
export type Sender = { id: string; name?: string };
export type Place = { connector: string; chat: string };
export type Conversation = Place & { updatedAt: string };
export type Grants = Record<string, boolean | string[]>;

export type Addon = {
  name: string;
  state: "disabled" | "loading" | "ready" | "held" | "failed" | "killed";
  cause: string | null;
  kinds: string[];
  version: string | null;
  description: string | null;
  digest: string | null;
  channel: string | null;
  approval: string;
  requested: Grants | null;
  connectorRequested: Grants | null;
  granted: Grants;
  used: string[];
  tools: string[];
  skipped: string[];
};

export type Spent = { input: number; output: number; cost: number };
export type Usage = { days: (Spent & { day: string })[]; limit: number; shares: (Spent & { name: string; limit: number })[] };

export type Job = {
  id: string;
  prompt: string;
  schedule: string;
  timeZone: string;
  to: string | null;
  next: string[];
  stranger: string | null;
  lastError: string | null;
  write: string[];
  fetch: string[];
  warning?: string;
  lastRun?: { at: string; state: string; text: string };
};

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

export type ChatEvent = { cursor: string; turn: string } & (
  | { type: "record"; record: SessionLine }
  | { type: "delta"; draft: string; text: string }
  | { type: "status"; text: string }
  | { type: "turn"; state: string }
  | { type: "approval" | "reset" }
);

export type LogEvent = { seq: number; ts: number; type: string; payload: Record<string, unknown> };

export type MarkdownTag = { tag: string; href?: string; image?: boolean; language?: string; start?: number; align?: string };
export type MarkdownStep = string | MarkdownTag | null;

/** Draws a view. The signal fires when the owner leaves it. */
export type View = (path: string[], signal: AbortSignal) => { title: string; element: HTMLElement };
