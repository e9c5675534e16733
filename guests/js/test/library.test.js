import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { runInNewContext } from "node:vm";
import { bind } from "../src/bindings.js";
import { exportsOf } from "../src/exports.js";
import { completeFetch, NetworkError } from "../src/fetch.js";
import { config, defineSettings, Failure, Output, store } from "../src/index.js";
import { outputOf } from "../src/output.js";
import { manifestOf } from "../src/manifest.js";

const identity = { name: "kettle", version: "1.0.0", description: "Boils." };

function component(addon, parameters = []) {
  const tools = [{ tool: { name: "run" }, exported: "run", parameters }];
  const abort = () => assert.fail("aborted");
  return exportsOf(addon, { identity, tools, lines: { files: [], runs: [] }, abort });
}

const call = async (run, args = {}, parameters) =>
  JSON.parse(await component({ run }, parameters).tools.call("run", JSON.stringify(args)));

test("an output can show an image and be an error", () => {
  const file = { name: "a.png", mediaType: "image/png" };
  const output = new Output("Smudged.", { images: [{ ...file, data: new TextEncoder().encode("tea") }], isError: true });
  const { images, isError } = outputOf(output);
  assert.deepEqual([images, isError], [[{ ...file, data: "dGVh" }], true]);
});

test("arguments reach their parameters", async () => {
  const run = (b, valueOf = "default", { a }) => `${a} ${b} ${valueOf}`;
  assert.deepEqual(await call(run, { a: 1, b: 2 }, ["b", "valueOf", null]), { text: "1 2 default" });
});

test("a result becomes text, and data if it is not a string", async () => {
  assert.deepEqual(await call(() => {}), { text: "Done." });
  assert.deepEqual(await call(async () => 0), { text: "0", data: 0 });
  assert.deepEqual(await call(() => new Map([["a", new Set([1])]])), { text: '{"a":[1]}', data: { a: [1] } });
  assert.deepEqual(await call(() => "🫖".slice(0, 1)), { text: "\uFFFD" });
  const data = new Uint8Array(20_000).fill(255);
  const { attachments } = await call(() => new Output("", { attachments: [{ name: "a", mediaType: "b", data }] }));
  assert.equal(attachments[0].data, Buffer.from(data).toString("base64"));
});

test("a failure is a result, and any other error is logged and aborts", async (t) => {
  const log = t.mock.method(console, "error", () => {});
  const failed = await call(() => Promise.reject(new Failure("No tea.", "quota"))).catch((thrown) => thrown);
  assert.deepEqual([failed, log.mock.callCount()], [{ code: "quota", message: "No tea." }, 0]);
  await assert.rejects(call(() => Promise.reject(new RangeError("empty"))), /aborted/);
  assert.deepEqual(log.mock.calls[0].arguments, ["RangeError: empty"]);
});

test("what the bindings return and throw comes from another realm", (t) => {
  t.after(() => bind({}));
  bind({
    store: runInNewContext(`({
      get: () => new Uint8Array([1, 2]),
      set() { throw Object.assign(new Error(), { payload: { code: "quota", message: "Full." } }); },
    })`),
  });
  assert.deepEqual(store.get("key"), new Uint8Array([1, 2]));
  assert.throws(() => store.set("key", store.get("key")), new Failure("Full.", "quota"));
});

test("a connector's failure becomes a status, or its health", async () => {
  const fail = () => Promise.reject(new Failure("Too fast.", "quota"));
  const { serve, health } = component({ connector: { serve: fail, health: fail } });
  const response = await serve(new Request("http://localhost/"));
  assert.deepEqual([response.status, await response.json()], [429, { error: "Too fast." }]);
  assert.deepEqual(JSON.parse(await health.check()), { ok: false, detail: "Too fast." });
});

test("a connector requests its routes, for itself alone if there are tools too", () => {
  const addon = { capabilities: { store: true }, connector: { routes: [{ path: "/tea", access: "token" }] } };
  assert.deepEqual(manifestOf(identity, addon, false).capabilities, { store: true, routes: ["/tea"] });
  const pack = manifestOf(identity, addon, true);
  assert.deepEqual([pack.capabilities, pack.connector.capabilities], [{ store: true }, { routes: ["/tea"] }]);
});

test("settings have the types that they declare", (t) => {
  let given;
  t.mock.method(config, "settings", () => given);
  const settings = defineSettings({ id: { required: true }, cups: { default: 2 }, hot: { type: "boolean" } });
  given = { id: 42 };
  assert.deepEqual(settings.get(), { id: "42", cups: 2, hot: undefined });
  given = { id: "a", cups: "two" };
  assert.throws(() => settings.get(), /cups must be a number, not "two"/);
  given = {};
  assert.throws(() => settings.get(), /its setting id/);
});

test("outside Alice, a service says to mock it", () => {
  assert.throws(() => store.get("a"), /store works only while Alice runs the addon/);
});

test("fetch follows redirects, and keeps credentials to their origin", async (t) => {
  const listen = async () => {
    const server = createServer(async (request, response) => {
      const [, status, to] = /^\/(\d+)\?(.*)/.exec(request.url) ?? [];
      const body = await text(request);
      if (status) response.writeHead(Number(status), { location: to === "again" ? request.url : to });
      response.end(`${request.method} ${request.headers.authorization} ${body}`);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    t.after(() => server.close().closeAllConnections());
    return `http://127.0.0.1:${server.address().port}`;
  };
  const [here, there] = [await listen(), await listen()];
  const send = completeFetch((request) => fetch(request, { redirect: "manual" }));
  const post = { method: "POST", body: "tea", headers: { authorization: "key" } };
  assert.equal(await (await send(`${here}/307?/end`, post)).text(), "POST key tea");
  assert.equal(await (await send(`${here}/302?${there}/end`, post)).text(), "GET undefined ");
  assert.equal((await send(`${here}/302?/end`, { redirect: "manual" })).status, 302);
  await assert.rejects(send(`${here}/302?again`), /more than 20 times/);
  await assert.rejects(send(new Request(`${here}/307?/end`, post)), /cannot follow/);
  await assert.rejects(send("tea"), NetworkError);
});
