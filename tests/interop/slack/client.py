"""Uses the fake Slack through Slack's official client, so that the fake is checked too.

Arguments: the API's address, the bot's token and the app's token. It answers one direct message, which has
a file, and then one press of its button.
"""

import sys
from collections.abc import Callable
from queue import Queue
from urllib.request import Request, urlopen

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.http_retry.builtin_handlers import RateLimitErrorRetryHandler
from slack_sdk.models.blocks import (
    ActionsBlock,
    ButtonElement,
    RichTextBlock,
    RichTextElementParts,
    RichTextSectionElement,
)
from slack_sdk.socket_mode import SocketModeClient
from slack_sdk.socket_mode.client import BaseSocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse

url, bot_token, app_token = sys.argv[1:]
web = WebClient(bot_token, base_url=url + "/", retry_handlers=[RateLimitErrorRetryHandler()])
requests: Queue[SocketModeRequest] = Queue()


def acknowledge(client: BaseSocketModeClient, request: SocketModeRequest) -> None:
    client.send_socket_mode_response(SocketModeResponse(request.envelope_id))
    requests.put(request)


def error_of(call: Callable[[], object]) -> str:
    try:
        call()
    except SlackApiError as error:
        return str(error.response["error"])
    raise AssertionError("the call was not refused")


me = web.auth_test()
assert "chat:write" in me.headers["x-oauth-scopes"]
socket = SocketModeClient(app_token, web_client=web)
socket.socket_mode_request_listeners.append(acknowledge)
socket.connect()

request = requests.get(timeout=30)
assert request.type == "events_api"
event = request.payload["event"]
channel, thread = event["channel"], event["ts"]
name = web.users_info(user=event["user"])["user"]["real_name"]
assert channel in [im["id"] for im in web.users_conversations(types="im")["channels"]]
file = web.files_info(file=event["files"][0]["id"])["file"]
with urlopen(Request(file["url_private"], headers={"Authorization": f"Bearer {bot_token}"})) as download:
    web.files_upload_v2(channel=channel, thread_ts=thread, filename="copy.txt", content=download.read())

# The official client sends this method as JSON, and Slack also takes it as a form.
form = {"channel": channel, "thread_ts": thread, "text": "…", "unfurl_links": False, "unfurl_media": False}
ts = web.api_call("chat.postMessage", params=form)["ts"]
words = RichTextElementParts.Text(text=f"Hello, {name}", style=RichTextElementParts.TextStyle(bold=True))
blocks = [
    RichTextBlock(elements=[RichTextSectionElement(elements=[words])]),
    ActionsBlock(elements=[ButtonElement(text="Go", action_id="go", value="7")]),
]
web.chat_update(channel=channel, ts=ts, text="Hello", blocks=blocks, unfurl_links=False, unfurl_media=False)
while (request := requests.get(timeout=30)).type != "interactive":
    pass
assert request.payload["actions"][0]["value"] == "7"

assert [message["ts"] for message in web.conversations_history(channel=channel)["messages"]] == [thread]
pages = web.conversations_replies(channel=channel, ts=thread, limit=1)
assert len({message["ts"] for page in pages for message in page["messages"]}) == 3

assert error_of(lambda: web.auth_test(token="xoxb-wrong")) == "invalid_auth"
assert error_of(lambda: web.apps_connections_open(app_token=bot_token)) == "not_allowed_token_type"
assert error_of(lambda: web.chat_delete(channel=channel, ts=thread)) == "cant_delete_message"
assert error_of(lambda: web.chat_postMessage(channel="C0", text="a")) == "channel_not_found"
assert error_of(lambda: web.chat_update(channel=channel, ts=ts, text="a" * 4001)) == "msg_too_long"
assert error_of(lambda: web.chat_postMessage(channel=channel, text="a", blocks=[{}])) == "invalid_blocks"
assert error_of(lambda: web.chat_postMessage(channel=channel, text="https://a.example")) == "could_unfurl"
socket.close()
