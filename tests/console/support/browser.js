// Chromium, signed in to a fresh Alice. A test fails on any script error, policy violation or request elsewhere.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";

import axe from "axe-core";
import { chromium } from "playwright-core";

import { Alice } from "./alice.js";
import { fakeModel } from "./model.js";
import { relay } from "./relay.js";
import { assertRepliesMatchTypes } from "./replies.js";

/** @import { Page } from "playwright-core" */
/** @typedef {{ page: Page, alice: Alice, model: Awaited<ReturnType<typeof fakeModel>>, cut: () => void }} Scene */

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
after(async () => {
  await browser.close();
  assertRepliesMatchTypes();
});

export const DESKTOP = { width: 1280, height: 800 };
export const PHONE = { width: 375, height: 780 };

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
    const { origin, cut, stop } = await relay(alice);
    t.after(stop);
    const context = await browser.newContext({ baseURL: origin, viewport: DESKTOP, locale: "en-GB", permissions: ["clipboard-read", "clipboard-write"] });
    t.after(() => context.close());
    /** @type {string[]} */
    const faults = [];
    // Only a test that fails waits this long.
    context.setDefaultTimeout(90_000);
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
    const saveFailure = async (/** @type {unknown} */ error) => {
      if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/failure.png` });
      throw error;
    };
    await body({ page, alice, model, cut }).catch(saveFailure).finally(() => assert.deepEqual(faults, []));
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

/** What was said, in order. @param {Page} page */
export const messages = (page) => page.locator(".bubble, .prose").allInnerTexts();

/** @param {import("playwright-core").Locator} control */
export const hasFocus = (control) => control.and(control.page().locator(":focus")).waitFor();

/** Presses a button by keyboard, and gives the file that the browser then saves. @param {import("playwright-core").Locator} button */
export async function download(button) {
  const [saved] = await Promise.all([button.page().waitForEvent("download"), button.press("Enter")]);
  return { name: saved.suggestedFilename(), text: Buffer.concat(await (await saved.createReadStream()).toArray()).toString() };
}

/** @param {Page} page @param {string} where */
export async function assertAccessible(page, where) {
  if (await page.evaluate("!window.axe")) await page.evaluate(axe.source);
  /** @type {import("axe-core").AxeResults} */
  const { violations } = await page.evaluate("axe.run({ preload: false, resultTypes: ['violations'] })");
  assert.deepEqual(violations.map(({ id, nodes }) => `${where}: ${id}: ${nodes[0].html}: ${nodes[0].failureSummary}`), []);
}

const LOOKS = /** @type {const} */ ([["light", DESKTOP], ["dark", DESKTOP], ["dark", PHONE], ["light", PHONE]]);

/**
 * Looks at the page at both widths and in both themes: no axe finding, and nothing wider than the screen.
 * With SCREENSHOTS=DIR, it also saves a picture of each.
 * @param {Page} page @param {string} name @param {() => Promise<unknown>} [prepare] Runs before each look.
 */
export async function inspect(page, name, prepare) {
  for (const [colorScheme, size] of LOOKS) {
    const where = `${name}-${size === DESKTOP ? "desktop" : "phone"}-${colorScheme}`;
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(size);
    await prepare?.();
    if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${where}.png` });
    await assertAccessible(page, where);
    const overflowing = await page.locator("html, main, .thread").evaluateAll((all) => all.filter((box) => box.scrollWidth > box.clientWidth).length);
    assert.equal(overflowing, 0, `${where} scrolls sideways`);
  }
  await page.setViewportSize(DESKTOP);
}

/** Presses Tab until a control has the focus, and then a key. @param {import("playwright-core").Locator} control @param {string} [key] */
export async function byKeyboard(control, key = "Enter") {
  const { keyboard } = control.page();
  for (let presses = 0; !(await control.evaluate((element) => element === document.activeElement)); presses += 1) {
    assert.ok(presses < 200, `Tab does not reach ${control}`);
    const isAhead = await control.evaluate((element) => (document.activeElement ?? document).compareDocumentPosition(element) & Node.DOCUMENT_POSITION_FOLLOWING);
    await keyboard.press(isAhead ? "Tab" : "Shift+Tab");
  }
  await keyboard.press(key);
}
