"""Keeps our frames out of tracebacks, as CPython does with those of its C code and of its import system."""

import traceback
from collections.abc import Iterable
from types import FrameType
from typing import Any

_extract: Any = vars(traceback.StackSummary)["_extract_from_extended_frame_gen"].__func__


def _is_shown(frame: FrameType) -> bool:
    is_ours = str(frame.f_globals.get("__name__")).startswith("_alice.")
    return not is_ours and not frame.f_code.co_filename.startswith("<frozen importlib._bootstrap")


def _extract_shown(cls: type, /, frames: Iterable[tuple[FrameType, object]], **options: Any) -> Any:
    return _extract(cls, (entry for entry in frames if _is_shown(entry[0])), **options)


traceback.StackSummary._extract_from_extended_frame_gen = classmethod(_extract_shown)  # type: ignore[attr-defined]
