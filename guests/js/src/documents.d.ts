// The JSON documents of wit/schema/ in Alice's repository. Expect fields and values that are not here yet.

export type Json = string | number | boolean | null | Json[] | { [key: string]: Json };

/** What an addon requests. A call gets what is both requested here and granted in alice.toml. */
export interface Capabilities {
  /** Mounts, such as `workspace`, or `*` for whichever are granted. */
  read?: string[];
  write?: string[];
  /** Rules such as `GET api.example.com/v1`. `{name}` stands for the value of that setting. */
  http?: string[];
  websocket?: string[];
  store?: boolean;
  memory?: boolean;
  /** Searching earlier conversations. */
  sessions?: boolean;
  schedule?: boolean;
  notify?: boolean;
  skills?: boolean;
  /** Other addons' tools, or `*` for whichever are granted. */
  tools?: string[];
  /** For a connector: passing on the owner's answer to an approval. */
  approvals?: boolean;
  /** For a connector: having its chats count as the owner's. */
  owner?: boolean;
  /** Programs that the operator added. */
  programs?: string[];
  /** The SDK fills this in from the connector's routes. */
  routes?: string[];
}

/** Where the host puts a secret: a host, and one of `header`, `path`, `query` and `json`. */
export interface Place {
  host: string;
  header?: string;
  /** Goes before the secret, as `Bearer ` does. */
  prefix?: string;
  path?: string;
  query?: string;
  json?: string;
}

export interface Route {
  path: string;
  /** `token` admits this connector's own tokens, and the owner's. */
  access: "owner" | "token" | "public";
}

export interface Context {
  instance: { id: string; handle: string; version: string; publicUrl?: string };
  /** An IANA name. */
  timeZone: string;
  /** The names of this addon's secrets that are set. */
  secrets?: string[];
  /** The first is the working mount. */
  mounts?: { name: string; writable: boolean }[];
}

export interface Tool {
  name: string;
  description: string;
  inputSchema: Json;
  readOnly: boolean;
  offeredWith?: string[];
}

export interface ToolOutput {
  /** What the model reads. */
  text: string;
  data?: Json;
  /** `data` is base64. */
  attachments?: { name: string; mediaType: string; data: string }[];
  /** Only the model is shown these. `data` is base64. */
  images?: { name: string; mediaType: string; data: string }[];
  /** It counts as an error, but what it staged is kept. */
  isError?: boolean;
}

export interface Note {
  id: string;
  text: string;
  savedAt: string;
}

export interface Excerpt {
  connector: string;
  chat: string;
  role: string;
  text: string;
  at: string;
}

/** Give exactly one of `at`, `every` (such as `30m`) and `cron`. */
export interface NewJob {
  prompt: string;
  at?: string;
  every?: string;
  cron?: string;
  timeZone?: string;
  /** The connector that gets the result. */
  to?: string;
  /** The files and folders that its runs may change without asking. The owner approves them with the job. */
  write?: string[];
  /** The exact URLs that its runs may fetch without asking. */
  fetch?: string[];
}

export interface JobRun {
  job: string;
  at: string;
  state: "running" | "waiting" | "said" | "quiet" | "failed" | "denied" | "expired" | "skipped" | "stopped";
  /** Her answer, or why there is none. */
  text: string;
  changed?: string[];
  turn?: string;
  approvalId?: string;
}

export interface Job {
  id: string;
  prompt: string;
  schedule: string;
  timeZone: string;
  to?: string;
  /** Its next runs, as local times. */
  next?: string[];
  write?: string[];
  fetch?: string[];
  /** Why its runs ask in spite of `write` and `fetch`. */
  warning?: string;
  lastRun?: JobRun;
}

export interface Notification {
  text: string;
  /** To every connector that can push, rather than to where the owner last spoke. */
  all?: boolean;
}

export interface SkillSummary {
  name: string;
  description: string;
  runnable: boolean;
}

export interface SkillFile {
  text: string;
  files?: string[];
}

export interface NewSkill {
  name: string;
  description: string;
  instructions: string;
  /** Bash, as `check` is, which must exit with 0. */
  script: string;
  check: string;
}

export interface Attachment {
  id: string;
  name: string;
  mediaType: string;
  size: number;
}

export interface Sender {
  id: string;
  name?: string;
  isBot?: boolean;
  isSelf?: boolean;
}

/** The facts about a message. The host decides whether to answer. */
export interface Inbound {
  chat: string;
  text: string;
  /** The service's id for the message. Duplicates are dropped. */
  id?: string;
  sender?: Sender;
  private?: boolean;
  mentioned?: boolean;
  timeMs?: number;
  /** For a thread: the chat whose admission counts. */
  parentChat?: string;
  attachments?: Attachment[];
  /** Comes back in the delivery. */
  replyTo?: Json;
  /** The caller follows the chat or awaits the turn, so the reply is not passed to `send`. */
  subscribed?: boolean;
  /** Only asks whether the message would be accepted. */
  probe?: boolean;
}

export interface Dispatched {
  status: "accepted" | "duplicate" | "ignored";
  turn?: string;
  /** Subscribe from here to see the whole turn. */
  cursor?: string;
  /** Why it was ignored. */
  reason?: string;
}

export interface Turn {
  id: string;
  chat: string;
  state: "queued" | "running" | "waiting" | "done" | "failed" | "cancelled" | "ignored";
  text: string;
  approvalId?: string;
  attachments?: Attachment[];
  createdAt: string;
  updatedAt: string;
}

export interface Approval {
  id: string;
  state: "pending" | "approved" | "denied" | "expired" | "cancelled";
  kind: "changes" | "request" | "host" | "mcp";
  addon: string;
  digest: string;
  tool: string;
  connector: string;
  chat: string;
  sender?: Json;
  title: string;
  preview: string;
  createdAt: string;
  expiresAt: string;
  reason?: string;
}

/** `sendStream` sees only `delta`, `status` and `deliver`. A new `draft` replaces the text so far. */
export type ChatEvent = { cursor?: string; turn?: string } & (
  | { type: "record"; record: SessionLine }
  | { type: "delta"; draft: string; text: string }
  | { type: "status"; text: string }
  | { type: "turn"; state: Turn["state"]; text?: string; approvalId?: string }
  | { type: "approval"; approval: Approval }
  | { type: "reset" }
  | { type: "deliver"; delivery: Delivery }
);

export interface Chat {
  chat: string;
  updatedAt: string;
}

export interface Delivery {
  /** The same on every retry. */
  id: string;
  chat: string;
  kind: "reply" | "notification" | "approval";
  /** Markdown. */
  text?: string;
  replyTo?: Json;
  attachments?: Attachment[];
  approval?: { id: string; title: string; buttons: boolean };
}

export interface Receipt {
  /** It was not delivered yet: call again after this long. */
  retryAfterMs?: number;
}

export interface Answer {
  approval: string;
  approve: boolean;
  chat: string;
  sender: Sender;
  reason?: string;
}

export interface Health {
  ok: boolean;
  detail?: string;
}

export interface HistoryQuery {
  chat: string;
  /** The `before` of a page. Without it, the newest page. */
  before?: string;
  limit?: number;
}

export interface History {
  records: SessionLine[];
  before?: string;
  cursor: string;
  busy: boolean;
}

export interface SessionLine {
  type: "user" | "assistant" | "command" | "notification" | "system";
  subtype?: string;
  message: { role: string; content: Json };
  uuid: string;
  parentUuid?: string | null;
  sessionId: string;
  timestamp: string;
  turn?: string;
  sender?: Json;
  attachments?: Attachment[];
  /** On the result of a tool: what ran, and what it used. */
  call?: { [key: string]: Json };
}
