import { type Capabilities, defineConnector, defineSettings, Failure, runtime } from "#alice";

export const capabilities: Capabilities = { http: ["{replyUrl}"] };

export const settings = defineSettings({
  replyUrl: { description: "The URL that her replies are posted to.", required: true },
});

export const connector = defineConnector({
  push: true,
  routes: [{ path: "/my-addon", access: "token" }],

  /** A message comes in. Alice has already checked the caller's token. */
  async serve(request) {
    if (request.method !== "POST") return Response.json({ error: "Use POST." }, { status: 405 });
    const { chat, text } = (await request.json().catch(() => null)) ?? {};
    if (typeof chat !== "string" || typeof text !== "string") {
      throw new Failure("Send JSON with chat and text.", "invalid");
    }
    return Response.json(runtime.dispatch({ chat, text, private: true }), { status: 202 });
  },

  /** A reply goes out. Alice tries again after any failure but `rejected`. */
  async send({ chat, text = "" }) {
    const { ok, status } = await fetch(settings.get().replyUrl, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ chat, text }),
    });
    const mayPass = status === 408 || status === 429 || status >= 500;
    if (!ok) throw new Failure(`replyUrl answered ${status}.`, mayPass ? "unavailable" : "rejected");
  },
});
