// Keeping her in hand: approvals, the addons' switches, the kill switch, the log and the choice of model.

import assert from "node:assert/strict";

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
  const headings = await page.locator(".line.heading").allInnerTexts();
  assert.match(await page.locator(".mounts").innerText(), /^in \/.*\/workspace \(mounted as workspace\)$/);
  assert.deepEqual(headings, ["edit workspace/plan.txt"]);
  assert.deepEqual(await page.locator(".line.removed .text").allInnerTexts(), ["-- old"]);
  assert.deepEqual(await page.locator(".line.added .text").allInnerTexts(), ["++ new", "delete workspace/notes.txt"]);
  assert.equal(alice.read("workspace/plan.txt"), "keep\n-- old\n");

  assert.match(await page.title(), /^\(1\) Needs your answer/);
  assert.equal(await page.locator(":focus").getAttribute("aria-label"), "Message");
  await page.keyboard.press("Shift+Tab");
  assert.equal(await page.locator(":focus").innerText(), "Approve");
  await page.keyboard.press("Enter");
  await see(page, "Applied: change workspace/plan.txt.");
  assert.match(alice.read("workspace/plan.txt"), /\+\+ new/);
  await page.locator(".approval").waitFor({ state: "detached" });
  assert.equal(await page.locator(":focus").getAttribute("aria-label"), "Message");
  assert.equal(await page.title(), "Plan it · Alice");
});

scene("the queue says who asked, and a denial's reason reaches the model", async ({ page, alice, model }) => {
  model.will(write("line\n".repeat(2500)));
  model.will("Planned.");
  const { turn } = await alice.api("/api/chat", { message: "Plan it", channelId: "elsewhere" });
  await page.getByRole("link", { name: "Approvals 1" }).click();
  await see(page, "write_file of the addon files, in “Plan it”, for owner");
  await press(page, "Show more: 2,001 lines not shown yet");
  await page.getByRole("button", { name: "Show more: 1 line" }).click();
  assert.equal(await page.locator(".line.added").count(), 2500);
  await page.getByLabel("Reason for denying").fill("far too long");
  await page.keyboard.press("Enter");
  await see(page, "Nothing is waiting");
  await page.getByRole("link", { name: "Plan it" }).click();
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

scene("the kill switch says what it stopped, and the console works meanwhile", async ({ page, alice, model }) => {
  model.will("Going on. ", gate().held);
  await say(page, "Talk for ever");
  await see(page, "Going on");
  await press(page, "Kill switch");
  await page.getByRole("group", { name: "What it stopped" }).getByText("a turn in web/default").waitFor();
  assert.equal((await alice.api("/health")).status, "killed");
  await page.reload();
  await see(page, "Stopped by the kill switch.");
  assert.ok(await page.getByRole("button", { name: "Send", exact: true }).isDisabled());

  await page.getByRole("link", { name: "Activity" }).click();
  await see(page, "message.received");
  await page.getByLabel("Kind of event").selectOption("Kill switch");
  await press(page, "Release");
  await see(page, "kill.released");
  assert.deepEqual(await page.locator(".event code").allInnerTexts(), ["kill.released", "kill.engaged"]);
  await page.getByRole("link", { name: "Talk for ever" }).click();
  await say(page, "Back?");
  await see(page, "Done.");
});
