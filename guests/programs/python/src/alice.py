"""Calls the chat's other tools, with the same checks and approvals as when the model calls them.

>>> alice.tool("read_file", path="notes.txt")
"""

import json
import os
from collections.abc import Mapping
from typing import Any

from componentize_py_types import Err
from wit_world.imports import catalog

from _alice import host

__all__ = ["Result", "ToolError", "tool", "tools"]


class ToolError(Exception):
    """A tool failed or was refused. `code` is such as `denied`, `invalid` or `not-found`."""

    def __init__(self, message: str, code: str = "failed") -> None:
        super().__init__(message)
        self.code = code


class Result(str):
    """The text that the model would read. `data` is the result for programs, or else None."""

    data: Any

    @property
    def text(self) -> str:
        return str(self)


def _call(function: Any, *arguments: str) -> Any:
    try:
        return json.loads(function(*arguments))
    except Err as error:
        raise ToolError(error.value.message, error.value.code) from None


def tools() -> list[dict[str, Any]]:
    """The tools that can be called, each with its `name`, `description` and `inputSchema`."""
    return list(_call(catalog.available))


def tool(name: str, arguments: Mapping[str, object] | None = None, /, **named: object) -> Result:
    """Calls a tool. Its arguments are given by name, or as a dictionary."""
    encoded = json.dumps({**(arguments or {}), **named}, default=os.fspath, allow_nan=False)
    output = _call(catalog.invoke, host.text(name), encoded)
    result = Result(output["text"])
    result.data = output.get("data")
    return result
