// The terminal, through the pseudo-terminal that util-linux's `script` provides.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Alice, BINARY } from "./support/alice.js";
import { fakeModel, gate } from "./support/model.js";

const [UP, CTRL_C, CTRL_D, GREEN] = ["\x1b[A", "\x03", "\x04", "\x1b[32m"];

/** @param {import("node:test").TestContext} t */
async function setUp(t) {
  const model = await fakeModel();
  const alice = new Alice(model.url);
  t.after(() => (model.stop(), alice.remove()));

  /** @param {string} command @param {Record<string, string>} [variables] */
  function open(command, variables = {}) {
    const env = { ...alice.env, PATH: process.env.PATH, TERM: "xterm", ...variables };
    const child = spawn("script", ["-qefc", `exec '${BINARY}' ${command}`, "/dev/null"], { env });
    t.after(() => child.kill());
    let read = 0;
    const terminal = {
      screen: "",
      ended: once(child, "close").then(([code]) => code),
      /** Waits for more output, then types. @param {string} text @param {string} [keys] */
      async after(text, keys = "") {
        for (let tries = 0; !terminal.screen.includes(text, read); tries += 1) {
          assert.ok(tries < 4500, `no ${JSON.stringify(text)} in ${JSON.stringify(terminal.screen)}`);
          await sleep(20);
        }
        read = terminal.screen.indexOf(text, read) + text.length;
        child.stdin.write(keys);
      },
    };
    child.stdout.on("data", (chunk) => (terminal.screen += chunk));
    return terminal;
  }
  return { model, alice, open };
}

test("chat streams, cancels on Ctrl-C, colours a diff and remembers its lines", async (t) => {
  const { model, alice, open } = await setUp(t);
  const write = { tool: "write_file", input: { path: "plan.txt", content: "dig\n" } };
  model.will("Going on. ", gate().held);
  for (const answer of ["Shall I?", "Here it is."]) {
    model.will(write);
    model.will(answer);
  }
  const chat = open("chat");
  await chat.after("> ", "Talk for ever\r");
  await chat.after("Going on", CTRL_C);
  await chat.after("stopped");
  await chat.after("> ", "Ask me first\r");
  await chat.after("Approve?", CTRL_C);
  await chat.after("stopped");
  await chat.after("> ", "Write the plan\r");
  await chat.after(`${GREEN}+dig`);
  await chat.after("Approve?", "not today\r");
  await chat.after("Done.");
  await chat.after("> ", CTRL_D);
  assert.equal(await chat.ended, 0);
  assert.match(model.requests[5].body, /not today/);

  model.will(write);
  const plain = open("chat", { NO_COLOR: "1" });
  await plain.after("> ", UP);
  await plain.after("Write the plan", "\r");
  await plain.after("\n+dig");
  await plain.after("Approve?", "y\r");
  await plain.after("Applied: ");
  await plain.after("> ", CTRL_D);
  assert.equal(await plain.ended, 0);
  assert.equal(alice.read("workspace/plan.txt"), "dig\n");
  assert.ok(!plain.screen.split("\x1b").some((code) => /^\[[\d;]*m/.test(code)), plain.screen);
});

test("her answer shows once, and the prompt leaves out the files that are picked", async (t) => {
  const { model, alice, open } = await setUp(t);
  alice.write("workspace/z.txt", "keep\n");
  const writes = ["a", "b"].map((name) => ({ tool: "write_file", input: { path: `${name}.txt`, content: `${name}\n` } }));
  model.will(...writes, { tool: "delete_file", input: { path: "z.txt" } });
  model.will("I tidied up.");
  const ask = open("ask 'Tidy up'", { NO_COLOR: "1" });
  await ask.after("I tidied up.");
  await ask.after("deleted +0 -1     workspace/z.txt");
  await ask.after("[e]xcept some files", "e\r");
  await ask.after("Leave out which?", "1 9\r");
  await ask.after("Nothing was answered");
  await ask.after("Approve?", "e\r");
  await ask.after("3  added   +1 -0     workspace/b.txt");
  await ask.after("Leave out which?", "1, 3\r");
  assert.equal(await ask.ended, 0);
  for (const once of ["I tidied up.", "The owner left out"]) assert.equal(ask.screen.split(once).length, 2, ask.screen);
  assert.deepEqual(["a", "z"].map((name) => alice.read(`workspace/${name}.txt`)), ["a\n", "keep\n"]);
  assert.throws(() => alice.read("workspace/b.txt"), /ENOENT/);
});

test("init tests the chosen model, and stores its key unseen", async (t) => {
  const { model, alice, open } = await setUp(t);
  rmSync(alice.home, { recursive: true });
  model.key = "the-right-key-0123";
  const init = open("init");
  for (const [key, verdict] of [["the-wrong-key-0123", "That did not work"], [model.key, "It works"]]) {
    await init.after("Choose [1]:", "4\r");
    await init.after("Its address", `${model.url}\r`);
    await init.after("name:", "fake\r");
    await init.after("not shown", `${key}\r`);
    await init.after(verdict);
  }
  assert.equal(await init.ended, 0);
  assert.doesNotMatch(init.screen + alice.read("alice.toml"), /key-0123/);
  alice.shareCompiledAddons();
  assert.equal((await alice.run("ask", "Hi")).stdout, "Done.\n");
});

test("every command has an example, is completed, and survives a closed pipe", async (t) => {
  const { alice } = await setUp(t);
  /** @param {string[]} command @returns {Promise<string[]>} */
  async function walk(...command) {
    const { stdout: help } = await alice.run(...command, "--help");
    if (command.length) assert.match(help, /^Examples?:/m, `alice ${command.join(" ")} has no example`);
    const names = [...(/^Commands:\n(.*?)\n\n/ms.exec(help)?.[1] ?? "").matchAll(/^ {2}(?!help)(\S+)/gm)].map((match) => match[1]);
    for (const name of names) await walk(...command, name);
    return names;
  }
  assert.ok((await walk()).includes("chat"));

  const complete = `source <('${BINARY}' completions bash); COMP_WORDS=(alice appr); COMP_CWORD=1; _alice alice appr alice; echo "\${COMPREPLY[@]}"`;
  assert.equal(execFileSync("bash", ["-c", complete], { encoding: "utf8" }), "approvals approve\n");

  for (const args of [["--help"], ["completions", "zsh"], ["tools"], ["status"], ["events"], ["ask", "Hi"]]) {
    const child = spawn(BINARY, args, { env: alice.env });
    child.stdout.destroy();
    const [errors, [code]] = await Promise.all([child.stderr.toArray(), once(child, "close")]);
    assert.equal(code, 0, `alice ${args.join(" ")}: ${errors.join("")}`);
  }
});
