"""Runs programs. The bundled ones need no grant, and those that the operator added need `programs`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike

from ._host import Handle, absolute, attempt, bytes_of, interface, milliseconds

#: The most that one `Process.write` takes.
_MAX_WRITE_BYTES = 1 << 20


@dataclass(frozen=True)
class Stdout:
    data: bytes


@dataclass(frozen=True)
class Stderr:
    data: bytes


@dataclass(frozen=True)
class WantsInput:
    """It is reading its standard input. Answer with `Process.write`."""


@dataclass(frozen=True)
class Exited:
    """The last event, which is repeated from then on."""

    status: int


Event = Stdout | Stderr | WantsInput | Exited


@dataclass(frozen=True)
class Completed:
    """What a program wrote, and its exit status."""

    stdout: bytes
    stderr: bytes
    status: int


class Process(Handle):
    """A program that runs beside the addon. Use it in a `with`, which stops it at the end."""

    def next(self, timeout: float | None = None) -> Event | None:
        """Waits for its next event. `None` means that those seconds ran out."""
        raw, event = interface("programs"), self._open().next(_limit(timeout))
        if isinstance(event, raw.Event_Stdout):
            return Stdout(event.value)
        if isinstance(event, raw.Event_Stderr):
            return Stderr(event.value)
        if isinstance(event, raw.Event_Exited):
            return Exited(event.value)
        return None if event is None else WantsInput()

    def write(self, data: str | bytes) -> None:
        """Answers `WantsInput`, with up to 1 MiB. No bytes end the input."""
        attempt(self._open().write, bytes_of(data))

    def close_output(self) -> None:
        """Its next write to its standard output ends it with status 141."""
        self._open().close_output()


def _limit(seconds: float | None) -> int | None:
    return None if seconds is None else milliseconds(seconds)


def names() -> list[str]:
    """In order. Of those that the operator added, it has the ones that the manifest requests."""
    return list(interface("programs").names())


def spawn(
    name: str,
    arguments: Sequence[str] = (),
    *,
    env: Mapping[str, str] | None = None,
    cwd: str | PathLike[str] | None = None,
) -> Process:
    """Starts a program, with only the variables in `env`."""
    if isinstance(arguments, str):
        raise TypeError("arguments must be a list of strings, not one string")
    raw, folder = interface("programs"), None if cwd is None else absolute(cwd)
    return Process(attempt(raw.spawn, raw.Command(name, list(arguments), list((env or {}).items()), folder)))


def wait(processes: Sequence[Process], timeout: float | None = None) -> None:
    """Waits until one of the processes has an event, or the time runs out."""
    interface("programs").wait([process._open() for process in processes], _limit(timeout))


def run(
    name: str,
    arguments: Sequence[str] = (),
    *,
    input: str | bytes = b"",
    env: Mapping[str, str] | None = None,
    cwd: str | PathLike[str] | None = None,
) -> Completed:
    """Runs a program to its end on `input`, and keeps all that it writes."""
    data, sent, stdout, stderr = bytes_of(input), 0, bytearray(), bytearray()
    with spawn(name, arguments, env=env, cwd=cwd) as process:
        while True:
            match process.next():
                case Stdout(chunk):
                    stdout += chunk
                case Stderr(chunk):
                    stderr += chunk
                case WantsInput():
                    process.write(data[sent : sent + _MAX_WRITE_BYTES])
                    sent += _MAX_WRITE_BYTES
                case Exited(status):
                    return Completed(bytes(stdout), bytes(stderr), status)
