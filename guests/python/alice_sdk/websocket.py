"""WebSocket clients. Grant: `websocket`."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import cast

from ._failure import Failure
from ._host import Handle, attempt, drop, interface, milliseconds


@dataclass(frozen=True)
class Close:
    """The other side has closed. The code is 1006 if the connection just ended."""

    code: int
    reason: str


class Socket(Handle):
    """Use it in a `with`, since an open socket counts against a limit. The host answers pings."""

    def send(self, data: str | bytes) -> None:
        frames = interface("websocket")
        frame = frames.Frame_Text(data) if isinstance(data, str) else frames.Frame_Binary(bytes(data))
        attempt(self._open().send, frame)

    def receive(self, timeout: float) -> str | bytes | Close | None:
        """Waits that many seconds for a frame. `None` means that the time ran out."""
        frame = attempt(self._open().receive, milliseconds(timeout))
        if isinstance(frame, interface("websocket").Frame_Close):
            return Close(frame.value.code, frame.value.reason)
        return None if frame is None else cast("str | bytes", frame.value)

    def close(self, code: int = 1000, reason: str = "") -> None:
        raw, self._raw = self._raw, None
        if raw is not None:
            frames = interface("websocket")
            # The connection may be gone already.
            with suppress(Failure):
                attempt(raw.send, frames.Frame_Close(frames.CloseFrame(code, reason)))
            drop(raw)


def connect(url: str, headers: Mapping[str, str] | None = None) -> Socket:
    return Socket(attempt(interface("websocket").connect, url, list((headers or {}).items())))
