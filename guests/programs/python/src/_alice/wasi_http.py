"""Sends one request through `wasi:http`, where the host's rules, secrets and approvals apply."""

import io
import re
import weakref
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from componentize_py_types import Err
from wit_world.imports import outgoing_handler, streams
from wit_world.imports import wasi_http_types as types

from . import host

#: The host sets these itself, and refuses a request that has one.
_HOSTS_OWN = {
    "host",
    "connection",
    "keep-alive",
    "proxy-connection",
    "transfer-encoding",
    "content-length",
    "te",
}
_METHODS = ("GET", "HEAD", "POST", "PUT", "DELETE", "CONNECT", "OPTIONS", "TRACE", "PATCH")

#: The first whose pattern is in the name of an `error-code` explains it.
_PROBLEMS = (
    ("Denied|Prohibited", ConnectionRefusedError, "the sandbox's network rules do not allow this request"),
    ("Dns|DestinationNotFound", ConnectionError, "the name could not be resolved"),
    ("Timeout", TimeoutError, "timed out"),
    ("Refused|Destination", ConnectionRefusedError, "could not connect"),
    ("Tls", ConnectionError, "its certificate is not trusted, or TLS failed"),
    ("LimitReached", ConnectionError, "too many requests are open, or were sent in the last minute"),
    ("BodySize", ConnectionError, "the body is larger than the sandbox allows"),
    ("Terminated|Incomplete", ConnectionResetError, "the connection was closed early"),
)


def _error(authority: str, code: object) -> OSError:
    name = type(code).__name__.removeprefix("ErrorCode_")
    for pattern, kind, problem in _PROBLEMS:
        if re.search(pattern, name):
            return kind(f"{authority}: {problem}")
    return ConnectionError(f"{authority}: the request failed ({getattr(code, 'value', None) or name})")


def _drop(*resources: Any) -> None:
    """In this order, since the host traps if a resource goes before one that it gave out."""
    for resource in resources:
        resource.__exit__(None, None, None)


class Response(io.RawIOBase):
    def __init__(self, incoming: types.IncomingResponse, authority: str) -> None:
        self.status, self._authority = incoming.status(), authority
        with incoming.headers() as fields:
            self.headers = fields.entries()
        self._body = incoming.consume()
        self._stream = self._body.stream()
        # This also keeps both from the collector, which would drop them in any order.
        self._release = weakref.finalize(self, _drop, self._stream, self._body)

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        try:
            while not (part := self._stream.blocking_read(len(target))):
                pass
        except Err as error:
            if isinstance(error.value, streams.StreamError_Closed):
                return 0
            raise _error(self._authority, types.http_error_code(error.value.value)) from None
        target[: len(part)] = part
        return len(part)

    def close(self) -> None:
        self._release()
        super().close()


def _request(
    method: str, url: tuple[str, str, str], headers: Iterable[tuple[str, str]]
) -> types.OutgoingRequest:
    fields = types.Fields()
    for name, value in headers:
        try:
            fields.append(name, value.encode("latin-1"))
        except Err:
            raise ValueError(f"the header {name!r} is malformed, or may not be set") from None
    request = types.OutgoingRequest(fields)
    try:
        known = getattr(types, f"Method_{method.title()}") if method in _METHODS else None
        request.set_method(known() if known else types.Method_Other(method))
        request.set_scheme(types.Scheme_Https() if url[0] == "https" else types.Scheme_Http())
        request.set_authority(host.text(url[1]))
        request.set_path_with_query(url[2])
    except Err:
        raise ValueError("the method or the URL is malformed") from None
    return request


def _write(body: types.OutgoingBody, content: bytes) -> None:
    with body.write() as stream:
        done = 0
        while done < len(content):
            room = stream.check_write()
            if room:
                stream.write(content[done : done + room])
                done += room
            else:
                with stream.subscribe() as ready:
                    ready.block()
    types.OutgoingBody.finish(body, None)


def send(
    method: str,
    url: tuple[str, str, str],
    headers: Iterable[tuple[str, str]],
    content: bytes,
    timeout: float | None,
) -> Response:
    """`url` is a scheme, an authority, and a path with its query."""
    kept = [(name, value) for name, value in headers if name.lower() not in _HOSTS_OWN]
    request = _request(method, url, kept + [("content-length", str(len(content)))] * bool(content))
    options = types.RequestOptions()
    if timeout is not None:
        # The host keeps this time, so that a wait for approval does not count.
        for limit in (
            options.set_connect_timeout,
            options.set_first_byte_timeout,
            options.set_between_bytes_timeout,
        ):
            limit(host.milliseconds(timeout) * 1_000_000)
    body = request.body()
    try:
        future = outgoing_handler.handle(request, options)
    except Err as error:
        raise _error(url[1], error.value) from None
    with future:
        # When a write fails, the response or its absence says why.
        with suppress(Err):
            _write(body, content)
        with future.subscribe() as ready:
            ready.block()
        arrived: Any = future.get()
    if isinstance(arrived.value, Err):
        raise _error(url[1], arrived.value.value)
    with arrived.value.value as incoming:
        return Response(incoming, url[1])
