import assert from "node:assert/strict";
import { test } from "node:test";
import { catalog } from "#alice";
import { countWords } from "../src/index.ts";

test("counts across lines", (t) => {
  t.mock.method(catalog, "invoke", () => ({ text: "one two\nthree\n" }));
  assert.equal(countWords("a.txt"), "Words in a.txt: 3");
});
