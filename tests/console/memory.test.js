// Her notes and the owner's profile.

import assert from "node:assert/strict";

import { byKeyboard, inspect, press, scene, see } from "./support/browser.js";
import { assertShownAsText, markup } from "./support/markup.js";

scene("notes are read, searched, edited and forgotten, each in its own scope", async ({ page, alice }) => {
  const add = (/** @type {string} */ text, scope = "owner") => alice.api("/api/memory/add", { text, scope });
  const texts = async () => (await alice.api("/api/memory/notes?limit=500")).notes.map((/** @type {{ text: string }} */ { text }) => text);
  const note = (/** @type {string} */ text) => page.getByRole("article").filter({ hasText: text });
  await add("The spare key is under the flowerpot.");
  for (let bed = 1; bed <= 50; bed += 1) await add(`Bed ${bed} has leeks.`);
  await add(markup("note"), `telegram/${markup("chat")}`);
  await page.goto("/#/memory");
  await press(page, "Show older");
  await see(page, "flowerpot");

  await page.getByRole("searchbox").fill("spare key");
  await note("leeks").first().waitFor({ state: "detached" });
  await byKeyboard(note("flowerpot").getByRole("button", { name: "Edit" }));
  await page.getByLabel("The note", { exact: true }).fill("The spare key is with the neighbour.");
  await inspect(page, "memory");
  await byKeyboard(page.getByRole("button", { name: "Save" }));
  await note("neighbour").getByRole("button", { name: "Edit" }).click();
  assert.ok(!(await texts()).join().includes("flowerpot"));

  await page.getByLabel("The note", { exact: true }).fill("The spare key is in the shed.");
  await alice.api("/api/memory/forget", { id: (await alice.api("/api/memory/search?query=neighbour"))[0].id });
  await press(page, "Save");
  await see(page, "was changed or forgotten meanwhile");
  await press(page, "Save");
  await byKeyboard(note("shed").getByRole("button", { name: "Forget" }));
  await byKeyboard(page.getByRole("button", { name: "Forget it" }));
  await see(page, "Nothing found");
  assert.equal((await texts()).length, 50);

  await page.getByRole("searchbox").fill("");
  await page.getByLabel("Whose notes").selectOption({ index: 1 });
  await assertShownAsText(page, "note", "chat");
  assert.equal(await page.getByRole("article").count(), 1);
});

scene("the profile keeps what was typed through a refusal, a restart and another's edit", async ({ page, alice }) => {
  const box = page.getByRole("textbox", { name: "Profile" });
  await page.goto("/#/memory/profile");
  await box.fill("é".repeat((await alice.api("/api/profile")).maxBytes));
  await press(page, "Save");
  await page.locator(".form-outcome.bad").waitFor();

  await box.fill("I keep bees.");
  await alice.stop();
  await press(page, "Save");
  await see(page, "cannot be reached");
  alice.write("USER.md", markup("profile"));
  await alice.start();
  await page.reload();
  await see(page, "has changed since you began");
  await assertShownAsText(page, "profile");
  await inspect(page, "profile");
  await byKeyboard(page.getByRole("button", { name: "Replace it with mine" }));
  await see(page, "Saved.");
  assert.equal(alice.read("USER.md").trim(), "I keep bees.");
});
