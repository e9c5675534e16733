// Markup to put where others' text goes.

import assert from "node:assert/strict";

/** Each field has its own name, so that a test can tell that it was shown. @param {string} field */
export const markup = (field) => `<img src=x id=made onerror=${field}>`;

/** @param {import("playwright-core").Page} page @param {string[]} fields */
export async function assertShownAsText(page, ...fields) {
  for (const field of fields) await page.locator("body").getByText(markup(field)).first().waitFor({ state: "attached" });
  assert.equal(await page.locator("#made, main :is(img, script, iframe, style)").count(), 0);
}
