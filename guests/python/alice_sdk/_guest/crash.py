"""Shows an exception that nothing caught."""

import os
import sys
import traceback
from typing import NoReturn

_SDK = __name__.partition(".")[0]


def describe(error: BaseException) -> str:
    """The traceback, without the frames of the SDK and of the import system."""
    summary = traceback.TracebackException.from_exception(error)
    pending = [summary]
    while pending:
        one = pending.pop()
        frames = [frame for frame in one.stack if not _is_ours(frame.filename)]
        one.stack = traceback.StackSummary.from_list(frames or one.stack)
        pending += [other for other in (one.__cause__, one.__context__, *(one.exceptions or ())) if other]
    return "".join(summary.format())


def _is_ours(filename: str) -> bool:
    return f"/{_SDK}/" in filename or filename.startswith(("<frozen importlib", "/python/importlib/"))


def crash(error: BaseException) -> NoReturn:
    """Left to componentize-py, the traceback would be followed by a panic of its own."""
    try:
        print(describe(error), end="", file=sys.__stderr__, flush=True)
    finally:
        os._exit(1)
