// Keeping her in hand: approvals, the addons' switches, the kill switch, the log and the choice of model.

import assert from "node:assert/strict";
import { readdirSync, statSync, truncateSync } from "node:fs";

import { press, say, scene, see } from "./support/browser.js";
import { fakeModel, gate } from "./support/model.js";

/** @param {string} content */
const write = (content) => ({ tool: "write_file", input: { path: "plan.txt", content } });

scene("a diff is approved in the chat, by keyboard alone", async ({ page, alice, model }) => {
  alice.write("workspace/plan.txt", "keep\n-- old\n");
  model.will(write("keep\n++ new\ndelete workspace/notes.txt\n"));
  model.will("Planned.");
  await page.keyboard.type("Plan it\n");
  await see(page, "edit workspace/plan.txt");
  const [folder, ...headings] = await page.locator(".line.heading").allInnerTexts();
  assert.match(folder, /^in \/.*\/workspace \(mounted as workspace\)$/);
  assert.deepEqual(headings, ["edit workspace/plan.txt"]);
  assert.deepEqual(await page.locator(".line.removed .text").allInnerTexts(), ["-- old"]);
  assert.deepEqual(await page.locator(".line.added .text").allInnerTexts(), ["++ new", "delete workspace/notes.txt"]);
  assert.equal(alice.read("workspace/plan.txt"), "keep\n-- old\n");

  await page.keyboard.press("Shift+Tab");
  assert.equal(await page.locator(":focus").innerText(), "Approve");
  await page.keyboard.press("Enter");
  await see(page, "Applied: change workspace/plan.txt.");
  assert.match(alice.read("workspace/plan.txt"), /\+\+ new/);
  await page.locator(".approval").waitFor({ state: "detached" });
});

scene("the queue says who asked, and a denial's reason reaches the model", async ({ page, alice, model }) => {
  model.will(write("line\n".repeat(2500)));
  model.will("Planned.");
  const { turn } = await alice.api("/api/chat", { message: "Plan it", channelId: "elsewhere" });
  await page.getByRole("link", { name: "Approvals 1" }).click();
  await see(page, "write_file of the addon files, in web/elsewhere, for owner");
  await press(page, "Show more: 501 lines not shown yet");
  assert.equal(await page.locator(".line.added").count(), 2500);
  await page.getByLabel("Reason for denying").fill("far too long");
  await page.keyboard.press("Enter");
  await see(page, "Nothing is waiting");
  await page.getByRole("link", { name: "elsewhere" }).click();
  await see(page, "Done.");
  await see(page, "is shelved");
  assert.equal((await alice.api(`/api/turns/${turn}`)).state, "done");
  assert.match(model.requests[2].body, /far too long/);
  assert.throws(() => alice.read("workspace/plan.txt"), /ENOENT/);
});

scene("an HTTP write shows the exact request, and is sent only once approved", async ({ page, alice, model }) => {
  const service = await fakeModel();
  try {
    const grant = `"bundled:web"\ngrants.http = ["${new URL(service.url).origin} as private"]`;
    alice.write("alice.toml", alice.read("alice.toml").replace('"bundled:web"', grant));
    await alice.api("/api/reload", {});
    model.will({ tool: "http_request", input: { method: "POST", url: `${service.url}/orders`, body: "<b>two leeks</b>" } });
    await say(page, "Order it");
    const effect = await page.getByRole("group", { name: "The exact effect" }).innerText();
    assert.ok(effect.startsWith(`POST ${service.url}/orders`) && effect.endsWith("<b>two leeks</b>"), effect);
    assert.equal(service.requests.length, 0);
    await press(page, "Approve");
    await page.getByRole("button", { name: "Copy the reply" }).waitFor();
    assert.deepEqual(service.requests.map(({ body }) => body), ["<b>two leeks</b>"]);
  } finally {
    service.stop();
  }
});

scene("a connector is switched in connectors.json, unless that would lose a comment", async ({ page, alice }) => {
  const card = page.getByRole("article", { name: "mcp-ask" });
  await page.getByRole("link", { name: "Addons" }).click();
  await card.getByRole("switch").click();
  await card.getByText("disabled").waitFor();
  assert.equal(JSON.parse(alice.read("connectors.json")).mcpAsk.enabled, false);

  const commented = `// Mine\n${alice.read("connectors.json")}`;
  alice.write("connectors.json", commented);
  await card.getByRole("switch").click();
  await page.getByRole("alert").getByText("set mcpAsk.enabled there by hand").waitFor();
  assert.equal(alice.read("connectors.json"), commented);
});

scene("a job shows its next runs, reports to the chat, and counts against the budget", async ({ page, alice, model }) => {
  await say(page, "Hi");
  await see(page, "Done.");
  await alice.run("cron", "add", "--cron", "0 7 * * *", "--tz", "UTC", "--write", "/workspace/log.md", "Check the tomatoes");
  const [job] = await alice.api("/api/jobs");
  model.will("They are dry.");
  await alice.run("cron", "run", job.id);
  await page.locator(".notification").getByText("They are dry.").waitFor();
  await page.goto("/#/activity/jobs");
  await see(page, job.next[2]);
  await see(page, "/workspace/log.md");
  await see(page, "said: They are dry.");
  await page.getByRole("link", { name: "Usage" }).click();
  await see(page, /^3K of \S+ tokens$/);
  assert.match((await page.locator(".day").last().getAttribute("title")) ?? "", /: 2.4K in, 600 out$/);
});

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
  await card.getByText("ready").waitFor();
  assert.equal(await offers(), true);

  await press(page, "Kill reason");
  await card.getByText("stopped by the operator").waitFor();
  await assert.rejects(alice.run("call", "calculate", '{"expression": "1 + 1"}'));
  await press(page, "Release reason");
  await card.getByText("ready").waitFor();
  await assert.rejects(alice.api("/api/addons/web-chat/enabled", { enabled: false }), /always on/);
  await assert.rejects(alice.api("/api/addons/nobody/enabled", { enabled: false }), /no addon `nobody`/);
});

scene("the matrix tells requested, granted and used apart", async ({ page, alice }) => {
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
});

scene("the kill switch says what it stopped, and the console works meanwhile", async ({ page, alice, model }) => {
  model.will("Going on. ", gate().held);
  await say(page, "Talk for ever");
  await see(page, "Going on");
  await press(page, "Kill switch");
  await page.getByRole("group", { name: "What it stopped" }).getByText("a turn in web/default").waitFor();
  assert.equal((await alice.api("/health")).status, "killed");
  await page.reload();
  await see(page, "Stopped by the kill switch.");
  assert.ok(await page.getByRole("textbox", { name: "Message" }).isDisabled());

  await page.getByRole("link", { name: "Activity" }).click();
  await see(page, "message.received");
  await page.getByLabel("Kind of event").selectOption("Kill switch");
  await press(page, "Release");
  await see(page, "kill.released");
  assert.deepEqual(await page.locator(".event code").allInnerTexts(), ["kill.released", "kill.engaged"]);
  await page.getByRole("link", { name: "Chat" }).click();
  await say(page, "Back?");
  await see(page, "Done.");
});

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
