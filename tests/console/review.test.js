// Reviewing her work: a draft's files, leaving some out, a draft gone stale, and undoing.

import assert from "node:assert/strict";

import { byKeyboard, hasFocus, inspect, press, say, scene, see } from "./support/browser.js";
import { fakeModel } from "./support/model.js";

/** @import { Scene } from "./support/browser.js" */

/** She changes a file, adds two, moves one and deletes one, and waits. @param {Scene} scene */
async function tidy({ page, alice, model }) {
  for (const name of ["a", "m", "z"]) alice.write(`workspace/${name}.txt`, `old ${name}\n`);
  const written = { "a.txt": "new\n", "long.txt": "line\n".repeat(50), 'my "notes".txt': "odd\n" };
  model.will(
    ...Object.entries(written).map(([path, content]) => ({ tool: "write_file", input: { path, content } })),
    { tool: "move_file", input: { from: "m.txt", to: "n.txt" } },
    { tool: "delete_file", input: { path: "z.txt" } },
  );
  model.will("I tidied up.");
  await say(page, "Tidy up");
  await page.locator(".approval").waitFor();
}

scene("a draft opens on its files, each with its diff, and one is left out", async (scene) => {
  const { page, alice, model } = scene;
  await tidy(scene);
  await see(page, "I tidied up.");
  const rows = await page.locator(".changed summary").allInnerTexts();
  assert.deepEqual(rows.map((row) => row.replace(/\s+/g, " ")), [
    "deleted workspace/z.txt +0 −1",
    "changed workspace/a.txt +1 −1",
    "added workspace/long.txt +50 −0",
    'added workspace/my "notes".txt +1 −0',
    "moved workspace/m.txt → workspace/n.txt +0 −0",
  ]);
  assert.equal(await page.locator(".line:not(.heading)").count(), 0);
  for (const [path, lines] of Object.entries({ "a.txt": ["old a", "new"], 'my "notes".txt': ["odd"], "z.txt": ["old z"] })) {
    await page.locator(".changed summary").getByText(`workspace/${path}`).click();
    const diff = page.getByRole("group", { name: `The change to workspace/${path}` });
    await diff.waitFor();
    assert.deepEqual(await diff.locator(".text").allInnerTexts(), lines);
  }
  for (const box of ["a.txt", "z.txt", "a.txt"]) await page.getByRole("checkbox", { name: `Apply workspace/${box}` }).click();
  await inspect(page, "draft");
  await page.reload();
  await press(page, "Approve without 1 file");
  await page.locator('.fate[data-fate="applied"]').getByText("left out /workspace/z.txt").waitFor();
  assert.deepEqual(["a", "n", "z"].map((name) => alice.read(`workspace/${name}.txt`)), ["new\n", "old m\n", "old z\n"]);

  await page.reload();
  await page.locator('.fate[data-fate="applied"]').waitFor();
  assert.equal(await page.locator("main").getByText("I tidied up.").count(), 1);
  assert.deepEqual(await page.locator(".bubble").allInnerTexts(), ["Tidy up"]);
  assert.equal(model.requests.length, 2);
});

scene("a draft with every file left out is not called applied", async (scene) => {
  const { page, alice } = scene;
  await tidy(scene);
  for (const box of await page.getByRole("checkbox").all()) await box.uncheck();
  await press(page, "Approve without 5 files");
  await page.getByRole("alert").getByText("there is nothing to apply").waitFor();
  assert.equal((await alice.api("/api/approvals")).length, 1);
});

scene("approving a stale draft says that nothing was applied", async (scene) => {
  const { page, alice } = scene;
  await tidy(scene);
  alice.write("workspace/a.txt", "mine\n");
  await press(page, "Approve");
  await page.getByRole("alert").getByText(/Nothing was applied.*a\.txt/).waitFor();
  await page.locator('.fate[data-fate="stale"]').waitFor();
  assert.deepEqual(["a", "z"].map((name) => alice.read(`workspace/${name}.txt`)), ["mine\n", "old z\n"]);
});

scene("an approval that is answered elsewhere says so, keeps what was typed, and takes no focus from the box", async (scene) => {
  const { page, alice } = scene;
  await tidy(scene);
  await page.getByLabel("Reason for denying").fill("keep z, please");
  const box = page.getByRole("textbox", { name: "Message" });
  await box.fill("Half a sen");
  await alice.run("deny", (await alice.api("/api/approvals"))[0].id);
  await see(page, "It was denied elsewhere.");
  await see(page, "keep z, please");
  await page.locator('.call[data-status="denied"]').nth(4).waitFor();
  await hasFocus(box);
  await page.keyboard.type("tence");
  assert.equal(await box.inputValue(), "Half a sentence");
  await inspect(page, "gone");
});

scene("a double click answers one card only", async ({ page, alice, model }) => {
  for (const name of ["a", "b", "c"]) {
    model.will({ tool: "write_file", input: { path: `${name}.txt`, content: "x\n" } });
    model.will("Written.");
    await alice.api("/api/chat", { message: "Write it", channelId: name });
  }
  await page.getByRole("link", { name: "Approvals 3" }).click();
  // Counted as they leave, since the list would not show an answer that is still on its way.
  await page.evaluate(() => {
    const send = fetch;
    window.fetch = (path, options) => {
      if (options?.method === "POST") Reflect.set(window, "answers", (Reflect.get(window, "answers") ?? 0) + 1);
      return send(path, options);
    };
  });
  for (const [name, left] of /** @type {const} */ ([["Approve", 2], ["Deny", 1]])) {
    const button = page.getByRole("button", { name, exact: true }).first();
    await button.click();
    await page.getByRole("link", { name: `Approvals ${left}` }).waitFor();
    // The second click comes when the next card has moved under the pointer.
    await button.hover();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    assert.equal(await page.evaluate(() => Reflect.get(window, "answers")), 3 - left);
    assert.equal((await alice.api("/api/approvals")).length, left);
  }
});

scene("an applied change is undone, unless one of its files has changed since", async (scene) => {
  const { page, alice } = scene;
  await tidy(scene);
  await press(page, "Approve");
  await page.locator('.fate[data-fate="applied"]').waitFor();
  await page.getByRole("link", { name: "See or undo" }).click();
  await see(page, "5 files");
  assert.deepEqual(await page.locator(".changed .badge").allInnerTexts(), ["deleted", "changed", "added", "added", "moved"]);
  await inspect(page, "change");
  await byKeyboard(page.getByRole("link", { name: "All changes" }));
  await see(page, "/workspace/z.txt");
  await page.locator("main").getByRole("link", { name: "“Tidy up”" }).waitFor();
  await inspect(page, "changes");
  alice.write("workspace/a.txt", "mine\n");
  await press(page, "Undo");
  await page.getByRole("alert").getByText(/a\.txt/).waitFor();
  assert.throws(() => alice.read("workspace/z.txt"), /ENOENT/);

  alice.write("workspace/a.txt", "new\n");
  await byKeyboard(page.getByRole("button", { name: "Undo" }));
  await see(page, /^undone$/);
  assert.deepEqual(["a", "m", "z"].map((name) => alice.read(`workspace/${name}.txt`)), ["old a\n", "old m\n", "old z\n"]);
  await page.locator("main").getByRole("link", { name: "“Tidy up”" }).click();
  await page.locator(".divider").getByText("Undone: ").waitFor();
});

scene("a held read says where it would go, and a request's body cannot pass for a file of the draft", async ({ page, alice, model }) => {
  const service = await fakeModel();
  try {
    const { origin, host } = new URL(service.url);
    alice.write("alice.toml", alice.read("alice.toml").replace('"bundled:web"', `"bundled:web"\ngrants.http = ["${origin} as private"]`));
    await alice.api("/api/reload", {});
    const body = "one\n@@ and then @@\ncreate workspace/a.txt\n+two";
    model.will({ tool: "write_file", input: { path: "a.txt", content: "@@ and then @@\n" } });
    model.will({ tool: "web_fetch", input: { url: `${origin}/?pin=1234` } });
    model.will({ tool: "http_request", input: { method: "POST", url: `${origin}/orders`, body } });
    await say(page, "Go");
    await see(page, `This would leave for ${host}`);
    const effect = page.getByRole("group", { name: "The exact effect" });
    assert.ok((await effect.innerText()).startsWith(`GET ${origin}/?pin=1234`));
    assert.equal(await page.locator(".changed").count(), 0);
    await press(page, "Deny");

    await see(page, "workspace/a.txt");
    await effect.getByText(`POST ${origin}/orders`).waitFor();
    assert.ok((await effect.innerText()).includes(body));
    assert.deepEqual(await page.locator(".changed .text").allInnerTexts(), ["@@ and then @@"]);
    await page.locator(".call").getByText("waiting", { exact: true }).waitFor();
    await press(page, "Kill switch");
    await page.locator(".call", { hasText: "http_request" }).getByText("stopped", { exact: true }).waitFor();
    assert.equal(service.requests.length, 0);
  } finally {
    service.stop();
  }
});
