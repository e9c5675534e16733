"""Calls the functions of `alice:addon`."""

import errno
import os
from collections.abc import Callable
from typing import Any, TypeVar

from componentize_py_types import Err

T = TypeVar("T")

_ERRNOS = {"not-found": errno.ENOENT, "denied": errno.EACCES, "invalid": errno.EINVAL, "quota": errno.EDQUOT}

#: False in the build, where a call would trap.
is_reachable = False


def call(function: Callable[..., T], *arguments: object, filename: object = None) -> T:
    """Raises a failure as an `OSError`."""
    if not is_reachable:
        raise OSError(errno.ENOSYS, "there is no host in the build")
    try:
        return function(*arguments)
    except Err as error:
        failure = error.value
    raise OSError(_ERRNOS.get(failure.code, errno.EIO), failure.message, filename)


def text(value: Any) -> str:
    """Checks a path or an argument, because the bindings trap on a string that is not UTF-8."""
    decoded = os.fsdecode(value)
    if b"\0" in decoded.encode():
        raise ValueError("embedded null byte")
    return decoded


def absolute(path: Any) -> str:
    """Keeps `..`, which only the host can resolve after a link."""
    name = text(path)
    return name if name.startswith("/") else f"{os.getcwd().rstrip('/')}/{name}"


def milliseconds(seconds: float) -> int:
    return min(max(int(seconds * 1000) + 1, 0), 2**32 - 1)
