import assert from "node:assert/strict";
import { test } from "node:test";
import { runtime, type Inbound } from "#alice";
import { connector, settings } from "../src/index.ts";

const post = (body: string) => connector.serve(new Request("http://localhost/my-addon", { method: "POST", body }));

test("a message is dispatched", async (t) => {
  const dispatched: Inbound[] = [];
  t.mock.method(runtime, "dispatch", (message: Inbound) => {
    dispatched.push(message);
    return { status: "accepted" };
  });
  assert.equal((await post('{"chat": "kitchen", "text": "hello"}')).status, 202);
  assert.deepEqual(dispatched, [{ chat: "kitchen", text: "hello", private: true }]);
});

test("a message needs a chat and a text", async () => {
  await assert.rejects(post('{"text": "hello"}'), { code: "invalid" });
});

test("a reply that is refused for good is not tried again", async (t) => {
  t.mock.method(settings, "get", () => ({ replyUrl: "http://localhost/replies" }));
  t.mock.method(globalThis, "fetch", async () => new Response(null, { status: 404 }));
  await assert.rejects(connector.send({ id: "1", chat: "kitchen", kind: "reply", text: "hi" }), { code: "rejected" });
});
