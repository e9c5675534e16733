"""Sits in a room: prints what others say, and posts each line of standard input.

talk.py SERVER SLUG TOKEN
"""

import json
import sys
import threading
import uuid
from typing import Any
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener


def exchange(url: str, token: str, text: str | None = None) -> Any:
    headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": uuid.uuid4().hex}
    body = None if text is None else json.dumps({"text": text}).encode()
    with build_opener(ProxyHandler({})).open(Request(url, body, headers)) as response:
        return json.load(response)


def watch(url: str, token: str) -> None:
    query = ""
    while True:
        page = exchange(f"{url}?{query}", token)
        for message in page["messages"]:
            if message["sender"]["id"] != page["you"]:
                line = f"{message['sender']['id']}: {message['text']}"
                shown = (c if c.isprintable() or c == "\n" else " " for c in line)
                print("".join(shown), flush=True)
        query = urlencode({"after": page["cursor"], "wait": 25})


def main(server: str, slug: str, token: str) -> None:
    url = f"{server}/rooms/{slug}/messages"
    threading.Thread(target=watch, args=(url, token), daemon=True).start()
    try:
        for line in sys.stdin:
            if line.strip():
                exchange(url, token, line.strip())
    except KeyboardInterrupt:
        print()


if __name__ == "__main__":
    main(*sys.argv[1:])
