// As much of Telegram's Bot API as pairing needs, on loopback. The end-to-end tests have the strict fake.

import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

export const TOKEN = "9001:AAfake-Telegram_token-0123456789abcdef";

export async function fakeTelegram() {
  /** @type {{ update_id: number, message: object }[]} */
  const updates = [];
  const server = createServer(async (request, response) => {
    const body = JSON.parse(Buffer.concat(await request.toArray()).toString() || "{}");
    const [, bot, method] = (request.url ?? "").split("/");
    if (decodeURIComponent(bot) !== `bot${TOKEN}`) return response.writeHead(401).end(JSON.stringify({ ok: false, error_code: 401, description: "Unauthorized" }));
    if (method === "getUpdates") await sleep(200);
    const results = {
      getMe: { id: 9001, is_bot: true, first_name: "Alice", username: "helper_bot" },
      getUpdates: updates.filter((update) => update.update_id >= (body.offset ?? 0)),
      sendMessage: { message_id: 1000, date: 1, chat: { id: body.chat_id, type: "private" } },
    };
    response.writeHead(200, { "Content-Type": "application/json" }).end(JSON.stringify({ ok: true, result: Object(results)[method] ?? true }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`,
    /** A private message to the bot. @param {number} user @param {string} text */
    say(user, text) {
      const [id, date] = [updates.length + 1, Math.floor(Date.now() / 1000)];
      updates.push({ update_id: id, message: { message_id: id, date, text, chat: { id: user, type: "private" }, from: { id: user, is_bot: false, first_name: "Owner" } } });
    },
    stop: () => server.close().closeAllConnections(),
  };
}
