"""The agent's memory, within the scope of the calling chat. Grant: `memory`."""

import json
from typing import cast

from ._host import attempt, count, interface
from .documents import Excerpt, Note


def save(text: str) -> str:
    """Stages a note and returns its id."""
    return str(attempt(interface("memory").save, text))


def search(query: str, limit: int = 10) -> list[Note]:
    """The best match first."""
    return cast("list[Note]", json.loads(attempt(interface("memory").search, query, count(limit))))


def forget(note_id: str) -> None:
    """Stages the removal of a note."""
    attempt(interface("memory").forget, note_id)


def search_sessions(query: str, limit: int = 10) -> list[Excerpt]:
    """Searches earlier conversations. Grant: `sessions`."""
    return cast(
        "list[Excerpt]", json.loads(attempt(interface("memory").search_sessions, query, count(limit)))
    )
