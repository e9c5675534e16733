"""`subprocess`, `os.system` and `shutil.which`, on top of `children`."""

import errno
import io
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Mapping
from typing import Any

from wit_world.imports import programs

from . import children, host
from .children import PIPE_BYTES, Child, End, File, Pipe, pump
from .patching import Function, put, replaces

_PROGRAM_FOLDERS = ("/usr/bin", "/bin", "/usr/local/bin")
#: These mean nothing without real processes.
_HARMLESS = {"close_fds", "restore_signals", "start_new_session", "process_group", "pipesize"}

_which = shutil.which
_pipes_to_children: list[Pipe] = []


class _Reader(io.RawIOBase):
    def __init__(self, pipe: Pipe) -> None:
        self.pipe = pipe
        pipe.readers += 1

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        pump(lambda: self.pipe.buffer or self.pipe.is_ended)
        data = self.pipe.read(len(target)) or b""
        target[: len(data)] = data
        return len(data)

    def close(self) -> None:
        if not self.closed:
            self.pipe.readers -= 1
        super().close()


class _Writer(io.RawIOBase):
    def __init__(self, pipe: Pipe) -> None:
        self.pipe = pipe
        _pipes_to_children.append(pipe)

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        pump(lambda: len(self.pipe.buffer) < PIPE_BYTES or not self.pipe.readers)
        if not self.pipe.readers:
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE))
        self.pipe.write(data)
        return len(data)

    def close(self) -> None:
        self.pipe.is_ended = True
        super().close()


def _end(given: Any, descriptor: int) -> End:
    if given == subprocess.PIPE:
        return Pipe()
    if given == subprocess.DEVNULL:
        return None
    if given is None or isinstance(given, int):
        return File(descriptor if given is None else given)
    binary = getattr(given, "buffer", given)
    raw = getattr(binary, "raw", binary)
    return raw.pipe if isinstance(raw, _Reader | _Writer) else File(given.fileno())


def _is_command(name: str) -> bool:
    """Whether it is a program, or built into the shell."""
    if not host.is_reachable:
        return False
    if name in programs.names():
        return True
    asking = ["bash", "-c", 'command -v -- "$1"', "bash", name]
    return "/" not in name and subprocess.call(asking, stdout=subprocess.DEVNULL, env={"PATH": ""}) == 0


def _command(words: list[str], folder: str, environment: Mapping[Any, Any]) -> programs.Command:
    variables = {host.text(name): host.text(value) for name, value in environment.items()}
    name, *arguments = words
    if os.path.dirname(name) in _PROGRAM_FOLDERS:
        name = os.path.basename(name)
    if name not in programs.names():
        if "/" in name and os.path.exists(script := os.path.join(folder, name)):
            if os.path.isdir(script) or not os.access(script, os.X_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), words[0])
        elif not _which(name, path=variables.get("PATH", "")) and not _is_command(name):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), words[0])
        name, arguments = "bash", ["-c", '"$@"', "bash", name, *arguments]
    return programs.Command(name, arguments, list(variables.items()), folder)


class Popen(subprocess.Popen[Any]):
    _child: Child

    def __init__(
        self,
        args: Any,
        bufsize: int = -1,
        executable: Any = None,
        stdin: Any = None,
        stdout: Any = None,
        stderr: Any = None,
        *,
        shell: bool = False,
        cwd: Any = None,
        env: Mapping[Any, Any] | None = None,
        universal_newlines: bool | None = None,
        text: bool | None = None,
        encoding: str | None = None,
        errors: str | None = None,
        **others: Any,
    ) -> None:
        for option, value in others.items():
            if value and option not in _HARMLESS:
                raise ValueError(f"{option} is not supported in this sandbox")
        words = [
            host.text(word) for word in ([args] if isinstance(args, str | bytes | os.PathLike) else args)
        ]
        words = ["bash", "-c", *words] if shell else words
        words[0] = host.text(executable or words[0])
        if cwd is not None:
            os.scandir(cwd).close()
        command = _command(
            words, host.absolute(cwd) if cwd else os.getcwd(), os.environ if env is None else env
        )
        ends = [_end(stdin, 0), _end(stdout, 1)]
        ends.append(ends[1] if stderr == subprocess.STDOUT else _end(stderr, 2))

        self.args, self.encoding, self.errors = args, encoding, errors
        self.text_mode = bool(text or universal_newlines or encoding or errors)
        self.stdin, self.stdout, self.stderr = (
            self._stream(end, index == 0, bufsize) if given == subprocess.PIPE else None
            for index, (given, end) in enumerate(zip((stdin, stdout, stderr), ends, strict=True))
        )
        self._ends = ends
        self._received = (bytearray(), bytearray())
        self._child = Child(command, *ends)
        self.pid = self._child.id

    def _stream(self, pipe: Any, is_input: bool, bufsize: int) -> Any:
        stream: Any = _Writer(pipe) if is_input else _Reader(pipe)
        if bufsize:
            stream = io.BufferedWriter(stream) if is_input else io.BufferedReader(stream)
        if self.text_mode:
            return io.TextIOWrapper(
                stream, self.encoding, self.errors, None, bufsize == 1, write_through=True
            )
        return stream

    def _update(self) -> Any:
        self.returncode = self._child.status
        return self.returncode

    def poll(self) -> Any:
        # A short wait, so that a loop around `poll` does not burn the fuel that the child needs.
        pump(lambda: self._child.status is not None, 0.001)
        return self._update()

    def wait(self, timeout: float | None = None) -> Any:
        if not pump(lambda: self._child.status is not None, timeout):
            raise subprocess.TimeoutExpired(self.args, timeout or 0)
        return self._update()

    def send_signal(self, sig: int) -> None:
        if sig not in (signal.SIGTERM, signal.SIGKILL, signal.SIGINT, signal.SIGHUP):
            raise ValueError("a program in this sandbox can be ended, but takes no other signal")
        if self.poll() is None:
            self._child.end(-sig)

    def communicate(self, input: Any = None, timeout: float | None = None) -> tuple[Any, Any]:
        if self.stdin and not self.stdin.closed:
            self.stdin.close()
            if input and isinstance(self._ends[0], Pipe):
                coding = (self.encoding or "utf-8", self.errors or "strict")
                self._ends[0].write(input.encode(*coding) if self.text_mode else input)
        outputs = list(zip((self.stdout, self.stderr), self._ends[1:], self._received, strict=True))

        def collect() -> bool:
            for stream, pipe, received in outputs:
                if stream and isinstance(pipe, Pipe):
                    received += pipe.buffer
                    pipe.buffer.clear()
            return self._child.status is not None

        if not pump(collect, timeout):
            raise subprocess.TimeoutExpired(
                self.args, timeout or 0, *(bytes(got) or None for got in self._received)
            )
        self._update()
        out, err = (self._finish(stream, received) if stream else None for stream, _, received in outputs)
        return out, err

    def _finish(self, stream: Any, received: bytearray) -> str | bytes:
        stream.close()
        if not self.text_mode:
            return bytes(received)
        return io.TextIOWrapper(io.BytesIO(received), self.encoding, self.errors).read()

    def __exit__(self, *_: object) -> None:
        for stream in (self.stdout, self.stderr, self.stdin):
            if stream:
                stream.close()
        self.wait()


def wait_for_all() -> None:
    """Children would end with this program, so it closes its ends of their pipes and lets them finish."""
    for pipe in _pipes_to_children:
        pipe.is_ended = True
    pump(lambda: all(child.is_paused() for child in children.running))


@replaces(shutil, "which")
def _find_command(original: Function, cmd: Any, mode: int = os.F_OK | os.X_OK, path: Any = None) -> Any:
    folder, name = os.path.split(host.text(cmd))
    is_searched = folder in _PROGRAM_FOLDERS or not folder and (path is None or "/usr/bin" in path.split(":"))
    found = original(cmd, mode, path)
    return found or (f"{folder or '/usr/bin'}/{name}" if is_searched and _is_command(name) else None)


@replaces(time, "sleep")
def _sleep(original: Function, seconds: float, /) -> None:
    if children.running and seconds >= 0:
        pump(lambda: False, seconds)
    else:
        original(seconds)


Popen.__module__ = "subprocess"
vars(subprocess)["Popen"] = Popen
put(os, "system", lambda command: subprocess.call(command, shell=True) << 8)
put(os, "waitstatus_to_exitcode", lambda status: status >> 8)
put(os, "WEXITSTATUS", lambda status: status >> 8)
put(os, "WIFEXITED", lambda status: not status & 0x7F)
