"""A reference room server: the contract of docs/a2a.md, kept in memory, on loopback.

    server.py [--port N] [--person NAME=TOKEN]... [--bot NAME=TOKEN]...

It prints its address. A room exists as soon as a member names it.
"""

import argparse
import hmac
import json
import re
import threading
import time
import uuid
from collections import defaultdict
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

Json = dict[str, object]

ROUTE = re.compile(r"/rooms/([\w-]{1,64})/messages", re.ASCII)
LARGEST_BODY = 256 * 1024
LARGEST_PAGE = 100
LONGEST_WAIT = 30


class Refusal(Exception):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


@dataclass
class Member:
    name: str
    token: str
    is_bot: bool


@dataclass
class Room:
    # Cursors carry it, so that one from before a restart is recognised.
    epoch: str = field(default_factory=lambda: uuid.uuid4().hex)
    messages: list[Json] = field(default_factory=list)
    posted: dict[tuple[str, str], Json] = field(default_factory=dict)
    changed: threading.Condition = field(default_factory=threading.Condition)

    def read(self, after: str | None, limit: int, wait: int) -> Json:
        with self.changed:
            if after is None:
                start = max(0, len(self.messages) - limit)
            else:
                start = self.position(after)
                self.changed.wait_for(lambda: len(self.messages) > start, wait)
            page = self.messages[start : start + limit]
            return {"messages": page, "cursor": f"{self.epoch}-{start + len(page)}"}

    def position(self, cursor: str) -> int:
        found = re.fullmatch(self.epoch + r"-([0-9]{1,9})", cursor)
        if not found or int(found[1]) > len(self.messages):
            raise Refusal(410, "this cursor is not known; ask again without one")
        return int(found[1])

    def post(self, author: Member, key: str, text: str, reply_to: object) -> Json:
        with self.changed:
            if (author.name, key) not in self.posted:
                message: Json = {
                    "id": uuid.uuid4().hex,
                    "sender": {"id": author.name, "isBot": author.is_bot},
                    "text": text,
                    "timeMs": time.time_ns() // 1_000_000,
                    "replyTo": reply_to,
                }
                self.posted[author.name, key] = message
                self.messages.append(message)
                self.changed.notify_all()
            return self.posted[author.name, key]


class Server(ThreadingHTTPServer):
    def __init__(self, port: int, members: list[Member]) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.members = members
        self.rooms: defaultdict[str, Room] = defaultdict(Room)
        self.lock = threading.Lock()


def whole_number(text: str, name: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise Refusal(400, f"{name} must be a whole number")
    return int(text)


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        try:
            status, body = 200, self.serve()
        except Refusal as refusal:
            status, body = refusal.status, {"error": str(refusal)}
        data = json.dumps(body).encode()
        try:
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)
        except ConnectionError:
            pass  # The member left during a long poll.

    do_POST = do_GET

    def serve(self) -> Json:
        # Read first: closing with a body unread would cut off the answer.
        length = whole_number(self.headers.get("Content-Length", "0"), "Content-Length")
        body = self.rfile.read(min(length, LARGEST_BODY))
        if length > LARGEST_BODY:
            raise Refusal(413, f"a body can have {LARGEST_BODY} bytes")
        member, url = self.member(), urlsplit(self.path)
        route = ROUTE.fullmatch(url.path)
        if not route:
            raise Refusal(404, "the only path is /rooms/SLUG/messages")
        with self.server.lock:
            room = self.server.rooms[route[1]]
        if self.command == "POST":
            return self.post(room, member, body)
        query = dict(parse_qsl(url.query))
        limit = min(whole_number(query.get("limit", "50"), "limit"), LARGEST_PAGE)
        wait = min(whole_number(query.get("wait", "0"), "wait"), LONGEST_WAIT)
        return {**room.read(query.get("after"), limit, wait), "you": member.name}

    def member(self) -> Member:
        offered = self.headers.get("Authorization", "").encode()
        for member in self.server.members:
            if hmac.compare_digest(offered, f"Bearer {member.token}".encode()):
                return member
        raise Refusal(401, "send Authorization: Bearer TOKEN")

    def post(self, room: Room, author: Member, body: bytes) -> Json:
        key = self.headers.get("Idempotency-Key")
        try:
            posted = json.loads(body)
        except (ValueError, RecursionError):
            posted = None
        if not (
            key and isinstance(posted, dict) and isinstance(posted.get("text"), str)
        ):
            raise Refusal(400, 'send an Idempotency-Key, and {"text": "..."}')
        return room.post(author, key, posted["text"], posted.get("replyTo"))

    def log_message(self, format: str, *args: object) -> None:
        """Polls would drown everything else."""


def main() -> None:
    parser = argparse.ArgumentParser(description="A reference room server.")
    parser.add_argument("--port", type=int, default=0)
    for kind in ("--person", "--bot"):
        parser.add_argument(kind, action="append", default=[], metavar="NAME=TOKEN")
    args = parser.parse_args()
    members = []
    for entries, is_bot in ((args.person, False), (args.bot, True)):
        for entry in entries:
            name, _, token = entry.partition("=")
            if not (name and token):
                parser.error("write each member as NAME=TOKEN")
            members.append(Member(name, token, is_bot))
    server = Server(args.port, members)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
