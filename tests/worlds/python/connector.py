"""The `connector` world: keeps the last delivery in the store."""

import json

from wit_world import exports
from wit_world.imports import store


class Manifest(exports.Manifest):
    def describe(self) -> str:
        return json.dumps(
            {
                "manifestVersion": 1,
                "name": "world-check",
                "version": "1.0.0",
                "description": "Implements a world in Python.",
                "capabilities": {"store": True},
                "connector": {"push": True, "media": False},
            }
        )


class Sender(exports.Sender):
    def send(self, delivery: str) -> str:
        store.set("last", delivery.encode())
        return "{}"


class Health(exports.Health):
    def check(self) -> str:
        return json.dumps({"ok": True})
