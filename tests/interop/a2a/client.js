// Drives Alice with the official `@a2a-js/sdk` client: client.js URL, with A2A_TOKEN set.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import process from "node:process";
import { setTimeout } from "node:timers";

import { CancelTaskRequest, GetTaskRequest, ListTasksRequest, SendMessageRequest, TaskState } from "@a2a-js/sdk";
import { ClientFactory, DefaultAgentCardResolver, JsonRpcTransportFactory } from "@a2a-js/sdk/client";

/** @type {Set<string>} */
const methods = new Set();

/**
 * @param {string | URL | Request} url
 * @param {RequestInit} [init]
 */
function fetchImpl(url, init) {
  methods.add(JSON.parse(String(init?.body)).method);
  const headers = new globalThis.Headers(init?.headers);
  headers.set("Authorization", `Bearer ${process.env.A2A_TOKEN}`);
  return globalThis.fetch(url, { ...init, headers });
}

/** @param {string} text */
function message(text) {
  return SendMessageRequest.fromJSON({ message: { messageId: randomUUID(), role: "ROLE_USER", parts: [{ text }] } });
}

/** @param {import("@a2a-js/sdk").Artifact | undefined} artifact */
function textOf(artifact) {
  return artifact?.parts.map((part) => part.content?.value).join("");
}

/** @param {import("@a2a-js/sdk/client").Client} client */
async function check(client) {
  const task = await client.sendMessage(message("@alice hello"));
  assert("status" in task);
  assert.equal(task.status?.state, TaskState.TASK_STATE_COMPLETED);
  assert.equal(textOf(task.artifacts[0]), "Hello, agent.");
  assert.deepEqual(await client.getTask(GetTaskRequest.fromJSON({ id: task.id })), task);

  let [text, state] = ["", TaskState.TASK_STATE_UNSPECIFIED];
  for await (const { payload } of client.sendMessageStream(message("@alice hi"))) {
    if (payload?.$case === "artifactUpdate") text += textOf(payload.value.artifact);
    if (payload?.$case === "statusUpdate") state = payload.value.status?.state ?? state;
  }
  assert.deepEqual([text, state], ["Hello, agent.", TaskState.TASK_STATE_COMPLETED]);

  for await (const { payload } of client.sendMessageStream(message("@alice slowly"))) {
    if (payload?.$case === "task") {
      const stopped = await client.cancelTask(CancelTaskRequest.fromJSON({ id: payload.value.id }));
      assert.equal(stopped.status?.state, TaskState.TASK_STATE_CANCELED);
    }
    if (payload?.$case === "statusUpdate") state = payload.value.status?.state ?? state;
  }
  assert.equal(state, TaskState.TASK_STATE_CANCELED);

  await assert.rejects(client.getTask(GetTaskRequest.fromJSON({ id: "none" })), { name: /TaskNotFound/ });
  await assert.rejects(client.cancelTask(CancelTaskRequest.fromJSON({ id: task.id })), { name: /TaskNotCancelable/ });
}

setTimeout(() => assert.fail("it took over a minute"), 60_000).unref();
const card = await new DefaultAgentCardResolver().resolve(process.argv[2]);
assert.equal(card.name, "alice");
const factory = new ClientFactory({
  transports: [new JsonRpcTransportFactory({ fetchImpl, legacyCompat: { enabled: true } })],
});

for (const offered of card.supportedInterfaces) {
  const client = await factory.createFromAgentCard({ ...card, supportedInterfaces: [offered] });
  methods.clear();
  await check(client);
  if (offered.protocolVersion === "1.0") {
    assert.equal((await client.listTasks(ListTasksRequest.fromJSON({}))).totalSize, 3);
  }
  process.stdout.write(methods.has("message/send") ? "0.3\n" : "1.0\n");
}
