"""Requests and responses, whichever way they go."""

import json as jsonlib
import re
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

from .._failure import Failure
from .._host import bytes_of
from .._json import encode

Body = str | bytes | Iterable[str | bytes]
Fields = Mapping[str, str] | Iterable[tuple[str, str]]

NO_JSON: Any = object()


class Headers(MutableMapping[str, str]):
    """Names match in any case. The values of one that repeats are joined by commas."""

    def __init__(self, fields: Fields = ()) -> None:
        self._values: dict[str, list[str]] = {}
        if isinstance(fields, Mapping):
            fields = fields.pairs() if isinstance(fields, Headers) else fields.items()
        for name, value in fields:
            self._values.setdefault(name.lower(), []).append(str(value))

    def get_all(self, name: str) -> list[str]:
        return list(self._values.get(name.lower(), ()))

    def pairs(self) -> list[tuple[str, str]]:
        return [(name, value) for name, values in self._values.items() for value in values]

    def __getitem__(self, name: str) -> str:
        return ", ".join(self._values[name.lower()])

    def __setitem__(self, name: str, value: str) -> None:
        self._values[name.lower()] = [str(value)]

    def __delitem__(self, name: str) -> None:
        del self._values[name.lower()]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"Headers({self.pairs()!r})"


class _Message:
    #: The code of the failure for a body that is not JSON.
    _BAD_BODY = "failed"

    def __init__(self, body: Body, headers: Fields | None, json: object) -> None:
        self.headers = Headers(headers or ())
        if json is not NO_JSON:
            body = encode(json)
            self.headers.setdefault("content-type", "application/json")
        elif body and isinstance(body, str):
            self.headers.setdefault("content-type", "text/plain; charset=utf-8")
        is_whole = isinstance(body, str | bytes | bytearray | memoryview)
        self._whole = bytes_of(body) if is_whole else None  # type: ignore[arg-type]
        self._parts: Iterator[Any] = iter(() if is_whole else body)

    def iter_bytes(self) -> Iterator[bytes]:
        """The body as it arrives. What is read this way is not kept."""
        return map(bytes_of, self._parts) if self._whole is None else iter([self._whole])

    def iter_lines(self) -> Iterator[str]:
        """The body's lines as they arrive, without their ends."""
        rest = b""
        for part in self.iter_bytes():
            *lines, rest = (rest + part).split(b"\n")
            yield from (self._decode(line.removesuffix(b"\r")) for line in lines)
        if rest:
            yield self._decode(rest)

    def read(self) -> bytes:
        """Waits for the rest of the body, and keeps it."""
        if self._whole is None:
            self._whole = b"".join(self.iter_bytes())
        return self._whole

    @property
    def content(self) -> bytes:
        return self.read()

    @property
    def text(self) -> str:
        """In the charset that it names, or else UTF-8, with U+FFFD for bytes that do not fit."""
        return self._decode(self.read())

    def json(self) -> Any:
        try:
            return jsonlib.loads(self.read())
        except (ValueError, RecursionError) as error:
            raise Failure(f"The body is not JSON: {error}.", self._BAD_BODY) from None

    def close(self) -> None:
        """Gives up the rest of a streamed body, which counts against a limit while it is open."""
        getattr(self._parts, "close", lambda: None)()

    def _decode(self, content: bytes) -> str:
        charset = re.search(r'charset="?([\w-]+)', self.headers.get("content-type", ""), re.IGNORECASE)
        try:
            return content.decode(charset[1] if charset else "utf-8", "replace")
        except (LookupError, ValueError):
            return content.decode(errors="replace")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Request(_Message):
    """A request. One that comes to a connector's route has a path and a query as its `url`."""

    _BAD_BODY = "invalid"

    def __init__(
        self,
        method: str,
        url: str,
        body: Body = b"",
        *,
        headers: Fields | None = None,
        json: object = NO_JSON,
    ) -> None:
        super().__init__(body, headers, json)
        self.method = method.upper()
        self.url = url

    @property
    def path(self) -> str:
        return self.url.partition("?")[0] if self.url.startswith("/") else urlsplit(self.url).path

    @property
    def query(self) -> dict[str, str]:
        """Decoded, with the last value of a key that repeats."""
        return dict(parse_qsl(self.url.partition("?")[2], keep_blank_values=True))

    @property
    def caller(self) -> str | None:
        """Who is calling: `owner`, `public`, or the name of a token."""
        return self.headers.get("x-alice-caller")

    def __repr__(self) -> str:
        return f"<Request {self.method} {self.path}>"


class Response(_Message):
    """A response. A route can give a generator as the body, and each part is sent as it is made."""

    def __init__(
        self, status: int = 200, body: Body = b"", *, headers: Fields | None = None, json: object = NO_JSON
    ) -> None:
        super().__init__(body, headers, json)
        self.status = status
        #: The address that answered, after any redirects.
        self.url = ""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def raise_for_status(self) -> Self:
        """Raises a `Failure` unless it is `ok`: `unavailable` if the cause may pass, or else `rejected`."""
        if not self.ok:
            may_pass = self.status in (408, 425, 429) or self.status >= 500
            # A whole URL could hold something private.
            peer = urlsplit(self.url).netloc or "The server"
            raise Failure(f"{peer} answered {self.status}.", "unavailable" if may_pass else "rejected")
        return self

    def __repr__(self) -> str:
        return f"<Response {self.status}>"
