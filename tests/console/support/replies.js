// Checks what the real binary answered against the page's types, by having tsc compile each reply as a value.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

/** @param {string} path */
const local = (path) => fileURLToPath(new URL(path, import.meta.url));

/** One reply of each shape, as a statement. @type {Set<string>} */
const statements = new Set();

/** Only a single word can be a variant of an enum, so other text is all alike. @param {unknown} value @returns {unknown} */
function shapeOf(value) {
  if (typeof value === "string") return /^[a-zA-Z_-]{1,24}$/.test(value) ? value : "";
  if (typeof value === "number") return 0;
  if (Array.isArray(value)) return [...new Map(value.map(shapeOf).map((item) => [JSON.stringify(item), item])).values()];
  return value && typeof value === "object" ? Object.fromEntries(Object.entries(value).map(([key, item]) => [key, shapeOf(item)])) : value;
}

/** @param {"Gets" | "Posts" | "Streams"} table @param {string} path @param {string} json */
export function noteReply(table, path, json) {
  statements.add(`{ const reply = value(${JSON.stringify(shapeOf(JSON.parse(json)))}); reply satisfies ${table}[${JSON.stringify(path)}]; }`);
}

/** A reply may have more fields than the page reads. */
export function assertRepliesMatchTypes() {
  const folder = mkdtempSync(join(tmpdir(), "alice-replies-"));
  const lines = [
    `import type { Gets, Posts, Streams } from ${JSON.stringify(local("../../../runtime/cli/console/types.js"))};`,
    "type Json = null | boolean | number | string | Json[] | { [key: string]: Json };",
    "declare function value<const V extends Json>(value: V): V;",
    ...statements,
  ];
  writeFileSync(join(folder, "replies.ts"), lines.join("\n"));
  const compilerOptions = { types: [], checkJs: false };
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ extends: local("../tsconfig.json"), compilerOptions, include: ["replies.ts"] }));
  const { status, stdout } = spawnSync(local("../node_modules/.bin/tsc"), ["--project", folder], { encoding: "utf8" });
  rmSync(folder, { recursive: true });
  const withRoutes = stdout.replace(/^\S*replies\.ts\((\d+),\d+\)/gm, (_, line) => lines[line - 1].split("satisfies").at(-1) ?? "");
  const errors = withRoutes.split("\n").slice(0, 30).map((line) => line.replace(/^(.{120}).+(.{180})$/, "$1…$2"));
  assert.equal(status, 0, `the page's types do not match the replies:\n${errors.join("\n")}`);
}
