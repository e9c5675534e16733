// What `#alice` is to the type checker: the SDK's values, its documents, and the types of declarations.
import type { Capabilities, Delivery, Health, Json, Place, Receipt, Route } from "./documents.js";
import type { Subscription } from "./runtime.js";

export * from "./index.js";
export type * from "./documents.js";
export type { Process } from "./programs.js";
export type { Reader } from "./repository.js";
export type { Subscription } from "./runtime.js";
export type { Socket } from "./websocket.js";

/** A number that a tool's schema calls an integer. */
export type Integer = number & { readonly __integer?: never };

/** After `rejected`, the host gives up a delivery or a receive loop. After any other it tries again. */
export type FailureCode = "denied" | "invalid" | "not-found" | "quota" | "unavailable" | "rejected" | "failed";

interface SettingTypes {
  string: string;
  number: number;
  boolean: boolean;
  json: Json;
}

export interface Setting {
  description: string;
  required?: boolean;
  default?: Json;
  /** Without it, the type of `default`, or else `string`. */
  type?: keyof SettingTypes;
}

type SettingType<S> = S extends { type: infer Name extends keyof SettingTypes }
  ? SettingTypes[Name]
  : S extends { default: infer Value }
    ? Value extends string
      ? string
      : Value extends number
        ? number
        : Value extends boolean
          ? boolean
          : Json
    : string;

export type SettingValues<Declared> = {
  [Name in keyof Declared]:
    | SettingType<Declared[Name]>
    | (Declared[Name] extends { required: true } | { default: unknown } ? never : undefined);
};

export interface Settings<Declared> {
  declared: Declared;
  /** The values that the operator gave, with the defaults filled in. */
  get(): SettingValues<Declared>;
}

/** Values that the host adds to the addon's requests, by name. The addon never sees them. */
export type Secrets = Record<string, { description: string; required?: boolean; places: Place[] }>;

type Awaitable<T> = T | Promise<T>;

export interface Connector {
  /** The default is the addon's name. */
  channel?: string;
  /** Whether it can deliver a message that nobody asked for. Without it, nothing is given to `send` or `sendStream`. */
  push?: boolean;
  /** Whether it carries attachments. */
  media?: boolean;
  /** A regular expression for the ids of chats that are sure to be private. */
  privateChats?: string;
  routes?: Route[];
  /** The connector's own requests, in an addon that also has tools. */
  capabilities?: Capabilities;
  /** Answers a request to one of `routes`, which the host has authenticated. */
  serve?(request: Request): Awaitable<Response>;
  /** Polls or holds a socket, and calls `runtime.dispatch`. */
  run?(): Awaitable<void>;
  send(delivery: Delivery): Awaitable<Receipt | void>;
  /** Shows a reply as it is written, until the event `deliver`, which it delivers. */
  sendStream?(target: Delivery, reply: Subscription): Awaitable<Receipt | void>;
  health?(): Awaitable<Health>;
}

export type Frame =
  | { type: "text"; data: string }
  | { type: "binary"; data: Uint8Array }
  | { type: "close"; code: number; reason: string };

export type FileType = "file" | "directory" | "symlink" | "other";

export interface SpawnOptions {
  /** Its only variables. */
  env?: Record<string, string>;
  cwd?: string;
}

/** Answer `wants-input` with `write`. `exited` is the last event, and is repeated from then on. */
export type ProcessEvent =
  | { type: "stdout"; data: Uint8Array }
  | { type: "stderr"; data: Uint8Array }
  | { type: "wants-input" }
  | { type: "exited"; status: number };

// The records of `repository`. wit/repository.wit explains each field.

export interface RepositorySummary {
  root: string;
  prefix: string;
  fileMode: boolean;
  symlinks: boolean;
  ignoreCase: boolean;
  quotePath: boolean;
  autoCrlf: boolean;
  excludePatterns: Uint8Array;
  attributePatterns: Uint8Array;
  shallow: string[];
  operation?: string;
  packedObjects: number;
}

export interface Reference {
  name: string;
  target: string;
  upstream?: string;
  isCheckedOut: boolean;
}

export interface TreeEntry {
  name: string;
  mode: number;
  id: string;
  isHidden: boolean;
}

export interface IndexEntry {
  path: string;
  mode: number;
  id: string;
  stage: number;
  size: number;
  /** Nanoseconds since 1970. */
  modified?: bigint;
  intentToAdd: boolean;
  assumeUnchanged: boolean;
  hidden?: "unchanged" | "modified" | "missing" | "unknown";
}
