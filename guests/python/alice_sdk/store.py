"""A private key-value store. Grant: `store`."""

import json
from typing import Any, cast

from ._host import attempt, bytes_of, interface
from ._json import encode


def get(key: str) -> bytes | None:
    return cast("bytes | None", attempt(interface("store").get, key))


def set(key: str, value: str | bytes) -> None:
    attempt(interface("store").set, key, bytes_of(value))


def get_json(key: str, default: object = None) -> Any:
    value = get(key)
    return default if value is None else json.loads(value)


def set_json(key: str, value: object) -> None:
    set(key, encode(value))


def delete(key: str) -> None:
    attempt(interface("store").delete, key)


def keys(prefix: str = "") -> list[str]:
    """The keys that start with `prefix`, in order."""
    return cast("list[str]", attempt(interface("store").keys, prefix))


def compare_and_swap(key: str, expected: str | bytes | None, value: str | bytes | None) -> bool:
    """Writes `value` only if the key holds `expected`, and says whether it did.

    `None` stands for a key that does not exist.
    """
    before, after = (None if one is None else bytes_of(one) for one in (expected, value))
    return bool(attempt(interface("store").compare_and_swap, key, before, after))
