// Chromium, signed in to a fresh Alice. A test fails on any script error, policy violation or request elsewhere.

import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";

import axe from "axe-core";
import { chromium } from "playwright-core";

import { Alice } from "./alice.js";
import { fakeModel } from "./model.js";

/** @import { Page } from "playwright-core" */
/** @typedef {{ page: Page, alice: Alice, model: Awaited<ReturnType<typeof fakeModel>>, cut: () => void }} Scene */

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
after(() => browser.close());

/** Stands between the browser and Alice, so that a test can drop their connections. @param {Alice} alice */
async function relay(alice) {
  /** @type {Set<import("node:net").Socket>} */
  const sockets = new Set();
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ host: "127.0.0.1", port: Number(alice.link.port), noDelay: true });
    sockets.add(near);
    for (const [from, to] of [[near, far], [far, near]]) from.on("error", () => to.destroy()).pipe(to);
    near.on("close", () => far.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;
  return { origin, cut: () => sockets.forEach((socket) => socket.destroy()), server };
}

/** With FROM_SOURCE set, the page's files come from the working tree, and an edit needs no build. @param {import("playwright-core").Route} route */
function fromSource(route) {
  const file = new URL(route.request().url()).pathname.slice(1);
  return route.fulfill({ path: fileURLToPath(new URL(`../../../runtime/cli/${file}`, import.meta.url)) });
}

/** @param {string} name @param {(scene: Scene) => Promise<void>} body */
export function scene(name, body) {
  test(name, async (t) => {
    const model = await fakeModel();
    t.after(model.stop);
    const alice = new Alice(model.url);
    t.after(() => alice.remove());
    await alice.start();
    const { origin, cut, server } = await relay(alice);
    t.after(() => server.close());
    const context = await browser.newContext({ baseURL: origin, locale: "en-GB", permissions: ["clipboard-read", "clipboard-write"] });
    t.after(() => context.close());
    /** @type {string[]} */
    const faults = [];
    context.setDefaultTimeout(20_000);
    context.on("weberror", (fault) => faults.push(`${fault.error().stack}`));
    context.on("console", (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()));
    context.on("request", (request) => new URL(request.url()).origin === origin || faults.push(request.url()));
    if (process.env.FROM_SOURCE) await context.route("**/console/**", fromSource);
    const page = await context.newPage();
    if (process.env.FROM_SOURCE) {
      await context.route(`${origin}/`, async (route) => route.fulfill({ response: await route.fetch(), path: fileURLToPath(new URL("../../../runtime/cli/console/index.html", import.meta.url)) }));
    }
    await page.goto(`/${alice.link.hash}`);
    await see(page, "What shall we do?");
    await body({ page, alice, model, cut }).finally(() => assert.deepEqual(faults, []));
  });
}

/** Waits until the view shows a text. @param {Page} page @param {string | RegExp} text */
export function see(page, text) {
  return page.locator("main").getByText(text).filter({ visible: true }).first().waitFor();
}

/** @param {Page} page @param {string} name */
export function press(page, name) {
  return page.getByRole("button", { name, exact: true }).click();
}

/** @param {Page} page @param {string} text */
export async function say(page, text) {
  const box = page.getByRole("textbox", { name: "Message" });
  await box.fill(text);
  await box.press("Enter");
}

/** @param {Page} page @param {string} where */
export async function assertAccessible(page, where) {
  await page.evaluate(axe.source);
  /** @type {import("axe-core").AxeResults} */
  const { violations } = await page.evaluate("axe.run({ preload: false, resultTypes: ['violations'] })");
  assert.deepEqual(violations.map(({ id, nodes }) => `${where}: ${id}: ${nodes[0].html}: ${nodes[0].failureSummary}`), []);
}
