// The jobs, the log and the use of tokens.

import assert from "node:assert/strict";

import { byKeyboard, inspect, press, say, scene, see } from "./support/browser.js";
import { assertShownAsText, markup } from "./support/markup.js";

scene("a job shows its next runs, reports to the chat, and counts against the budget", async ({ page, alice, model }) => {
  await say(page, "Hi");
  await see(page, "Done.");
  await alice.run("cron", "add", "--cron", "0 7 * * *", "--tz", "UTC", "--write", "/workspace/log.md", "Check the tomatoes");
  const [job] = await alice.api("/api/jobs");
  model.will("They are dry.");
  await alice.run("cron", "run", job.id);
  await page.locator(".notification").getByText("They are dry.").waitFor();
  await page.goto("/#/jobs");
  await see(page, job.next[2]);
  await see(page, "/workspace/log.md");
  await page.locator(".run").filter({ hasText: "reported" }).getByText("They are dry.").waitFor();
  await inspect(page, "jobs");
  await page.goto("/#/activity/usage");
  await see(page, /^3K of \S+ tokens$/);
  assert.match((await page.locator(".day").last().getAttribute("title")) ?? "", /: 2.4K in, 600 out$/);
  await inspect(page, "usage");
});

scene("a job is added, paused, run, resumed and removed by keyboard, and a refusal loses nothing", async ({ page, alice, model }) => {
  const control = (/** @type {string} */ name) => page.getByRole("button", { name, exact: true });
  await page.goto("/#/jobs");
  await byKeyboard(page.getByRole("link", { name: "Add a job" }));
  await page.getByLabel("What should she do?").fill(markup("task"));
  await page.getByLabel("When", { exact: true }).selectOption("Monday to Friday");
  await page.getByLabel("May write without asking").fill("/etc/hosts");
  await byKeyboard(control("Add the job"));
  await see(page, "it lies outside every mount");
  await inspect(page, "job-form");
  await page.reload();
  await page.getByLabel("May write without asking").fill("log.md\n\nreports\n");
  await byKeyboard(control("Add the job"));
  await see(page, "Monday to Friday at 09:00");
  assert.equal((await alice.api("/api/jobs"))[0].schedule, "cron 0 9 * * mon-fri");
  assert.deepEqual((await alice.api("/api/jobs"))[0].write, ["/workspace/log.md", "/workspace/reports"]);

  await byKeyboard(control("Pause"));
  await see(page, "It is paused");
  model.will(markup("result"));
  await byKeyboard(control("Run now"));
  await assertShownAsText(page, "task", "result");
  await byKeyboard(page.getByText("Recent results"));
  await page.locator(".runs").getByText("reported").waitFor();
  await byKeyboard(control("Resume"));
  await see(page, (await control("Pause").waitFor().then(() => alice.api("/api/jobs")))[0].next[0]);

  await byKeyboard(control("Remove"));
  await byKeyboard(control("Remove it"));
  await see(page, "No jobs");
  await byKeyboard(page.getByText("All recent runs"));
  await assertShownAsText(page, "result");
});

scene("the whole log is searched, in pages, and every kind of refusal is a denial", async ({ page, alice }) => {
  await alice.stop("SIGTERM");
  const old = [["tool.call", { tool: "read_file", arguments: markup("morning") }], ["message.refused", {}], ["effect.refused", {}], ["approval.denied", {}], ["capability.denied", {}]];
  const events = [...old, ...Array.from({ length: 2000 }, () => ["tool.call", { addon: "files", tool: "grep", arguments: '{"pattern":"leek"}' }])];
  const first = JSON.parse(alice.read("data/event-log/events.jsonl").trim().split("\n").at(-1) ?? "").seq + 1;
  const lines = events.map(([type, payload], at) => `${JSON.stringify({ seq: first + at, ts: Date.now(), type, payload })}\n`);
  alice.write("data/event-log/events.jsonl", alice.read("data/event-log/events.jsonl") + lines.join(""));
  await alice.start();

  await page.goto("/#/activity");
  await byKeyboard(page.getByRole("searchbox"), "M");
  await page.keyboard.type("ORNING");
  await see(page, /^1 event$/);
  await assertShownAsText(page, "morning");
  await page.getByRole("searchbox").fill("leek");
  await see(page, "The latest 100 events");
  await press(page, "Show older");
  await see(page, "The latest 200 events");

  await page.getByRole("searchbox").fill("");
  await page.getByLabel("Kind of event").selectOption("Denials");
  await see(page, /^4 events$/);
  await assert.rejects(alice.run("call", "no_such_tool", "{}"));
  await see(page, /^5 events$/);
  await byKeyboard(page.locator(".event summary").first());
  await inspect(page, "log");
});
