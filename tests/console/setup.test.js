// Setting a home up: its model, its workspace and a chat service.

import assert from "node:assert/strict";
import { readdirSync, statSync, truncateSync } from "node:fs";

import { byKeyboard, inspect, press, say, scene, see } from "./support/browser.js";
import { assertShownAsText, markup } from "./support/markup.js";
import { fakeModel, gate } from "./support/model.js";
import { fakeTelegram, TOKEN } from "./support/telegram.js";

scene("a model is tested before it is used, and a key goes only to its own server", async ({ page, alice, model }) => {
  const other = await fakeModel();
  other.key = "the-right-key-0123";
  /** @param {string} url @param {string} key */
  async function choose(url, key) {
    await page.getByLabel("Address").fill(url);
    await page.getByLabel("Key", { exact: true }).fill(key);
    await press(page, "Test and use it");
  }
  try {
    const before = alice.read("alice.toml");
    await page.getByRole("link", { name: "Model", exact: true }).click();
    await choose(other.url, "the-wrong-key-0123");
    await see(page, "Nothing was changed");
    assert.doesNotMatch(await page.locator("main").innerText(), /the-wrong-key/);
    assert.equal(alice.read("alice.toml"), before);

    await choose(other.url, other.key);
    await see(page, "She uses it from now on");
    assert.equal(alice.read("alice.toml"), before.replace(model.url, other.url).replace("retries = 0\n", "$&api_key = {}\n"));
    assert.equal(alice.read("secrets/model.api_key"), other.key);
    assert.equal(statSync(`${alice.home}/secrets/model.api_key`).mode & 0o077, 0);
    other.will("From the other one.");
    assert.equal((await alice.api("/api/chat", { message: "Hi" })).text, "From the other one.");

    await choose(model.url, "");
    await see(page, "She uses it from now on");
    await alice.api("/api/chat", { message: "Hi" });
    assert.deepEqual(model.requests.map((request) => JSON.stringify(request).includes(other.key)), [false, false]);

    await page.getByLabel("Starter model").check();
    await press(page, "Use it");
    await see(page, "Your first message downloads it");
  } finally {
    other.stop();
  }
});

scene("the starter model's download shows its progress", async ({ page, alice, model }) => {
  // The fake stands in for the hub and never answers. The host reads the progress from the disk.
  model.will(gate().held);
  await alice.api("/api/model", { provider: "embedded", name: "smollm2-135m", baseUrl: model.url });
  await see(page, "Your first message downloads it (271.2 MB)");
  await say(page, "Hello");
  await see(page, "0 B of 271.2 MB");
  await see(page, "Downloading the starter model: 0%");
  const folder = readdirSync(`${alice.home}/cache/models`, { withFileTypes: true }).find((entry) => entry.isDirectory());
  const weights = `cache/models/${folder?.name}/model.safetensors.partial`;
  alice.write(weights, "");
  truncateSync(`${alice.home}/${weights}`, 100e6);
  await see(page, "100 MB of 271.2 MB");
  assert.equal(await page.getByRole("progressbar").getAttribute("value"), "100000000");
});

scene("what a choice of model sets aside is said first, and nothing is deleted", async ({ page, alice, model }) => {
  const lines = ["api_key = {}", "# As the server was started", "context_window = 64000", "price = { input = 3, output = 15 }"];
  await alice.api("/api/model", { provider: "openai", name: "fake", baseUrl: model.url, apiKey: "the-right-key-0123" });
  alice.write("alice.toml", alice.read("alice.toml").replace(lines[0], lines.join("\n")));
  await page.goto("/#/model");
  await see(page, "3 in and 15 out");
  await page.getByLabel("Model name").fill(markup("name"));
  const notes = page.getByRole("list", { name: "What else changes" });
  await notes.getByText("count for nothing: price").waitFor();
  await notes.getByText("suit this model: context_window").waitFor();
  await inspect(page, "model");
  model.will(markup("reply"));
  await page.getByLabel("Model name").press("Enter");
  await assertShownAsText(page, "name", "reply");
  assert.equal((await alice.api("/api/model")).price, null);

  await page.getByLabel("Starter model").check();
  await notes.getByText("stays stored").waitFor();
  alice.write("alice.toml", alice.read("alice.toml").replace("retries = 0", "retries = 1"));
  await press(page, "Use it");
  await see(page, "edited meanwhile");
  await press(page, "Use it");
  await see(page, "Your first message downloads it");
  assert.equal(alice.read("secrets/model.api_key"), "the-right-key-0123");
  for (const line of [...lines.slice(1), "retries = 1"]) assert.ok(alice.read("alice.toml").includes(line), line);
});

scene("a slow model test that is left, replaced or killed saves nothing", async ({ page, alice, model }) => {
  /** Starts a test, runs `meanwhile`, and only then lets the model answer. @param {() => Promise<unknown>} meanwhile */
  async function duringSlowTest(meanwhile) {
    const [slow, asked] = [gate(), model.requests.length];
    model.will("Hello", slow.held);
    await page.goto("/#/model");
    await page.getByLabel("Model name").fill("slow");
    await press(page, "Test and use it");
    while (model.requests.length === asked) await page.waitForTimeout(20);
    await meanwhile();
    while (model.open() > 0) await page.waitForTimeout(20);
    slow.open();
  }
  await duringSlowTest(() => page.getByRole("link", { name: "Jobs" }).click());
  await duringSlowTest(async () => {
    await page.getByLabel("Model name").fill("second");
    await press(page, "Test and use it");
    await see(page, "She uses it from now on");
  });
  await duringSlowTest(async () => {
    await press(page, "Kill switch");
    await see(page, "Nothing was changed: the kill switch is engaged");
  });
  assert.equal(await page.getByLabel("Model name").inputValue(), "slow");
  assert.deepEqual((await alice.api("/api/events?type=model.chosen")).map((/** @type {any} */ { payload }) => payload.name), ["second"]);
});

scene("a new home is led through a workspace and a chat service, by keyboard", async ({ page, alice }) => {
  const telegram = await fakeTelegram();
  const link = (/** @type {string} */ name) => page.getByRole("link", { name });
  try {
    await byKeyboard(link("Set her up"));
    await see(page, "Choose a model");
    await byKeyboard(link("Next: workspace"));
    await page.getByLabel("Folder").fill(alice.home);
    await page.keyboard.press("Enter");
    await see(page, "holds her own config and secrets");
    await inspect(page, "workspace");
    await page.getByLabel("Folder").fill(`${alice.home}/garden`);
    await byKeyboard(page.getByRole("checkbox"), "Space");
    await page.keyboard.press("Enter");
    await page.getByRole("heading", { name: /garden$/ }).waitFor();
    assert.match(alice.read("alice.toml"), /^workspace = "garden"$/m);

    await byKeyboard(link("Next: chat service"));
    await byKeyboard(link("Telegram"));
    await byKeyboard(page.getByText("More settings"));
    await page.getByLabel("API URL").fill(telegram.url);
    await page.getByLabel("Bot token").fill("9001:not-the-token");
    await alice.stop();
    await page.keyboard.press("Enter");
    await see(page, "cannot be reached");
    await alice.start();
    await page.keyboard.press("Enter");
    await page.getByRole("alert").getByText("Check botToken").waitFor();
    await page.getByRole("textbox", { name: "Bot token" }).and(page.getByPlaceholder("Leave empty")).fill(TOKEN);
    await page.keyboard.press("Enter");
    await see(page, /^Saved\.$/);
    assert.equal(await page.getByLabel("Bot token").inputValue(), "");
    assert.ok(!(await page.evaluate(() => JSON.stringify(localStorage) + document.body.innerHTML)).includes("9001:"));

    await byKeyboard(page.getByRole("button", { name: "Get a code" }));
    const code = await page.locator(".pair-code code").innerText();
    await inspect(page, "service");
    telegram.say(42, code);
    await page.getByRole("definition").getByText("42").waitFor();
    assert.equal(await page.locator(".pair-code").count(), 0);
  } finally {
    telegram.stop();
  }
});
