"""The standard streams, which componentize-py leaves unbuffered."""

import io
import os
import sys
from typing import Any, BinaryIO

#: Where a child's output goes in place of descriptor 1 or 2. WASI has no `dup2`, which pytest would use.
redirects: dict[int, BinaryIO] = {}


class _Whole(io.FileIO):
    """WASI takes only part of a long write, and a text stream without a buffer would drop the rest."""

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        while rest:
            rest = rest[super().write(rest) :]
        return len(whole)


def _open(descriptor: int, name: str, is_buffered: bool) -> None:
    raw = (io.FileIO if is_buffered else _Whole)(descriptor, "w" if descriptor else "r", closefd=False)
    raw.name = f"<{name}>"
    buffered = io.BufferedWriter if descriptor else io.BufferedReader
    stream = io.TextIOWrapper(
        buffered(raw, 1 << 16 if name == "stdin" else 8192) if is_buffered else raw,
        "utf-8",
        "backslashreplace" if name == "stderr" else "surrogateescape",
        newline="\n",
        line_buffering=name == "stderr" and is_buffered,
        write_through=not is_buffered,
    )
    vars(stream)["mode"] = raw.mode[0]
    vars(sys).update({name: stream, f"__{name}__": stream})


def unbuffer() -> None:
    _open(1, "stdout", is_buffered=False)
    _open(2, "stderr", is_buffered=False)


def write_all(descriptor: int, data: bytes) -> None:
    if descriptor in redirects:
        redirects[descriptor].write(data)
        return
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


for _descriptor, _name in enumerate(("stdin", "stdout", "stderr")):
    _open(_descriptor, _name, is_buffered=True)
