"""Other addons' tools. Grant: `tools`, which names them."""

import json
from collections.abc import Mapping
from typing import cast

from ._host import attempt, interface
from ._json import encode
from .documents import Tool, ToolOutput


def available() -> list[Tool]:
    return cast("list[Tool]", json.loads(attempt(interface("catalog").available)))


def invoke(name: str, arguments: Mapping[str, object] | None = None) -> ToolOutput:
    """Runs a tool, which shares this call's fuel and staged changes."""
    return cast("ToolOutput", json.loads(attempt(interface("catalog").invoke, name, encode(arguments or {}))))
