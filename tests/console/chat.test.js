// Talking to her: streaming, tool calls, files, history, and what a broken connection must not cost.

import assert from "node:assert/strict";

import { press, say, scene, see } from "./support/browser.js";
import { gate } from "./support/model.js";

const PIXEL = Buffer.from("iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==", "base64");

/** @param {import("playwright-core").Page} page */
const messages = (page) => page.locator(".bubble, .prose").allInnerTexts();

scene("the link signs the owner in and leaves no token in the address", async ({ page, alice }) => {
  assert.equal(new URL(page.url()).hash, "");
  await page.goto("/#token=not-the-token");
  await page.reload();
  await see(page, "What shall we do?");

  await press(page, "Sign out");
  await page.getByLabel("Token").fill("wrong");
  await press(page, "Sign in");
  await page.getByRole("alert").getByText("That token is not hers").waitFor();
  await page.getByLabel("Token").fill(alice.link.hash.replace("#token=", ""));
  await press(page, "Sign in");
  await see(page, "What shall we do?");
});

scene("a reply streams as Markdown, and its code can be copied", async ({ page, model }) => {
  const pause = gate();
  model.will("It is **bold**", pause.held, "\n\n| a | b |\n|---|--:|\n| 1 | 2 |\n\n```sh\nls -l\n```");
  await say(page, "Show me");
  await page.locator("strong", { hasText: "bold" }).waitFor();
  pause.open();
  await press(page, "Copy the code");
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), "ls -l\n");
  assert.deepEqual(await page.getByRole("cell").allInnerTexts(), ["1", "2"]);
});

scene("a tool call opens to its arguments, result, cost and denials", async ({ page, alice, model }) => {
  alice.write("workspace/.env", "KEY=1");
  model.will({ tool: "read_file", input: { path: "notes.txt" } }, { tool: "read_file", input: { path: ".env" } });
  await page.getByRole("button", { name: "Read a file" }).click();
  await see(page, "Done.");
  const [read, refused] = await page.locator(".call").all();
  await read.locator("summary").click();
  assert.match(await read.innerText(), /"path": "notes.txt".*blue flowerpot.*Addon files · [\d.]+ m?s · [\d.]+[KM] fuel/s);
  await refused.locator("summary").click();
  assert.match(await refused.getByRole("group", { name: "Denials" }).innerText(), /^denied: .*\.env/);
});

scene("a dropped connection, a reload and a second tab lose and repeat nothing", async ({ page, model, cut }) => {
  const [first, second] = [gate(), gate()];
  model.will("One. ", first.held, "Two. ", second.held, "Three.");
  await say(page, "Count");
  await see(page, "One.");
  cut();
  first.open();
  await see(page, /^One\. Two\.$/);
  await page.reload();
  await see(page, /^One\. Two\.$/);
  const other = await page.context().newPage();
  await other.goto("/");
  await see(other, /^One\. Two\.$/);
  second.open();
  for (const tab of [page, other]) {
    await tab.getByRole("button", { name: "Copy the reply" }).waitFor();
    await see(tab, "Three.");
    assert.deepEqual(await messages(tab), ["Count", "One. Two. Three."]);
  }
});

scene("the page outlives a restart, and keeps what could not be sent", async ({ page, alice, model }) => {
  model.will("Before.");
  await say(page, "First");
  await page.getByRole("button", { name: "Copy the reply" }).waitFor();
  await alice.stop();
  await page.getByText("This page goes on by itself").waitFor();
  await say(page, "Second");
  await page.getByRole("alert").getByText("cannot be reached").waitFor();
  await alice.start();
  await press(page, "Send");
  await see(page, "Done.");
  assert.deepEqual(await messages(page), ["First", "Before.", "Second", "Done."]);
});

scene("a long reply and a queued message survive a reload, and Stop ends both", async ({ page, model }) => {
  // More pieces than the host keeps of a chat's past events.
  model.will("Going on", ...Array(2100).fill(" and on"), " still. ", gate().held);
  await say(page, "Talk for ever");
  await see(page, "still");
  await say(page, "And this");
  await page.locator(".queued").getByText("And this").waitFor();
  await page.reload();
  await see(page, "still");
  assert.deepEqual(await messages(page), ["Talk for ever", `Going on${" and on".repeat(2100)} still.`, "And this"]);
  await press(page, "Stop");
  await page.getByText("Stopped.", { exact: true }).and(page.locator("p")).nth(1).waitFor();
  await page.getByRole("button", { name: "Stop", exact: true }).waitFor({ state: "hidden" });
});

scene("a picture reaches the model and is shown, and any other file downloads", async ({ page, model }) => {
  await page.locator("input[type=file]").setInputFiles([
    { name: "dot.png", mimeType: "image/png", buffer: PIXEL },
    { name: "drawing.svg", mimeType: "image/svg+xml", buffer: Buffer.from("<svg/>") },
  ]);
  await say(page, "Look");
  await see(page, "Done.");
  await page.getByRole("img", { name: "dot.png" }).waitFor();
  assert.ok(model.requests[0].body.includes(PIXEL.toString("base64")));
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("button", { name: "drawing.svg" }).click()]);
  assert.equal((await (await download.createReadStream()).toArray()).join(""), "<svg/>");
});

scene("an unsent file is kept, and a message waits rather than go without a file that is refused", async ({ page, model }) => {
  const pick = (/** @type {string} */ name, /** @type {Buffer} */ buffer) => page.locator("input[type=file]").setInputFiles({ name, mimeType: "text/csv", buffer });
  await pick("small.csv", Buffer.from("a,1"));
  await page.getByRole("button", { name: "Remove small.csv" }).waitFor();
  await page.reload();
  const upload = gate();
  await page.route("**/api/chat/media?*", async (route) => {
    await upload.held;
    await route.fulfill({ status: 413, json: { error: "the file is too large" } });
  });
  await pick("large.csv", Buffer.from("b,2"));
  await say(page, "Total them");
  upload.open();
  await page.getByText("the file is too large").waitFor();
  assert.equal(await page.getByRole("textbox", { name: "Message" }).inputValue(), "Total them");
  assert.equal(model.requests.length, 0);
  await say(page, "Total it");
  await see(page, "Done.");
  assert.ok(model.requests[0].body.includes("/uploads/small.csv"));
});

scene("channels keep apart, history pages back, and notifications arrive", async ({ page, alice, model }) => {
  const said = Array.from({ length: 26 }, (_, index) => `Message ${index}`);
  for (const message of said) await alice.api("/api/chat", { message, channelId: "long one" });
  await page.getByRole("link", { name: "long one" }).click();
  await see(page, "Message 25");
  assert.equal((await messages(page)).length, 50);
  await press(page, "Show earlier messages");
  await see(page, "Message 0");
  assert.deepEqual(await messages(page), said.flatMap((message) => [message, "Done."]));

  await page.goto("/#/chat/fresh");
  await see(page, "What shall we do?");
  model.will("Hello.");
  await say(page, "Hi");
  await see(page, "Hello.");
  await alice.run("notify", "The backup is *done*");
  await page.locator(".notification em").waitFor();
  assert.deepEqual(await messages(page), ["Hi", "Hello.", "The backup is done"]);
});
