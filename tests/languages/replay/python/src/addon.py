import os
import random
import time
import uuid
from pathlib import Path

from alice_sdk import Addon, http, store

addon = Addon(
    capabilities={
        "read": ["workspace"],
        "write": ["workspace"],
        "http": ["*"],
        "store": True,
    }
)


@addon.tool
def diary_entry(url: str) -> str:
    """Writes an entry."""
    began = time.monotonic_ns()
    notes = Path("notes.txt").read_text()
    weather = [http.get(url).text for _ in range(2)]
    number = store.get_json("entries", 0) + 1
    store.set_json("entries", number)
    dice = [random.random(), os.urandom(8).hex(), uuid.uuid4()]
    took = time.monotonic_ns() - began
    entry = f"{number}. {notes}\n{weather}\nat {time.time()} in {took}\n{dice}\n"
    Path("diary.txt").write_text(entry)
    return entry
