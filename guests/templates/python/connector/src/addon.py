from alice_sdk import Addon, Failure, http, runtime
from alice_sdk.documents import Delivery

addon = Addon(capabilities={"http": ["{replyUrl}"]})
reply_url = addon.setting("replyUrl", "The URL that her replies are posted to.")
connector = addon.connector(push=True)


@connector.route("/my-addon", methods=["POST"], access="token")
def receive(request: http.Request) -> http.Response:
    """A message comes in. Alice has already checked the caller's token."""
    match request.json():
        case {"chat": str(chat), "text": str(text)}:
            dispatched = runtime.dispatch({"chat": chat, "text": text, "private": True})
            return http.Response(202, json=dispatched)
    raise Failure("Send JSON with chat and text.", "invalid")


@connector.send
def send(delivery: Delivery) -> None:
    """A reply goes out. Alice tries again after any failure but `rejected`."""
    reply = {"chat": delivery["chat"], "text": delivery.get("text", "")}
    http.post(reply_url.get(), json=reply).raise_for_status()
