"""Runs other programs. There are no real pipes, so their bytes move only while this program calls `pump`."""

import errno
import itertools
import os
import time
from collections.abc import Callable

from wit_world.imports import programs

from . import files, host, streams

#: A child is paused while this much of its output is unread, and takes this much input at once.
PIPE_BYTES = 1 << 20

running: list["Child"] = []
_ids = itertools.count(os.getpid() + 1)


class Pipe:
    def __init__(self) -> None:
        self.buffer = bytearray()
        self.readers = 0
        self.is_ended = False

    def read(self, most: int = PIPE_BYTES) -> bytes | None:
        """`None` means that more may come."""
        data = bytes(self.buffer[:most])
        del self.buffer[:most]
        return data if data or self.is_ended else None

    def write(self, data: bytes) -> None:
        if self.readers:
            self.buffer += data


class File:
    """A descriptor that a child shares. WASI has no `dup`, so it is reopened if the parent closes it."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._path = descriptor, files.paths.get(descriptor) if descriptor > 2 else None
        if self._path:
            self._inode, self._offset = os.fstat(descriptor).st_ino, os.lseek(descriptor, 0, os.SEEK_CUR)

    def _closed_path(self) -> str | None:
        try:
            return self._path if self._path and os.fstat(self._descriptor).st_ino != self._inode else None
        except OSError:
            return self._path

    def read(self) -> bytes:
        if path := self._closed_path():
            with open(path, "rb") as file:
                file.seek(self._offset)
                data = file.read(PIPE_BYTES)
        else:
            data = os.read(self._descriptor, PIPE_BYTES)
        if self._path:
            self._offset += len(data)
        return data

    def write(self, data: bytes) -> None:
        if path := self._closed_path():
            with open(path, "ab") as file:
                file.write(data)
        else:
            streams.write_all(self._descriptor, data)


#: `None` stands for /dev/null.
End = Pipe | File | None


class Child:
    def __init__(self, command: programs.Command, stdin: End, stdout: End, stderr: End) -> None:
        self._process = host.call(programs.spawn, command)
        # Otherwise it would be dropped at exit, before `popen.wait_for_all`.
        vars(self._process)["finalizer"].atexit = False
        self._stdin, self._stdout, self._stderr = stdin, stdout, stderr
        self._wants_input = False
        self.id = next(_ids)
        self.status: int | None = None
        if isinstance(stdin, Pipe):
            stdin.readers += 1
        running.append(self)

    def end(self, status: int) -> None:
        """Stops the program if it still runs."""
        self.status = status
        running.remove(self)
        self._process.__exit__(None, None, None)
        if isinstance(self._stdin, Pipe):
            self._stdin.readers -= 1
        for output in (self._stdout, self._stderr):
            if isinstance(output, Pipe):
                output.is_ended = True

    def is_paused(self) -> bool:
        outputs = (end for end in (self._stdout, self._stderr) if isinstance(end, Pipe))
        return any(pipe.readers and len(pipe.buffer) >= PIPE_BYTES for pipe in outputs)

    def step(self) -> bool:
        """Handles one event, if there is one."""
        if self._wants_input:
            data = self._stdin.read() if self._stdin else b""
            if data is None:
                return False
            self._wants_input = False
            host.call(self._process.write, data)
            return True
        match self._process.next(0):
            case programs.Event_Stdout(data):
                if isinstance(self._stdout, Pipe) and not self._stdout.readers:
                    self._process.close_output()
                elif self._stdout:
                    self._stdout.write(data)
            case programs.Event_Stderr(data):
                if self._stderr:
                    self._stderr.write(data)
            case programs.Event_WantsInput():
                self._wants_input = True
            case programs.Event_Exited(status):
                self.end(status)
            case None:
                return False
        return True

    def awaited(self) -> programs.Process | None:
        return None if self._wants_input else self._process


def pump(is_done: Callable[[], object], timeout: float | None = None) -> bool:
    """Serves all children until `is_done`. Returns False if the time ran out."""
    deadline = None if timeout is None else time.monotonic() + timeout
    while not is_done():
        active = [child for child in running if not child.is_paused()]
        has_moved = sum(child.step() for child in active)
        left = None if deadline is None else deadline - time.monotonic()
        if left is not None and left <= 0:
            return bool(is_done())
        if has_moved:
            continue
        if processes := [process for child in active if (process := child.awaited())]:
            programs.wait(processes, None if left is None else host.milliseconds(left))
        elif left is not None:
            _sleep(left)
        else:
            why = "the child waits for its input to be closed or its output to be read. Use communicate()"
            raise OSError(errno.EDEADLK, f"Deadlock: {why}")
    return True


_sleep = time.sleep
