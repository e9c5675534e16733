// Stands between the browser and Alice, so that a test can drop their connections, and notes what she answers.

import { once } from "node:events";
import { createServer, request } from "node:http";
import { createInterface } from "node:readline";
import { pipeline } from "node:stream";

import { noteReply } from "./replies.js";

/** @param {import("node:http").IncomingMessage} asked @param {import("node:http").IncomingMessage} answer */
function note({ method, url = "" }, answer) {
  const [path, type] = [url.slice(1).split("?")[0], answer.headers["content-type"]];
  if (!answer.statusCode || answer.statusCode >= 300) return;
  if (type?.startsWith("text/event-stream")) {
    createInterface(answer).on("error", () => {}).on("line", (line) => line.startsWith("data:") && noteReply("Streams", path, line.slice(5)));
  } else if (type?.startsWith("application/json")) {
    /** @type {Buffer[]} */
    const chunks = [];
    answer.on("data", (chunk) => chunks.push(chunk));
    answer.on("end", () => noteReply(method === "GET" ? "Gets" : "Posts", path, Buffer.concat(chunks).toString()));
  }
}

/** @param {import("./alice.js").Alice} alice */
export async function relay(alice) {
  const server = createServer({ noDelay: true }, (asked, reply) => {
    const { method, url: path, headers } = asked;
    const far = request({ host: "127.0.0.1", port: alice.link.port, method, path, headers, agent: false }, (answer) => {
      reply.writeHead(answer.statusCode ?? 502, answer.headers).flushHeaders();
      note(asked, answer);
      pipeline(answer, reply, () => {});
    });
    asked.pipe(far.on("error", () => reply.headersSent || reply.destroy()));
    reply.on("close", () => far.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;
  return { origin, cut: () => server.closeAllConnections(), stop: () => server.close().closeAllConnections() };
}
