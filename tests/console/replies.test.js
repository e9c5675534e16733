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

/** @param {Alice} alice @param {string | RegExp} old @param {string} text */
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
  // On a slow machine, the time can run out before the first words, so it is tried again with more.
  for (let seconds = 1; !(await messages(page)).includes("Half an answer."); seconds *= 4) {
    assert.ok(seconds <= 64, "the text was never kept");
    await configure(alice, /retries = 0(\ntimeout = .*)?/, `retries = 0\ntimeout = "${seconds}s"`);
    await page.goto(`/#/chat/try-${seconds}`);
    await page.getByRole("heading", { name: `try-${seconds}` }).waitFor();
    model.reset();
    model.will("Half an answer.\n", gate().held);
    await say(page, "Answer me");
    await see(page, "I could not answer");
    await button(page, "Retry").waitFor();
  }
  assert.deepEqual(await messages(page), ["Answer me", "Half an answer."]);
  await configure(alice, /(?<=retries = 0)\ntimeout = .*/, "");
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

  await page.locator(".fate code").getByText("/draft").waitFor();
  await press(page, "Take it up");
  await press(page, "Approve");
  assert.deepEqual(await download(button(page, "Download /workspace/pears.txt")), { name: "pears.txt", text: alice.read("workspace/pears.txt") });
  await button(page, "Edit the message").waitFor();
  assert.equal(await button(page, "Take it up").count(), 0);
});

scene("a retry in one tab withdraws the draft in another, and a shelved draft is offered only when it can be taken up", async ({ page, alice, model }) => {
  for (const name of ["one", "two"]) {
    model.will({ tool: "write_file", input: { path: `${name}.txt`, content: "x" } });
    model.will(`I wrote ${name}.`);
  }
  await say(page, "Write");
  const other = await page.context().newPage();
  await other.goto(page.url());
  await other.getByLabel("Reason for denying").fill("wrong name");
  await press(page, "Retry");
  await see(other, "It was withdrawn");
  await see(other, "wrong name");
  for (const tab of [page, other]) await tab.getByRole("checkbox", { name: "Apply workspace/two.txt" }).waitFor();
  await see(page, "I wrote two.");
  await button(page, "Retry").waitFor();
  assert.equal(await button(page, "Take it up").count(), 0);
  await press(other, "Approve");
  await button(page, "Take it up").waitFor();
  assert.throws(() => alice.read("workspace/one.txt"), /ENOENT/);
});

scene("a restart in mid-reply is said, and the reply is there once", async ({ page, alice, model }) => {
  model.will("The first try.\n", gate().held);
  model.will("The second try.");
  await say(page, "Answer me");
  await page.locator(".message.user time").waitFor({ state: "attached" });
  await see(page, "The first try.");
  await alice.stop();
  await alice.start();
  await see(page, "She was restarted after this");
  await button(page, "Retry").waitFor();
  await page.getByText("The first try.").waitFor({ state: "detached" });
  assert.deepEqual(await messages(page), ["Answer me", "The second try."]);
  await inspect(page, "restarted");
});

scene("a message that is sent while another is on its way follows it", async ({ page }) => {
  const answering = gate();
  await page.route("**/api/chat", (route) => answering.held.then(() => route.continue()));
  await Promise.all([page.waitForRequest("**/api/chat"), say(page, "First")]);
  await page.keyboard.press("Enter");
  await say(page, "Second");
  answering.open();
  await page.locator(".prose").nth(1).waitFor();
  await button(page, "Retry").waitFor();
  assert.deepEqual(await page.locator(".bubble").allInnerTexts(), ["First", "Second"]);
});

scene("a request of a delegated task waits in the chat, and goes once it is approved", async ({ page, alice, model }) => {
  const service = await fakeModel();
  try {
    const { origin, host } = new URL(service.url);
    await configure(alice, '"bundled:web"', `"bundled:web"\ngrants.http = ["${origin} as private"]`);
    model.will({ tool: "delegate", input: { task: "Order leeks" } });
    model.will({ tool: "http_request", input: { method: "POST", url: `${origin}/orders`, body: "leeks" } });
    await say(page, "Have them ordered");
    await see(page, `This would leave for ${host}`);
    await page.reload();
    await row(page, "delegate", "waiting");
    await inspect(page, "delegated-request");
    assert.equal(service.requests.length, 0);
    await press(page, "Approve");
    await row(page, "delegate", "done");
    assert.deepEqual(service.requests.map(({ body }) => body), ["leeks"]);
  } finally {
    service.stop();
  }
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
