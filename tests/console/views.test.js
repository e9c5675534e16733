// The chat, the queue and the frame, in both themes and at phone width: no axe finding, and nothing wider than the screen.
// With SCREENSHOTS=DIR, it also saves a picture of each.

import { DESKTOP, inspect, press, say, scene, see } from "./support/browser.js";

const ANSWER = `The garden has **46 plants** in two beds.

| Bed | Plants | Count |
|---|---|--:|
| South | tomato, basil | 18 |
| North | leek, kale | 28 |

To add them up yourself:

\`\`\`sh
awk -F, 'NR > 1 { sum += $3 } END { print sum }' garden.csv
\`\`\``;

scene("the chat, the queue and the frame are accessible and fit", async ({ page, alice, model }) => {
  await inspect(page, "empty");

  model.will({ tool: "read_file", input: { path: "garden.csv" } });
  model.will(ANSWER);
  await say(page, "How many plants are in the garden?");
  await see(page, "awk -F,");
  await inspect(page, "chat");

  await page.goto("/#/chat/garden");
  await see(page, "What shall we do?");
  const content = alice.read("workspace/garden.csv").replace("basil,south,12", "basil,south,8") + "garlic,north,15\n";
  model.will({ tool: "read_file", input: { path: "garden.csv" } });
  model.will({ tool: "write_file", input: { path: "garden.csv", content } });
  model.will("I lowered the basil from 12 to 8, and added a row for the garlic.");
  await say(page, "Frost took four basil plants, and I put 15 garlic in the north bed.");
  await see(page, "garlic,north,15");
  await inspect(page, "approval");

  model.will("Good morning.");
  await alice.run("ask", "--session", "desk", "Good morning");
  for (const [view, text] of [
    ["approvals", "garlic,north,15"],
    ["conversations", "Good morning"],
    ["conversations/terminal/desk", "Good morning."],
  ]) {
    await page.goto(`/#/${view}`);
    await see(page, text);
    await inspect(page, view.replaceAll("/", "-"));
  }

  await page.goto("/#/chat/garden");
  await press(page, "Kill switch");
  await see(page, "Stopped by the kill switch.");
  await page.locator('.fate[data-fate="dropped"]').waitFor();
  await page.locator(".call summary").first().click();
  await inspect(page, "killed");
  await inspect(page, "menu", async () => {
    if (page.viewportSize()?.width !== DESKTOP.width && !(await page.locator(".side.open").count())) await press(page, "Menu");
    await page.getByRole("link", { name: "New chat" }).waitFor();
  });

  await press(page, "Sign out");
  await see(page, "Sign in to Alice");
  await inspect(page, "sign-in");
});
