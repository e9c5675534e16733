// The list of conversations, and what stays light however much there is.

import assert from "node:assert/strict";
import { existsSync, mkdirSync } from "node:fs";

import { byKeyboard, download, hasFocus, inspect, messages, press, say, scene, see } from "./support/browser.js";
import { gate } from "./support/model.js";

/** @import { Page } from "playwright-core" */

/** @param {Page} page */
const nodes = (page) => page.locator("main *").count();

/**
 * Types in a box, and gives the changes that this made to the page outside it. With MEASURE set, it prints the times.
 * @param {import("playwright-core").Locator} box @param {string} what
 */
async function changesWhileTyping(box, what) {
  await box.focus();
  const watch = await box.evaluateHandle((box) => {
    const seen = { changes: /** @type {string[]} */ ([]), times: /** @type {number[]} */ ([]) };
    const count = (/** @type {MutationRecord[]} */ all) => seen.changes.push(...all.filter(({ target }) => target !== box).map(({ target, type }) => `${type} of ${target.nodeName}`));
    new MutationObserver(count).observe(/** @type {Element} */ (box.closest("main")), { subtree: true, childList: true, attributes: true, characterData: true });
    box.addEventListener("keydown", ({ timeStamp }) => requestAnimationFrame(() => setTimeout(() => seen.times.push(performance.now() - timeStamp))));
    return seen;
  });
  await box.pressSequentially("the quick brown fox", { delay: process.env.MEASURE ? 100 : 0 });
  const { changes, times } = await watch.jsonValue();
  if (process.env.MEASURE) console.log(`${what}: ${await nodes(box.page())} elements; from a key to its frame, ${spread(times)}`);
  return changes;
}

/** @param {number[]} times */
function spread(times) {
  const at = (/** @type {number} */ share) => times.toSorted((one, other) => one - other)[Math.floor((times.length - 1) * share)].toFixed(0);
  return `median ${at(0.5)} ms, 95th percentile ${at(0.95)} ms`;
}

/** With MEASURE set, scrolls by a step at each frame, and prints the frames' times. @param {import("playwright-core").Locator} box @param {number} step @param {string} what */
async function measureScrolling(box, step, what) {
  if (!process.env.MEASURE) return;
  const times = await box.evaluate(async (box, step) => {
    /** @type {number[]} */
    const stamps = [];
    for (let frame = 0; frame < 300; frame += 1, box.scrollTop += step) stamps.push(await new Promise(requestAnimationFrame));
    return stamps.slice(1).map((stamp, index) => stamp - stamps[index]);
  }, step);
  console.log(`${what}: a frame while scrolling, ${spread(times)}`);
}

scene("a conversation gets a title, and is found, renamed, exported and deleted by keyboard", async ({ page, alice, model }) => {
  const recent = page.getByRole("navigation", { name: "Recent conversations" });
  for (const [message, reply] of [["Plan the garden", "Sow the kohlrabi in May."], ["Book a train", "Which day?"]]) {
    model.will(reply);
    await byKeyboard(page.getByRole("link", { name: "New chat" }));
    await page.getByRole("link", { name: "New chat" }).and(page.locator("[aria-current=page]")).waitFor();
    await see(page, "What shall we do?");
    await say(page, message);
    await recent.getByRole("link", { name: message }).waitFor();
    await page.getByRole("button", { name: "Retry" }).waitFor();
  }
  assert.equal(model.requests.length, 2);

  await byKeyboard(page.getByRole("link", { name: "Search" }));
  await hasFocus(page.getByRole("searchbox"));
  await page.keyboard.type("may kohlr");
  await see(page, "Sow the kohlrabi in May.");
  await page.locator("main").getByText("Book a train").waitFor({ state: "detached" });
  await inspect(page, "search");
  await byKeyboard(page.locator("main").getByRole("link", { name: "Plan the garden" }));
  await page.getByRole("button", { name: "Retry" }).waitFor();

  const choose = async (/** @type {string} */ title, /** @type {string} */ action) => {
    await byKeyboard(recent.getByRole("button", { name: `Options for ${title}` }));
    return recent.getByRole("button", { name: action });
  };
  await byKeyboard(await choose("Plan the garden", "Rename"));
  await hasFocus(page.getByLabel("Title"));
  await page.keyboard.type("Vegetables <b>\n");
  await page.getByRole("heading", { name: "Vegetables <b>" }).waitFor();
  await hasFocus(recent.getByRole("button", { name: "Options for Vegetables" }));
  const exported = await download(await choose("Vegetables", "Export as Markdown"));
  assert.equal(exported.name, "Vegetables b.md");
  assert.match(exported.text, /^# Vegetables <b>\n\n## You, .*\n\nPlan the garden\n\n## Alice, .*\n\nSow the kohlrabi in May.\n$/);

  const session = `${alice.home}/data/sessions/web/${new URL(page.url()).hash.split("/").at(-1)}.jsonl`;
  await byKeyboard(await choose("Vegetables", "Delete"));
  await hasFocus(page.getByRole("button", { name: "Cancel" }));
  await inspect(page, "delete");
  assert.ok(existsSync(session));
  await byKeyboard(page.getByRole("dialog").getByRole("button", { name: "Delete" }));
  await see(page, "What shall we do?");
  await recent.getByRole("link", { name: "Vegetables" }).waitFor({ state: "detached" });
  assert.deepEqual(await recent.getByRole("link").allInnerTexts(), ["Book a train"]);
  assert.ok(!existsSync(session));
});

scene("deleting the open conversation in mid-reply says so, and opens a new one rather than an old one", async ({ page, alice, model }) => {
  await say(page, "An old one");
  await see(page, "Done.");
  await page.goto("/#/chat/doomed");
  await see(page, "What shall we do?");
  model.will("Going on.\n", gate().held);
  await say(page, "Talk for ever");
  await see(page, "Going on.");
  await byKeyboard(page.getByRole("button", { name: "Options for Talk for ever" }));
  await press(page, "Delete");
  // The toast goes by itself, so the page notes it.
  const toast = await page.locator(".toasts").evaluateHandle((box) => ({
    text: new Promise((resolve) => new MutationObserver(() => resolve(box.textContent)).observe(box, { childList: true })),
  }));
  await page.getByRole("dialog").getByRole("button", { name: "Delete" }).click();
  await page.getByRole("link", { name: "New chat" }).and(page.locator("[aria-current=page]")).waitFor();
  await see(page, "What shall we do?");
  assert.equal(await toast.evaluate(({ text }) => text), "The conversation is deleted.");
  assert.deepEqual((await alice.api("/api/conversations")).map((/** @type {{ title: string }} */ { title }) => title), ["An old one"]);
});

scene("New chat is empty also after another tab has used it", async ({ page }) => {
  const other = await page.context().newPage();
  await other.goto("/");
  const link = other.getByRole("link", { name: "New chat" });
  const used = await link.getAttribute("href");
  await page.goto(`/${used}`);
  await page.getByRole("link", { name: "New chat" }).and(page.locator("[aria-current=page]")).waitFor();
  await say(page, "From the first tab");
  await other.getByRole("link", { name: "From the first tab" }).waitFor();
  await link.and(other.locator(`:not([href="${used}"])`)).click();
  await link.and(other.locator("[aria-current=page]")).waitFor();
  await see(other, "What shall we do?");
});

scene("more than 1,000 conversations page, and the oldest is found", async ({ page, alice }) => {
  await alice.api("/api/chat", { message: "The very first", channelId: "oldest" });
  for (let batch = 0; batch < 21; batch += 1) {
    await Promise.all(Array.from({ length: 48 }, (_, index) => alice.api("/api/chat", { message: "/stop", channelId: `c${batch}-${index}` })));
  }
  await page.getByRole("link", { name: "All conversations" }).click();
  const [rows, seen] = [page.locator(".found a strong"), new Set()];
  for (let turns = 0; turns <= 20; turns += 1) {
    await rows.first().waitFor();
    const titles = await rows.allInnerTexts();
    titles.forEach((title) => seen.add(title));
    if (turns === 20) break;
    await page.getByRole("button", { name: "Older" }).dispatchEvent("click");
    await rows.getByText(titles[0], { exact: true }).waitFor({ state: "detached" });
  }
  assert.deepEqual([seen.size, [...seen].at(-1)], [1009, "The very first"]);
  await page.getByRole("searchbox").fill("very first");
  await page.locator(".excerpt").getByText("The very first").waitFor();
});

scene("a conversation of 10,000 records keeps few elements, and its place, while it is scrolled", async ({ page, alice }) => {
  const lines = Array.from({ length: 10_000 }, (_, index) => {
    const [role, content] = index % 2 ? ["assistant", `Answer ${index} is **here**.\n\n- one\n- two\n\n\`\`\`js\nconst n = ${index};\n\`\`\``] : ["user", `Question ${index}`];
    return JSON.stringify({ type: role, uuid: `u${index}`, message: { role, content } });
  });
  mkdirSync(`${alice.home}/data/sessions/web`, { recursive: true });
  alice.write("data/sessions/web/long.jsonl", `${lines.join("\n")}\n`);
  await page.goto("/#/chat/long");
  await see(page, "Answer 9999");
  const thread = page.getByRole("region", { name: "Conversation" });
  const numbers = async () => (await messages(page)).map((text) => Number(/\d+/.exec(text)));
  await measureScrolling(thread, -120, "10,000 records");

  for (let [first] = await numbers(); first > 9600; [first] = await numbers()) {
    const top = await thread.evaluate((box) => {
      box.scrollTop = 0;
      return Math.round(box.querySelector(".item")?.getBoundingClientRect().top ?? NaN);
    });
    await page.locator(".item").getByText(new RegExp(`^(Question|Answer) ${first - 1}\\b`)).waitFor();
    const now = await page.locator(".item", { hasText: new RegExp(`(Question|Answer) ${first}\\D`) }).or(page.locator(".item", { hasText: new RegExp(`Question ${first}$`) })).boundingBox();
    assert.ok(Math.abs((now?.y ?? NaN) - top) <= 2, `entry ${first} moved from ${top} to ${now?.y}`);
  }
  const shown = await numbers();
  assert.deepEqual(shown, Array.from({ length: 120 }, (_, index) => shown[0] + index));
  assert.ok((await nodes(page)) < 4000);
  await page.locator(".item .hljs-keyword").first().waitFor();
  assert.deepEqual(await changesWhileTyping(page.getByRole("textbox", { name: "Message" }), "10,000 records"), []);

  await thread.evaluate((box) => (box.scrollTop = box.scrollHeight));
  await see(page, new RegExp(`^(Question|Answer) ${shown[119] + 1}\\b`));
  await press(page, "Go to the latest message");
  await see(page, "Answer 9999");
});

scene("a diff of 200 files draws only the lines that are near the screen", async ({ page, alice }) => {
  const command = "for i in $(seq 100 299); do seq 1 100 > file-$i.txt; done; rm notes.txt";
  await alice.api("/api/chat", { message: `/tool bash ${JSON.stringify({ command })}` });
  await see(page, "201 files");
  assert.match(await page.locator(".changed summary").first().innerText(), /^deleted\s+workspace\/notes.txt/);
  assert.equal(await page.locator(".line").count(), 0);
  await press(page, "Expand all");
  await page.getByRole("region", { name: "Conversation" }).evaluate((box) => (box.scrollTop = 0));
  await page.getByRole("group", { name: "The change to workspace/file-100.txt" }).getByText("100", { exact: true }).waitFor();
  await measureScrolling(page.getByRole("region", { name: "Conversation" }), 120, "200 files");
  const last = page.getByRole("group", { name: "The change to workspace/file-299.txt" });
  await page.getByRole("checkbox", { name: "Apply workspace/file-299.txt" }).uncheck();
  await last.getByText("100", { exact: true }).waitFor();
  await page.getByRole("group", { name: "The change to workspace/file-100.txt" }).locator(".line").first().waitFor({ state: "detached" });
  assert.ok((await nodes(page)) < 4000);
  assert.deepEqual(await changesWhileTyping(page.getByLabel("Reason for denying"), "200 files"), []);
  await press(page, "Approve without 1 file");
  await see(page, "Applied in part");
  assert.deepEqual([298, 299].map((number) => existsSync(`${alice.home}/workspace/file-${number}.txt`)), [true, false]);
});
