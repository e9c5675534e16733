// The real binary in a home of its own.

import assert from "node:assert/strict";
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";

export const BINARY = process.env.ALICE ?? assert.fail("run these tests with scripts/test-console");
const COMPILED = join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "alice/console-tests");

export class Alice {
  home = mkdtempSync(join(tmpdir(), "alice-"));
  env = { ALICE_HOME: this.home, TZ: "UTC", HF_HUB_OFFLINE: "1" };
  /** The link that `alice run` printed. */
  link = new URL("http://127.0.0.1:0");
  /** @type {import("node:child_process").ChildProcess | undefined} */
  #daemon;

  /** @param {string} modelUrl */
  constructor(modelUrl) {
    execFileSync(BINARY, ["init", "--alpha"], { env: this.env, stdio: "pipe" });
    const model = `provider = "openai"\nname = "fake"\nbase_url = "${modelUrl}"\nretries = 0`;
    this.write("alice.toml", this.read("alice.toml").replace(/^provider = "embedded"/m, model));
    this.shareCompiledAddons();
  }

  shareCompiledAddons() {
    this.write("alice.toml", `${this.read("alice.toml")}\n[sandbox]\ncache_dir = "${COMPILED}"\n`);
  }

  /** @param {string[]} args */
  run(...args) {
    return promisify(execFile)(BINARY, args, { env: this.env });
  }

  /** @param {string} file */
  read(file) {
    return readFileSync(join(this.home, file), "utf8");
  }

  /** @param {string} file @param {string} text */
  write(file, text) {
    writeFileSync(join(this.home, file), text);
  }

  /** After a stop, she comes back on the same port. */
  async start() {
    const daemon = spawn(BINARY, ["run", "--port", this.link.port], { env: this.env, stdio: ["ignore", "pipe", "pipe"] });
    this.#daemon = daemon;
    const log = daemon.stderr.toArray();
    for await (const line of createInterface(daemon.stdout)) {
      this.link = new URL(line);
      return this.api("/api/status?settled=true");
    }
    assert.fail(`alice run ended: ${(await log).join("")}`);
  }

  /** @param {NodeJS.Signals} [signal] */
  async stop(signal = "SIGKILL") {
    if (this.#daemon?.kill(signal)) await once(this.#daemon, "exit");
  }

  async remove() {
    await this.stop();
    rmSync(this.home, { recursive: true, force: true, maxRetries: 3 });
  }

  /** @param {string} path @param {unknown} [body] @returns {Promise<any>} */
  async api(path, body) {
    const headers = { Authorization: `Bearer ${this.link.hash.replace("#token=", "")}`, "Content-Type": "application/json" };
    const response = await fetch(new URL(path, this.link), { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
    const text = await response.text();
    assert.ok(response.ok, `${path}: ${text}`);
    return JSON.parse(text);
  }
}
