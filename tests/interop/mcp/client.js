// The official TypeScript client against both of Alice's servers. tests/e2e/mcp_interop.rs runs it.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

/** @type {Record<string, string>} */
const setup = JSON.parse(process.argv[2]);
const home = ["--home", setup.home];

/** @param {string[]} command */
function alice(...command) {
  execFileSync(setup.alice, [...command, ...home], { stdio: "pipe" });
}

/** @param {string} path @param {string} token */
function http(path, token) {
  const requestInit = { headers: { Authorization: `Bearer ${token}` } };
  return new StreamableHTTPClientTransport(new URL(path, setup.url), { requestInit });
}

/**
 * @param {import("@modelcontextprotocol/client").Transport} transport
 * @param {import("@modelcontextprotocol/client").ClientOptions} [options]
 */
async function connect(transport, options) {
  const mode = setup.version.startsWith("2026") ? "auto" : "legacy";
  const client = new Client({ name: "interop", version: "1" }, { versionNegotiation: { mode }, ...options });
  await client.connect(transport);
  assert.equal(client.getNegotiatedProtocolVersion(), setup.version);
  return client;
}

/** @param {Client} client @param {string} name @param {Record<string, unknown>} given */
async function call(client, name, given) {
  const { content, isError, structuredContent } = await client.callTool({ name, arguments: given });
  assert(content[0].type === "text");
  return { text: content[0].text, isError, data: /** @type {any} */ (structuredContent) };
}

/** @param {string} name @param {import("@modelcontextprotocol/client").Transport} transport */
async function checkTools(name, transport) {
  /** @type {() => void} */
  let onChanged = () => {};
  const changed = new Promise((resolve) => (onChanged = () => resolve(undefined)));
  const client = await connect(transport, { listChanged: { tools: { autoRefresh: false, onChanged } } });
  const listed = async () => new Map((await client.listTools()).tools.map((tool) => [tool.name, tool]));
  const tools = await listed();
  assert.equal(tools.get("read_file")?.annotations?.readOnlyHint, true);
  assert.equal(tools.get("write_file")?.annotations?.readOnlyHint, false);
  assert.match((await call(client, "read_file", { path: "notes.txt" })).text, /blue flowerpot/);
  assert.equal((await call(client, "read_file", { path: "absent.txt" })).isError, true);

  const { approvalId } = (await call(client, "write_file", { path: `${name}.txt`, content: "written" })).data;
  alice("approve", approvalId);
  const outcome = await call(client, "collect_outcome", { approvalId });
  assert(!outcome.isError && outcome.text.includes(`${name}.txt`), outcome.text);

  assert(tools.has("calculate"));
  alice("kill", "reason");
  await changed;
  assert(!(await listed()).has("calculate"));
  alice("resume", "reason");
  await client.close();
  console.log(`ok: ${name}`);
}

async function checkAsk() {
  const client = await connect(http("/mcp-ask", setup.askToken));
  const names = (await client.listTools()).tools.map((tool) => tool.name);
  assert.deepEqual(names, ["askWithSession", "listSessions", "getSessionHistory"]);
  const sessionId = "interop";
  assert.equal((await call(client, "askWithSession", { message: "hello", sessionId })).data.text, "echo: hello");
  assert.equal((await call(client, "listSessions", {})).data.sessions[0].id, sessionId);
  const { messages } = (await call(client, "getSessionHistory", { sessionId, limit: 1 })).data;
  assert.deepEqual([messages.length, messages[0].text], [1, "echo: hello"]);
  await client.close();
  console.log("ok: ask");
}

setTimeout(() => assert.fail("it took more than two minutes"), 120_000).unref();
await checkTools("http", http("/mcp", setup.mcpToken));
await checkTools("stdio", new StdioClientTransport({ command: setup.alice, args: ["mcp", ...home] }));
await checkAsk();
