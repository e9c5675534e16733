"""JSON that the host is sure to accept."""

import dataclasses
import datetime
import enum
import json
import math
from collections import deque
from collections.abc import Iterator, KeysView, Mapping, ValuesView
from decimal import Decimal
from pathlib import PurePath
from typing import Any
from uuid import UUID


def plain(value: object) -> Any:
    """The value in JSON's own types."""
    match value:
        case enum.Enum():
            return plain(value.value)
        case float():
            return value if math.isfinite(value) else None
        case None | str() | int():
            return value
        case Mapping():
            return {plain(key): plain(item) for key, item in value.items()}
        case list() | tuple() | range() | deque() | Iterator() | KeysView() | ValuesView():
            return [plain(item) for item in value]
        case set() | frozenset():
            return sorted((plain(item) for item in value), key=lambda item: (str(type(item)), _order(item)))
        case datetime.date() | datetime.time():
            return value.isoformat()
        case PurePath() | Decimal() | UUID():
            return str(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    raise TypeError(f"a value of type {type(value).__name__} cannot become JSON")


def _order(item: object) -> Any:
    return item if isinstance(item, int | float | str) else repr(item)


def well_formed(text: str) -> str:
    """A `str` can hold half of a surrogate pair, which UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def encode(value: object) -> str:
    return well_formed(json.dumps(plain(value), ensure_ascii=False, separators=(",", ":")))
