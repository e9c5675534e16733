"""The `tool` world: counts its calls in the store."""

import json

from componentize_py_types import Err
from wit_world import exports
from wit_world.imports import store
from wit_world.imports.types import Failure


class Manifest(exports.Manifest):
    def describe(self) -> str:
        return json.dumps(
            {
                "manifestVersion": 1,
                "name": "world-check",
                "version": "1.0.0",
                "description": "Implements a world in Python.",
                "capabilities": {"store": True},
            }
        )


class Tools(exports.Tools):
    def list_tools(self) -> str:
        tool = {
            "name": "count",
            "description": "Counts its calls.",
            "inputSchema": {"type": "object"},
            "readOnly": False,
        }
        return json.dumps([tool])

    def call(self, name: str, arguments: str) -> str:
        if name != "count":
            raise Err(Failure("not-found", f"There is no tool named {name}."))
        count = str(int(store.get("count") or b"0") + 1)
        store.set("count", count.encode())
        return json.dumps({"text": count})
