// The addons: their switches, what they may do, and installing them.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import { byKeyboard, inspect, press, scene, see } from "./support/browser.js";
import { assertShownAsText, markup } from "./support/markup.js";

scene("an addon is disabled, enabled, killed and released, and the config keeps its comments", async ({ page, alice }) => {
  const before = alice.read("alice.toml");
  const offers = async () => (await alice.run("tools")).stdout.includes("calculate");
  const card = page.getByRole("article", { name: "reason" });
  await page.getByRole("link", { name: "Addons" }).click();
  await card.getByRole("switch").click();
  await card.getByText("disabled").waitFor();
  assert.equal(await offers(), false);
  assert.equal(alice.read("alice.toml").replace('"bundled:reason"\nenabled = false\n', '"bundled:reason"\n'), before);
  await page.keyboard.press("Space");
  await card.getByText("ready", { exact: true }).waitFor();
  assert.equal(await offers(), true);

  await press(page, "Kill reason");
  await card.getByText("stopped by the operator").waitFor();
  await assert.rejects(alice.run("call", "calculate", '{"expression": "1 + 1"}'));
  await press(page, "Release reason");
  await card.getByText("ready", { exact: true }).waitFor();
  await assert.rejects(alice.api("/api/addons/web-chat/enabled", { enabled: false }), /always on/);
  await assert.rejects(alice.api("/api/addons/nobody/enabled", { enabled: false }), /no addon `nobody`/);

  // A connector is switched in the other file.
  const commented = `// Mine\n${alice.read("connectors.json")}`;
  alice.write("connectors.json", commented);
  await page.getByRole("switch", { name: "Enable mcp-ask" }).click();
  await page.getByRole("article", { name: "mcp-ask" }).getByText("disabled").waitFor();
  assert.equal(alice.read("connectors.json"), commented.replace('"mcpAsk": { "enabled": true', '"mcpAsk": { "enabled": false'));
});

scene("the matrix tells requested, granted and used apart, and each card says what is true", async ({ page, alice }) => {
  await page.getByRole("link", { name: "Addons" }).click();
  const row = (/** @type {string} */ name) => page.getByRole("row").filter({ has: page.getByRole("rowheader", { name, exact: true }) });
  const marks = (/** @type {string} */ name) => row(name).getByRole("img").evaluateAll((all) => all.map((mark) => mark.ariaLabel?.split(".")[0]));
  await row("files").waitFor();
  assert.deepEqual(await marks("files"), ["Granted, not used yet", "Granted, not used yet"]);
  await alice.run("call", "read_file", '{"path": "notes.txt"}');
  await row("files").locator(".used").waitFor();
  assert.deepEqual(await marks("files"), ["Granted and used", "Granted, not used yet"]);
  await alice.run("call", "write_file", '{"path": "new.txt", "content": "x"}', "--yes");
  await row("files").locator(".used").nth(1).waitFor();

  alice.write("alice.toml", alice.read("alice.toml").replace(/(bundled:todo"\n)grants.store/, "$1grants.notify"));
  await row("todo").locator(".requested").waitFor();
  assert.deepEqual(await marks("todo"), ["Requested, not granted", "Granted, not requested"]);

  const card = (/** @type {string} */ name) => page.getByRole("article", { name, exact: true });
  await card("telegram").getByText("http: https://api.telegram.org").waitFor();
  assert.doesNotMatch(await page.locator("main").innerText(), /\{\w+Url\}/);
  alice.write("alice.toml", alice.read("alice.toml").replace('bundled:files"\napproval = "ask"', 'bundled:files"\napproval = "deny"'));
  await card("files").getByText("deny: its changes are refused").waitFor();
  assert.ok(await page.getByRole("group", { name: "Capabilities" }).evaluate((box) => box.scrollWidth <= box.clientWidth), "a column is cut off");
  await inspect(page, "addons");

  await press(page, "Kill switch");
  await card("files").getByText("killed").waitFor();
  assert.equal(await page.locator(".badge.ready").count(), 0);
});

scene("an addon is installed by keyboard, and its update shows the replay", async ({ page, alice }) => {
  // A bundled component, with text of the same length in place of its description.
  const { description } = (await alice.api("/api/status")).addons.find((/** @type {{ name: string }} */ { name }) => name === "todo");
  /** @param {string} about */
  function upload(about) {
    const buffer = readFileSync(new URL("../../guests/bundled/todo.wasm", import.meta.url));
    buffer.write(about.padEnd(description.length), buffer.indexOf(description));
    return page.getByLabel("A file").setInputFiles({ name: "todo.wasm", mimeType: "application/wasm", buffer });
  }
  const question = page.getByRole("form", { name: "Question" });
  const control = (/** @type {string} */ name) => page.getByRole("button", { name, exact: true });
  page.setDefaultTimeout(120_000);
  await page.goto("/#/addons/install");
  await page.getByLabel("Or its address").fill(markup("source"));
  await page.keyboard.press("Enter");
  await see(page, "It was not finished");
  await assertShownAsText(page, "source");
  await byKeyboard(control("Start again"));
  assert.equal(await page.getByLabel("Or its address").inputValue(), markup("source"));

  await upload(markup("about"));
  await byKeyboard(page.getByText("More options"));
  await page.getByLabel("Name", { exact: true }).fill("list");
  await inspect(page, "install-form");
  await byKeyboard(control("Look at it"));
  await question.getByText("Let it keep data in a private store").waitFor();
  await assertShownAsText(page, "about");
  await page.reload();
  await control("Yes").dblclick({ delay: 150 });
  await question.getByText("Add list?").waitFor();
  await inspect(page, "install-question");
  assert.doesNotMatch(alice.read("alice.toml"), /addons\.list/);
  await byKeyboard(control("Yes"));
  await byKeyboard(control("Back to the addons"));
  await page.getByRole("article", { name: "list", exact: true }).getByText("store", { exact: true }).waitFor();

  const tool = (await alice.run("tools")).stdout.match(/list__\w*list\b/)?.[0] ?? assert.fail("its tools are not offered");
  await alice.run("call", tool, "{}");
  await page.getByRole("link", { name: "Update list" }).click();
  await upload("Another version.");
  await press(page, "Look at it");
  await see(page, "1 the same, 0 different");
  await question.getByText("Update list?").waitFor();
  const before = alice.read("alice.toml");
  await alice.stop();
  await alice.start();
  await see(page, "The install was broken off");
  assert.equal(alice.read("alice.toml"), before);
  await press(page, "Look at it");
  await press(page, "Yes");
  await press(page, "Back to the addons");
  await see(page, "Another version.");
});
