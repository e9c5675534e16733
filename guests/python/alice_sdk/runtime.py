"""How a connector reaches the agent. It sees its own chats only. Times are in seconds."""

import json
from collections.abc import Iterator
from typing import cast

from ._host import Handle, attempt, interface, milliseconds
from ._json import encode
from .documents import Answer, Attachment, Chat, Dispatched, Event, History, HistoryQuery, Inbound, Turn


class Subscription(Handle):
    """A chat's events, as they happen. Iterating waits for each, until no more will come."""

    def next(self, timeout: float) -> list[Event] | None:
        """Waits for events. An empty list means that the time ran out, and `None` that no more will come."""
        events = None if self._raw is None else attempt(self._raw.next, milliseconds(timeout))
        return None if events is None else [json.loads(event) for event in events]

    def __iter__(self) -> Iterator[Event]:
        while (events := self.next(60)) is not None:
            yield from events


def dispatch(message: Inbound) -> Dispatched:
    """Hands over a message without waiting for the reply. It is on disk when this returns."""
    return cast("Dispatched", json.loads(attempt(interface("runtime").dispatch, encode(message))))


def subscribe(chat: str, cursor: str | None = None) -> Subscription:
    """Follows a chat from a cursor, or from now."""
    return Subscription(attempt(interface("runtime").subscribe, chat, cursor))


def history(query: HistoryQuery) -> History:
    return cast("History", json.loads(attempt(interface("runtime").history, encode(query))))


def chats() -> list[Chat]:
    """This connector's chats, the most recent first."""
    return cast("list[Chat]", json.loads(attempt(interface("runtime").chats)))


def get_turn(turn_id: str) -> Turn:
    return cast("Turn", json.loads(attempt(interface("runtime").get_turn, turn_id)))


def await_turn(turn_id: str, timeout: float) -> Turn:
    """The turn once it has ended or needs an approval, or as it stands when the time runs out."""
    return cast("Turn", json.loads(attempt(interface("runtime").await_turn, turn_id, milliseconds(timeout))))


def cancel(chat: str, turn_id: str | None = None) -> int:
    """Stops one turn of a chat, or all of them, and returns how many stopped."""
    return int(attempt(interface("runtime").cancel, chat, turn_id))


def answer_approval(answer: Answer) -> str:
    """Passes on the press of a button, and returns text for whoever pressed it. Grant: `approvals`."""
    return str(attempt(interface("runtime").answer_approval, encode(answer)))


def put_media(name: str, media_type: str, data: bytes) -> Attachment:
    """Stores a file that came with a message."""
    return cast(
        "Attachment", json.loads(attempt(interface("runtime").put_media, name, media_type, bytes(data)))
    )


def get_media(attachment_id: str) -> bytes:
    """The bytes of an attachment in a delivery."""
    return bytes(attempt(interface("runtime").get_media, attachment_id))


def alive(within: float) -> None:
    """Promises to call this again within that time. If the receive loop does not, the host restarts it."""
    interface("runtime").alive(milliseconds(within))
