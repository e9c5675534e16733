// Markup in every field that a model, a tool, an addon or a stranger controls stays text.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";

import { say, scene, see } from "./support/browser.js";
import { assertShownAsText, markup } from "./support/markup.js";

scene("Markdown makes no script, no unsafe link and no request", async ({ page, alice, model }) => {
  const elsewhere = `${model.url}/pixel.png`;
  model.will([
    markup("block"),
    `Inline ${markup("inline")} and \`${markup("code")}\``,
    `| ${markup("cell")} |\n|---|`,
    "```<b>\n" + markup("fence") + "\n```",
    "[a](javascript:alert(1)) [b](JaVa&#x53;cript:alert(1)) [c](data:text/html,x) [d](/api/status) <vbscript:x>",
    `![a picture](${elsewhere}) [fine](${model.url})`,
    `${"> ".repeat(5000)}deep`,
  ].join("\n\n"));
  await say(page, markup("message"));
  await see(page, "deep");
  await assertShownAsText(page, "message", "block", "inline", "code", "cell", "fence");
  const links = await page.locator(".prose a").evaluateAll((all) => all.map((link) => [link.getAttribute("href"), link.textContent]));
  assert.deepEqual(links, [[elsewhere, "Image, not loaded: a picture"], [model.url, "fine"]]);
  assert.equal(await page.locator("blockquote").count(), 24);
  const policy = (await fetch(alice.link)).headers.get("content-security-policy") ?? "";
  assert.match(policy, /default-src 'none'; script-src 'self';.*img-src 'self' blob:;.*trusted-types 'none'/);
});

scene("a bare address is a link, without the punctuation after it, and not in code or in another link", async ({ page, model }) => {
  const [wiki, query] = ["https://example.com/wiki/Köln_(Stadt)", "https://example.com/_a?b=1&c=2"];
  model.will(`See ${wiki}. (Or ${query}), not \`https://example.com/code\`, [https://example.com/a](https://example.com/b) or javascript://x.`);
  await say(page, "Where?");
  await page.getByRole("button", { name: "Retry" }).waitFor();
  await see(page, `See ${wiki}. (Or ${query}), not`);
  assert.deepEqual(await page.locator(".prose a").evaluateAll((all) => all.map((link) => link.getAttribute("href"))), [wiki, query, "https://example.com/b"]);
});

scene("tool calls, diffs, files, channels and notifications stay text", async ({ page, alice, model }) => {
  await page.goto(`/#/chat/${encodeURIComponent(markup("channel"))}`);
  await page.getByRole("heading", { name: markup("channel") }).waitFor();
  alice.write("workspace/page.txt", markup("result"));
  model.will({ tool: "read_file", input: { path: "page.txt" } }, { tool: markup("tool"), input: { key: markup("argument") } });
  model.will({ tool: "write_file", input: { path: markup("path"), content: markup("content") } });
  await page.locator("input[type=file]").setInputFiles({ name: markup("file"), mimeType: "text/html", buffer: Buffer.from(markup("html")) });
  await say(page, "Go");
  await page.locator(".approval").waitFor();
  await page.locator(".call summary").first().click();
  await alice.api("/api/conversations/rename", { connector: "web", chat: markup("channel"), title: markup("title") });
  await alice.run("cron", "add", "--every", "1h", markup("job"));
  await alice.run("notify", markup("notification"));
  await assertShownAsText(page, "title", "file", "result", "tool", "argument", "path", "content", "notification");
  for (const [view, ...fields] of [["approvals", "channel", "path", "content"], ["activity/log", "path", "tool"], ["conversations", "title"], ["jobs", "job"]]) {
    await page.goto(`/#/${view}`);
    await page.locator(".page").getByText(markup(fields[0])).first().waitFor();
    await assertShownAsText(page, ...fields);
  }
  await page.getByRole("button", { name: "Kill switch" }).click();
  await page.getByRole("group", { name: "What it stopped" }).getByText(markup("path")).waitFor();
  await assertShownAsText(page);
});

scene("a stranger's name and words, and an addon's description and error, stay text", async ({ page, alice }) => {
  const line = { type: "user", uuid: "1", message: { role: "user", content: markup("words") }, sender: { id: markup("id"), name: markup("name") } };
  mkdirSync(`${alice.home}/data/sessions/telegram`, { recursive: true });
  alice.write("data/sessions/telegram/42.jsonl", `${JSON.stringify(line)}\n`);
  await page.goto("/#/conversations/telegram/42");
  await assertShownAsText(page, "words", "id", "name");

  // A bundled component, with markup of the same length in place of its description.
  const { description } = (await alice.api("/api/status")).addons.find((/** @type {{ name: string }} */ { name }) => name === "todo");
  const component = readFileSync(new URL("../../guests/bundled/todo.wasm", import.meta.url));
  component.write(markup("about").padEnd(description.length), component.indexOf(description));
  writeFileSync(`${alice.home}/marked.wasm`, component);
  const pinned = `source = "marked.wasm"\nsha256 = "${createHash("sha256").update(component).digest("hex")}"`;
  alice.write("alice.toml", `${alice.read("alice.toml").replace('source = "bundled:todo"', pinned)}\n[addons.broken]\nsource = "bundled:${markup("error")}"\n`);
  await page.goto("/#/addons");
  await assertShownAsText(page, "about", "error");
});
