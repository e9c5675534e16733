"""The way to the host's interfaces, which exist only in a component that runs."""

import json
import os
from collections.abc import Callable
from typing import Any, Self

from ._failure import Failure

#: componentize-py's modules, by name. They are put here once the addon's top level has run.
bindings: dict[str, Any] = {}

_LARGEST_U32 = 2**32 - 1


def interface(name: str) -> Any:
    if not bindings:
        raise RuntimeError(
            "Alice can be reached only during a call: not from a module's top level, which runs in the "
            "build, and not from a test, which must replace this function with monkeypatch"
        )
    if name not in bindings:
        raise Failure(f"{name} is not open to this kind of addon.", "denied")
    return bindings[name]


def attempt(function: Callable[..., Any], *arguments: object) -> Any:
    """Calls a function of `alice:addon`, and raises its failure as ours."""
    try:
        return function(*arguments)
    except interface("results").Err as error:
        raise Failure(error.value.message, error.value.code) from None


def drop(*resources: Any) -> None:
    """In this order, since the host traps if a resource goes before one that it gave out."""
    for resource in resources:
        resource.__exit__(None, None, None)


class Handle:
    """Owns one of the host's resources, and gives it back at the end of a `with`."""

    def __init__(self, raw: Any) -> None:
        self._raw = raw

    def close(self) -> None:
        raw, self._raw = self._raw, None
        if raw is not None:
            drop(raw)

    def _open(self) -> Any:
        if self._raw is None:
            raise Failure(f"The {type(self).__name__.lower()} is closed.", "unavailable")
        return self._raw

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def absolute(path: str | os.PathLike[str]) -> str:
    """The path from `/`. A relative one is in the working mount."""
    folder = os.getcwd()
    # Python starts in `/`, which stands for that mount.
    if folder == "/" and (mounts := json.loads(interface("config").context())["mounts"]):
        folder += mounts[0]["name"]
    return os.path.normpath(os.path.join(folder, path))


def milliseconds(seconds: float) -> int:
    return round(min(max(seconds * 1000, 0), _LARGEST_U32))


def count(number: int) -> int:
    """As a `u32`. The bindings trap on anything else."""
    return min(max(int(number), 0), _LARGEST_U32)


def bytes_of(value: str | bytes) -> bytes:
    return value.encode() if isinstance(value, str) else bytes(value)
