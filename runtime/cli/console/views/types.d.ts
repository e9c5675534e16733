// The routes of the views in this folder, and what they give.

import type { LogEvent } from "../types.js";

export interface ViewGets {
  "api/jobs": Job[];
  "api/usage": Usage;
  "api/model": { provider: string; name: string | null; baseUrl: string | null; hasKey: boolean; overriddenBy: string | null };
}

export interface ViewPosts {
  "api/model": object;
  "api/model/test": { reply: string };
  [switchAddon: `api/addons/${string}/enabled`]: object;
}

export interface ViewStreams {
  "api/events/stream": LogEvent;
}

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
