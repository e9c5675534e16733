// A fake OpenAI-compatible model on loopback, which says what the test tells it to.

import { once } from "node:events";
import { createServer } from "node:http";

/** Text, a tool call, or a promise that holds the stream until it settles. @typedef {string | { tool: string, input: object } | Promise<unknown>} Piece */

export async function fakeModel() {
  /** @type {Piece[][]} */
  const replies = [];
  /** @type {{ authorization?: string, body: string }[]} */
  const requests = [];
  let open = 0;
  const server = createServer(async (request, response) => {
    // She asks every local server whether it is Ollama.
    if (request.url === "/api/ps") return response.writeHead(404).end();
    const { authorization } = request.headers;
    requests.push({ authorization, body: Buffer.concat(await request.toArray()).toString() });
    if (model.key && authorization !== `Bearer ${model.key}`) {
      response.writeHead(401, { "Content-Type": "application/json" });
      return response.end(JSON.stringify({ error: { message: `Incorrect key: ${authorization}` } }));
    }
    response.writeHead(200, { "Content-Type": "text/event-stream" });
    open += 1;
    response.on("close", () => (open -= 1));
    /** @param {object} delta @param {string | null} [finish_reason] @param {object} [usage] */
    const send = (delta, finish_reason = null, usage) => {
      const chunk = { id: "fake", object: "chat.completion.chunk", created: 0, model: "fake", choices: [{ index: 0, delta, finish_reason }], usage };
      response.write(`data: ${JSON.stringify(chunk)}\n\n`);
    };
    let calls = 0;
    for (const piece of replies.shift() ?? ["Done."]) {
      if (piece instanceof Promise) await piece;
      else if (typeof piece === "string") send({ content: piece });
      else {
        const call = { name: piece.tool, arguments: JSON.stringify(piece.input) };
        send({ tool_calls: [{ index: calls++, id: `call_${requests.length}_${calls}`, type: "function", function: call }] });
      }
    }
    send({}, calls ? "tool_calls" : "stop", { prompt_tokens: 1200, completion_tokens: 300, total_tokens: 1500 });
    response.end("data: [DONE]\n\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const model = {
    url: `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}/v1`,
    requests,
    /** How many replies have begun, and have been neither ended nor hung up on. */
    open: () => open,
    /** The only key that it accepts, if any. */
    key: "",
    /** Queues one reply. With none queued, it says "Done." @param {Piece[]} pieces */
    will: (...pieces) => replies.push(pieces),
    /** Forgets the queued replies and the requests. */
    reset: () => void (replies.length = requests.length = 0),
    stop: () => server.close().closeAllConnections(),
  };
  return model;
}

/** A place in a reply where the model waits until `open` is called. */
export function gate() {
  let open = () => {};
  const held = new Promise((resolve) => (open = () => resolve(undefined)));
  return { held, open };
}
