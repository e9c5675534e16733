// The routes of the views in this folder, and what they give.

import type { LogEvent } from "../types.js";

export interface ViewGets {
  "api/addons": AddonReport[];
  "api/skills": { name: string; description: string; unavailable?: string }[];
  "api/jobs": Job[];
  "api/jobs/destinations": string[];
  "api/jobs/runs": JobRun[];
  [runsOfJob: `api/jobs/${string}/runs`]: JobRun[];
  "api/memory/notes": { notes: Note[]; total: number; next: number | null };
  "api/memory/search": Note[];
  "api/memory/scopes": { scope: string }[];
  "api/profile": ProfileFile;
  "api/model": ModelSettings;
  "api/model/preview": { notes: string[]; hasKey: boolean };
  "api/setup": SetupReport;
  [form: `api/setup/services/${string}`]: ServiceForm;
  "api/usage": UsageReport;
}

export interface ViewPosts {
  [switchAddon: `api/addons/${string}/enabled`]: object;
  "api/install": object;
  [step: `api/install/${string}`]: object;
  "api/jobs": Job;
  [verb: `api/jobs/${string}`]: object;
  "api/memory/add": Note;
  "api/memory/edit": Note;
  "api/memory/forget": object;
  "api/profile": ProfileFile;
  "api/model": { reply: string | null; notes: string[] };
  "api/pair": { code?: string; unpaired?: number };
  "api/setup/workspace": object;
  [connect: `api/setup/services/${string}`]: { fault: string | null };
}

export interface ViewStreams {
  "api/events/stream": LogEvent;
  "api/install/stream": InstallReport | null;
}

export type Addon = {
  name: string;
  state: "disabled" | "loading" | "ready" | "held" | "failed" | "killed";
  cause: string | null;
};

export type Capability = { key: string; standing: "used" | "granted" | "requested" | "idle"; requested: string[]; granted: string[] };

export type AddonReport = Addon & {
  kinds: string[];
  version: string | null;
  description: string | null;
  digest: string | null;
  tools: string[];
  skipped: string[];
  trusted: string[];
  capabilities: Capability[];
  approval: "allow" | "ask" | "deny";
  asksAnyway: boolean;
  isKilledAlone: boolean;
  isAlwaysOn: boolean;
  canUpdate: boolean;
  origin: string | null;
};

export type Line = { text: string; tone: "plain" | "good" | "bad" | "notice" | "strong" | "faint" }[];
export type Question = { type: "asking"; number: number; kind: "yesNo" | "text" | "secret"; lines: Line[] };

export type InstallReport = {
  id: string;
  update: string | null;
  steps: ({ type: "said"; lines: Line[] } | { type: "answered"; lines: Line[]; answer: string | null })[];
  stage: { type: "working" } | Question | { type: "done" } | { type: "failed"; cause: string };
};

export type Spent = { input: number; output: number; cost: number };
export type UsageReport = { days: (Spent & { day: string })[]; limit: number; shares: (Spent & { name: string; limit: number })[] };

export type JobRun = {
  job: string;
  at: string;
  state: "running" | "waiting" | "said" | "quiet" | "failed" | "denied" | "expired" | "skipped" | "stopped" | "unknown";
  text: string;
  changed: string[];
};

export type Job = {
  id: string;
  prompt: string;
  schedule: string;
  timeZone: string;
  to: string | null;
  next: string[];
  paused: boolean;
  stranger: string | null;
  lastError: string | null;
  write: string[];
  fetch: string[];
  warning?: string;
  lastRun?: JobRun;
};

export type Note = { id: string; text: string; savedAt: string };
export type ProfileFile = { text: string; version: string; maxBytes: number; problem: string | null };

export type ModelSettings = {
  provider: "embedded" | "openai" | "anthropic" | "none";
  name: string | null;
  baseUrl: string | null;
  price: { input: number; output: number } | null;
  version: string;
  overriddenBy: string | null;
};

export type Service = Addon & { channel: string; paired: string[]; listed: string[] };
export type SetupReport = { isNew: boolean; workspace: string | null; isWorkspaceFixed: boolean; services: Service[] };

type Declared = { name: string; description: string; required: boolean };

export type ServiceForm = {
  description: string;
  secrets: (Declared & { isSet: boolean; isElsewhere: boolean })[];
  settings: (Declared & { default: string | null; value: string | null })[];
  mention: "groups" | "always" | "never";
  version: string;
};
