// Talking to her: streaming, tool calls, files, history, and what a broken connection must not cost.

import assert from "node:assert/strict";

import { download, inspect, messages, press, say, scene, see } from "./support/browser.js";
import { gate } from "./support/model.js";

const PIXEL = Buffer.from("iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==", "base64");

scene("the link signs the owner in and leaves no token in the address", async ({ page, alice }) => {
  assert.equal(new URL(page.url()).hash, "");
  await page.goto("/#token=not-the-token");
  await page.reload();
  await see(page, "What shall we do?");

  await press(page, "Sign out");
  await page.getByLabel("Token").fill("wrong");
  await press(page, "Sign in");
  await page.getByRole("alert").getByText("That token is not hers").waitFor();
  const token = alice.link.hash.replace("#token=", "");
  for (const pasted of [token, alice.link.href, `“${token}”`, ` <${alice.link.href}>. `, `‘${token}\u200b’`]) {
    await page.getByLabel("Token").fill(pasted);
    await page.keyboard.press("Enter");
    await see(page, "What shall we do?");
    assert.equal(await page.getByRole("alert").innerText(), "");
    await press(page, "Sign out");
  }
  await page.getByLabel("Token").waitFor();
});

scene("a reply streams as Markdown, its code is highlighted and can be copied, and its table downloads", async ({ page, model }) => {
  const pause = gate();
  model.will("It is **bold**", pause.held, "\n\n| a | b |\n|---|--:|\n| =1 | -2 |\n\n```sh\nls -l # <all>\n```");
  await say(page, "Show me");
  await page.locator("strong", { hasText: "bold" }).waitFor();
  pause.open();
  await press(page, "Copy the reply");
  assert.match(await page.evaluate(() => navigator.clipboard.readText()), /^It is \*\*bold\*\*\n.*```$/s);
  await press(page, "Copy the code");
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), "ls -l # <all>\n");
  assert.equal(await page.locator(".hljs-comment").innerText(), "# <all>");
  assert.deepEqual(await page.getByRole("cell").allInnerTexts(), ["=1", "-2"]);
  assert.equal((await download(page.getByRole("button", { name: "as CSV" }))).text, `\uFEFF"a","b"\r\n"'=1","-2"\r\n`);
});

scene("a tool call opens to its arguments, result, cost and denials", async ({ page, alice, model }) => {
  alice.write("workspace/.env", "KEY=1");
  model.will({ tool: "read_file", input: { path: "notes.txt" } }, { tool: "read_file", input: { path: ".env" } });
  await page.getByRole("button", { name: "Read a file" }).click();
  await see(page, "Done.");
  const [read, refused] = await page.locator(".call").all();
  await read.locator("summary").click();
  await read.getByText("Addon files").waitFor();
  assert.match(await read.innerText(), /"path": "notes.txt".*blue flowerpot.*Addon files · [\d.]+ m?s · [\d.]+[KM] fuel/s);
  assert.equal(await refused.locator(".outcome").innerText(), "denied");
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

scene("a connection that drops as a reply ends leaves no raw Markdown and no toast", async ({ page, alice, model, cut }) => {
  const ending = gate();
  model.will("It is ", ending.held, "**done**.");
  await say(page, "Finish");
  await see(page, "It is");
  await page.getByRole("button", { name: "Stop", exact: true }).waitFor();
  await page.route("**/api/**", (route) => route.abort());
  cut();
  ending.open();
  await alice.api("/api/chat", { message: "/tools" });
  await press(page, "Stop");
  await page.getByRole("alert").getByText("cannot be reached").waitFor();
  await page.unroute("**/api/**");
  await page.locator(".item .prose strong", { hasText: "done" }).waitFor();
  await page.getByText("cannot be reached").last().waitFor({ state: "detached" });
  assert.deepEqual((await messages(page)).slice(0, 3), ["Finish", "It is done.", "/tools"]);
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
  await see(page, /still\.$/);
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
  assert.deepEqual(await download(page.getByRole("button", { name: "drawing.svg" })), { name: "drawing.svg", text: "<svg/>" });
});

scene("an unsent file is kept, and a message waits rather than go without a file that is refused", async ({ page, model }) => {
  const pick = (/** @type {string} */ name, /** @type {Buffer} */ buffer) => page.locator("input[type=file]").setInputFiles({ name, mimeType: "text/csv", buffer });
  await pick("small.csv", Buffer.from("a,1"));
  await page.getByRole("button", { name: "Remove small.csv" }).waitFor();
  await page.getByText("Uploading").waitFor({ state: "detached" });
  await page.reload();
  const upload = gate();
  await page.route("**/api/chat/media?*", async (route) => {
    await upload.held;
    await route.fulfill({ status: 413, json: { error: "the file is too large" } });
  });
  await pick("large.csv", Buffer.from("b,2"));
  await say(page, "Total them");
  upload.open();
  await page.getByText("Too large: the file is too large").waitFor();
  await page.getByRole("alert").getByText("Your message was not sent").waitFor();
  await inspect(page, "refused-upload");
  assert.equal(await page.getByRole("textbox", { name: "Message" }).inputValue(), "Total them");
  assert.equal(model.requests.length, 0);
  await press(page, "Remove large.csv");
  await say(page, "Total it");
  await see(page, "Done.");
  assert.ok(model.requests[0].body.includes("/uploads/small.csv"));
});

scene("removing a file ends its upload, so that no message waits for it", async ({ page }) => {
  await page.route("**/api/chat/media?*", () => {});
  const file = { name: "slow.csv", mimeType: "text/csv", buffer: Buffer.from("a,1") };
  await Promise.all([page.waitForRequest("**/api/chat/media?*"), page.locator("input[type=file]").setInputFiles(file)]);
  await press(page, "Remove slow.csv");
  await say(page, "Without it");
  await see(page, "Done.");
});

scene("an unsent message is kept whole across a switch, an upload that fails, a restart and a reload", async ({ page, alice, model }) => {
  const box = page.getByRole("textbox", { name: "Message" });
  await page.getByRole("link", { name: "New chat" }).click();
  await page.getByRole("link", { name: "New chat" }).and(page.locator("[aria-current=page]")).waitFor();
  await box.fill("Total it");
  await alice.stop();
  await page.locator("input[type=file]").setInputFiles({ name: "sums.csv", mimeType: "text/csv", buffer: Buffer.from("leeks,417") });
  await page.getByRole("button", { name: "Upload sums.csv again" }).waitFor();
  await page.getByRole("link", { name: "Alice" }).click();
  await page.getByText("sums.csv").waitFor({ state: "detached" });
  assert.equal(await box.inputValue(), "");
  await alice.start();
  await page.reload();
  await page.getByRole("link", { name: "New chat" }).click();
  await see(page, "sums.csv");
  assert.equal(await box.inputValue(), "Total it");
  await press(page, "Send");
  await see(page, "Done.");
  assert.match(model.requests[0].body, /Total it.*leeks,417/);
  await page.getByRole("list", { name: "Attached files" }).waitFor({ state: "detached" });
  assert.equal(await box.inputValue(), "");
});

scene("channels keep apart, history pages back, and notifications arrive", async ({ page, alice, model }) => {
  const said = Array.from({ length: 26 }, (_, index) => `Message ${index}`);
  for (const message of said) await alice.api("/api/chat", { message, channelId: "long one" });
  await page.getByRole("link", { name: "Message 0" }).click();
  await see(page, "Message 25");
  assert.equal((await messages(page)).length, 40);
  await page.getByRole("button", { name: "Show earlier messages" }).dispatchEvent("click");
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
