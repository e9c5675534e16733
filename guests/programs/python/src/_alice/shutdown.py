"""Does what CPython does as it exits, since the component's interpreter is never finalised."""

import atexit
import gc
import sys
from _io import _IOBase
from contextlib import suppress
from itertools import islice
from typing import Any

from . import archive, popen


def _open_files() -> list[Any]:
    """Those made in this run, since the snapshot's objects are frozen."""
    return list(filter(type.__instancecheck__.__get__(_IOBase), gc.get_objects()))


def _flush_files() -> None:
    for file in reversed(_open_files()):
        # It may be closed, detached or not for writing.
        with suppress(ValueError, AttributeError):
            try:
                file.flush()
            except OSError as error:
                if not isinstance(error, ValueError):
                    print(f"Exception ignored while flushing {file!r}: {error}", file=sys.stderr)


def _drop_modules(kept: int) -> None:
    """Lets the objects that the program's modules hold run their finalisers, as an unclosed ZipFile must."""
    for name in list(islice(reversed(sys.modules), max(len(sys.modules) - kept, 0))):
        if not str(getattr(sys.modules[name], "__dict__", {}).get("__file__")).startswith(archive.LIBRARY):
            del sys.modules[name]
    gc.collect()


def finish(snapshot_modules: int) -> bool:
    """Returns whether standard output could be written. `sys.modules` starts with the snapshot's modules."""
    atexit._run_exitfuncs()
    # First, because the collector may close a file before the buffer that writes to it.
    _flush_files()
    popen.wait_for_all()
    _drop_modules(kept=snapshot_modules)
    _flush_files()
    try:
        for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
            if stream and not getattr(stream, "closed", False) and hasattr(stream, "flush"):
                stream.flush()
    except OSError:
        return False
    return True
