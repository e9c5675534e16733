// Replies that are cut short, sending again, and what a call's row says.

import assert from "node:assert/strict";

import { byKeyboard, download, hasFocus, inspect, messages, press, say, scene, see } from "./support/browser.js";
import { fakeModel, gate } from "./support/model.js";

/** @import { Page } from "playwright-core" */
/** @import { Alice } from "./support/alice.js" */

/** @param {Page} page @param {string} name */
const button = (page, name) => page.getByRole("button", { name, exact: true });

/** @param {Page} page @param {string} tool @param {string} status */
const row = (page, tool, status) => page.locator(`.call[data-status="${status}"]`).getByText(tool, { exact: true }).waitFor();

/** @param {Alice} alice @param {string} old @param {string} text */
async function configure(alice, old, text) {
  alice.write("alice.toml", alice.read("alice.toml").replace(old, text));
  await alice.api("/api/reload", {});
}

scene("a stopped reply stays, marked, also after a restart, and she goes on from it", async ({ page, alice, model }) => {
  model.will("Once upon a **time**, there was a fox.\n", gate().held);
  await say(page, "Tell a story");
  await see(page, "there was a fox");
  await byKeyboard(button(page, "Stop"));
  await see(page, "Stopped.");
  await hasFocus(page.getByRole("textbox", { name: "Message" }));
  await alice.stop();
  await alice.start();
  await page.reload();
  await page.locator(".prose strong", { hasText: "time" }).waitFor();
  await inspect(page, "stopped");

  model.will("It was hungry.");
  await byKeyboard(button(page, "Go on"));
  await button(page, "Retry").and(page.locator(".foot *")).waitFor();
  assert.deepEqual(await messages(page), ["Tell a story", "Once upon a time, there was a fox.", "Go on from where you stopped.", "It was hungry."]);
  const hers = JSON.parse(model.requests[1].body).messages.filter((/** @type {{ role: string }} */ { role }) => role === "assistant");
  assert.match(JSON.stringify(hers), /there was a fox/);
});

scene("a reply that times out stays, and a retry replaces it without a word being typed", async ({ page, alice, model }) => {
  await configure(alice, "retries = 0", 'retries = 0\ntimeout = "5s"');
  model.will("Half an answer.\n", gate().held);
  await say(page, "Answer me");
  await see(page, "I could not answer");
  assert.deepEqual(await messages(page), ["Answer me", "Half an answer."]);
  await configure(alice, 'timeout = "5s"', "");
  await inspect(page, "failed");
  model.will("A whole answer.");
  await button(page, "Retry").dblclick();
  await page.locator(".foot").getByRole("button", { name: "Retry" }).waitFor();
  assert.deepEqual(await messages(page), ["Answer me", "A whole answer."]);
  assert.equal(model.requests.length, 2);
  assert.doesNotMatch(model.requests[1].body, /Half an answer|failed, and/);
});

scene("a message is edited by keyboard, the edit outlives a reload, and its waiting draft is shelved", async ({ page, alice, model }) => {
  model.will({ tool: "write_file", input: { path: "pears.txt", content: "pears\n" } });
  model.will("I wrote of pears.");
  await page.locator("input[type=file]").setInputFiles({ name: "list.csv", mimeType: "text/csv", buffer: Buffer.from("a,1") });
  await say(page, "Write of pears");
  await page.locator(".approval").waitFor();
  await byKeyboard(button(page, "Edit the message"));
  await page.getByRole("textbox", { name: "Edited text" }).fill("Think of plums");
  await page.reload();
  await page.locator(".approval").waitFor();
  await inspect(page, "editing");
  model.will("Plums are fine.");
  await byKeyboard(page.getByRole("textbox", { name: "Edited text" }));
  await page.locator(".foot").getByRole("button", { name: "Retry" }).waitFor();
  await page.locator(".approval").waitFor({ state: "detached" });
  assert.deepEqual(await messages(page), ["Think of plums", "Plums are fine."]);
  assert.doesNotMatch(model.requests[2].body, /pears\b/);
  assert.match(model.requests[2].body, /\/uploads\/list.csv/);
  await page.getByRole("heading", { name: "Think of plums" }).waitFor();

  await press(page, "Take it up");
  await press(page, "Approve");
  assert.deepEqual(await download(button(page, "Download /workspace/pears.txt")), { name: "pears.txt", text: alice.read("workspace/pears.txt") });
});

scene("a file that she sent arrives though a later call waits and is stopped, and each row says what happened", async ({ page, alice, model }) => {
  const service = await fakeModel();
  try {
    const { origin } = new URL(service.url);
    await configure(alice, '"bundled:web"', `"bundled:web"\ngrants.http = ["${origin} as private"]`);
    const order = { tool: "http_request", input: { method: "POST", url: `${origin}/orders`, body: "leeks" } };
    model.will({ tool: "send_file", input: { path: "notes.txt" } }, { tool: "read_file", input: { path: "missing.txt" } });
    model.will({ tool: "write_file", input: { path: "a.txt", content: "a" } });
    model.will(order, { tool: "list_dir", input: { path: "." } });
    await say(page, "Send it, then order");
    for (const [tool, status] of [["http_request", "waiting"], ["send_file", "done"], ["read_file", "failed"], ["write_file", "staged"], ["list_dir", "queued"]]) await row(page, tool, status);
    await page.getByTitle("Download notes.txt").waitFor();
    await inspect(page, "waiting");
    await press(page, "Stop");
    for (const tool of ["http_request", "write_file", "list_dir"]) await row(page, tool, "stopped");
    await page.reload();
    assert.equal((await download(page.getByTitle("Download notes.txt"))).text, alice.read("workspace/notes.txt"));

    model.will(order);
    await say(page, "Order again");
    await press(page, "Deny");
    await row(page, "http_request", "denied");
    await see(page, "Done.");

    const sending = gate();
    service.will(sending.held);
    model.will(order);
    await say(page, "Order once more");
    await press(page, "Approve");
    await row(page, "http_request", "running");
    sending.open();
    await row(page, "http_request", "done");
    await page.locator(".foot").getByRole("button", { name: "Retry" }).waitFor();

    await configure(alice, "[policy]", '[policy]\napproval_timeout = "1s"');
    model.will(order);
    await say(page, "And a last time");
    await row(page, "http_request", "expired");
    assert.equal(service.requests.length, 1);
  } finally {
    service.stop();
  }
});

scene("a delegated task shows its steps as they happen", async ({ page, model }) => {
  const thinking = gate();
  model.will({ tool: "delegate", input: { task: "Count the plants" } });
  model.will({ tool: "read_file", input: { path: "garden.csv" } });
  model.will(thinking.held, "There are 46.");
  await say(page, "Have it counted");
  await page.getByRole("list", { name: "Steps" }).getByText(/Count the plants.*read_file garden.csv/).waitFor();
  await row(page, "delegate", "running");
  await inspect(page, "delegating");
  thinking.open();
  await row(page, "delegate", "done");
  await page.getByRole("list", { name: "Steps" }).waitFor({ state: "detached" });
});

scene("a recalled note is no part of the message", async ({ page, alice, model }) => {
  await alice.api("/api/memory/add", { text: "The greenhouse key hangs behind the rain barrel" });
  await say(page, "Where is the greenhouse key?");
  await page.getByRole("link", { name: "Recalled 1 note" }).waitFor();
  await see(page, "Done.");
  assert.match(model.requests[0].body, /rain barrel/);
  await press(page, "Edit the message");
  assert.equal(await page.getByRole("textbox", { name: "Edited text" }).inputValue(), "Where is the greenhouse key?");
});

scene("what she makes of a recording is shown apart from the typed words, and a retry does not repeat it", async ({ page, model }) => {
  await page.locator("input[type=file]").setInputFiles({ name: "memo.ogg", mimeType: "audio/ogg", buffer: Buffer.from("not a sound") });
  await say(page, "Listen");
  await page.locator(".transcript").getByText('No transcript of "memo.ogg"').waitFor();
  await see(page, "Done.");
  model.will("Again.");
  await press(page, "Retry");
  await see(page, "Again.");
  assert.deepEqual(await page.locator(".bubble").allInnerTexts(), ["Listen"]);
  assert.equal(model.requests[1].body.match(/No transcript of/g)?.length, 1);
});
