"""Carries messages over `wasi:http`."""

import re
import sys
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from .._failure import Failure
from .._host import drop, interface, milliseconds
from ._message import Headers, Request, Response
from ._url import malformed, split

_READ_BYTES = 1 << 16
_CLIENT = "The client"
_METHODS = ("GET", "HEAD", "POST", "PUT", "DELETE", "CONNECT", "OPTIONS", "TRACE", "PATCH")
#: The host sets these itself, and refuses a message that has one.
_HOSTS_OWN = ("host", "connection", "keep-alive", "transfer-encoding", "content-length")

#: The first whose pattern is in the name of an `error-code` explains it.
_PROBLEMS = (
    ("Denied|Prohibited", "denied", "this request is not allowed"),
    ("Dns|DestinationNotFound", "unavailable", "the name could not be resolved. Check its spelling"),
    ("Refused|Destination", "unavailable", "could not connect. Check the address, or try again later"),
    ("Timeout", "unavailable", "no answer came in time"),
    (
        "Terminated|Incomplete|HttpProtocol",
        "unavailable",
        "the connection broke before the message was whole",
    ),
    ("TlsCertificate", "failed", "its TLS certificate is not trusted"),
    ("Tls", "failed", "the TLS handshake failed"),
    ("ConnectionLimit", "quota", "too many requests are open, or were sent in the last minute"),
    ("RequestBodySize", "quota", "the request's body is too large"),
    ("ResponseBodySize", "quota", "the response is too large"),
    ("RequestUri", "invalid", "the URL is malformed or too long"),
)


def _failure(peer: str, code: Any) -> Failure:
    name = type(code).__name__.removeprefix("ErrorCode_")
    for pattern, kind, problem in _PROBLEMS:
        if re.search(pattern, name):
            return Failure(f"{peer}: {problem}.", kind)
    said = code.value if name == "InternalError" else None
    return Failure(f"{peer}: {(said or f'the request failed ({name})').rstrip('.')}.")


def _stream_failure(peer: str, error: Any) -> Failure:
    if isinstance(error, interface("streams").StreamError_Closed):
        return Failure(f"{peer}: the connection was closed.", "unavailable")
    with error.value as cause:
        code = interface("wasi_http_types").http_error_code(cause)
        return _failure(peer, code) if code else Failure(f"{peer}: {cause.to_debug_string()}", "unavailable")


class _Arriving(Iterator[bytes]):
    def __init__(self, body: Any, peer: str) -> None:
        self._stream, self._peer = body.stream(), peer
        # This also keeps both from the collector, which would drop them in any order.
        self.close = weakref.finalize(self, drop, self._stream, body)

    def __next__(self) -> bytes:
        while self.close.alive:
            try:
                if part := self._stream.blocking_read(_READ_BYTES):
                    return bytes(part)
            except interface("results").Err as error:
                has_ended = isinstance(error.value, interface("streams").StreamError_Closed)
                failure = None if has_ended else _stream_failure(self._peer, error.value)
                self.close()
                if failure:
                    raise failure from None
        raise StopIteration


def _write(body: Any, parts: Iterator[bytes], peer: str) -> None:
    """Unless all is written, the other side sees a broken body rather than a short one."""
    try:
        with body.write() as stream:
            for part in parts:
                done = 0
                while done < len(part):
                    if room := stream.check_write():
                        stream.write(part[done : done + room])
                        done += room
                    else:
                        _wait(stream)
    except BaseException as error:
        drop(body)
        if isinstance(error, interface("results").Err):
            raise _stream_failure(peer, error.value) from None
        raise
    try:
        interface("wasi_http_types").OutgoingBody.finish(body, None)
    except interface("results").Err as error:
        raise _failure(peer, error.value) from None


def _wait(source: Any) -> None:
    with source.subscribe() as ready:
        ready.block()


def _fields(headers: Headers, length: int | None) -> Any:
    pairs = [(name, value) for name, value in headers.pairs() if name not in _HOSTS_OWN]
    fields = interface("wasi_http_types").Fields()
    for name, value in pairs if length is None else [*pairs, ("content-length", str(length))]:
        try:
            fields.append(name, value.encode())
        except (interface("results").Err, UnicodeError):
            raise Failure(f"The header {name!r} is malformed, or may not be set.", "invalid") from None
    return fields


def _headers(message: Any) -> Headers:
    with message.headers() as fields:
        return Headers((name, bytes(value).decode(errors="replace")) for name, value in fields.entries())


def _outgoing(request: Request) -> Any:
    types, (scheme, authority, target) = interface("wasi_http_types"), split(request.url)
    # Some servers refuse a POST of nothing unless it says so.
    has_body = request.content or request.method in ("POST", "PUT", "PATCH")
    outgoing = types.OutgoingRequest(_fields(request.headers, len(request.content) if has_body else None))
    try:
        is_known = request.method in _METHODS
        outgoing.set_method(
            getattr(types, f"Method_{request.method.title()}")()
            if is_known
            else types.Method_Other(request.method)
        )
    except interface("results").Err:
        raise Failure(f"{request.method} is not an HTTP method.", "invalid") from None
    try:
        outgoing.set_scheme(types.Scheme_Https() if scheme == "https" else types.Scheme_Http())
        outgoing.set_authority(authority)
        outgoing.set_path_with_query(target)
    except interface("results").Err:
        raise malformed() from None
    return outgoing


def send(request: Request, timeout: float | None) -> Response:
    peer, results = split(request.url).authority.rpartition("@")[2], interface("results")
    outgoing, options = _outgoing(request), interface("wasi_http_types").RequestOptions()
    if timeout is not None:
        # The host keeps this time, so that a wait for approval does not count.
        for limit in (
            options.set_connect_timeout,
            options.set_first_byte_timeout,
            options.set_between_bytes_timeout,
        ):
            limit(milliseconds(timeout) * 1_000_000)
    body = outgoing.body()
    try:
        future = interface("outgoing_handler").handle(outgoing, options)
    except results.Err as error:
        raise _failure(peer, error.value) from None
    with future:
        # When a write fails, the response or its absence says why.
        with suppress(Failure):
            _write(body, request.iter_bytes(), peer)
        _wait(future)
        outcome = future.get().value
    if isinstance(outcome, results.Err):
        raise _failure(peer, outcome.value)
    with outcome.value as incoming:
        response = Response(
            incoming.status(), _Arriving(incoming.consume(), peer), headers=_headers(incoming)
        )
    response.url = request.url
    return response


def answer(incoming: Any, out: Any, serve: Callable[[Request], Response]) -> None:
    types, method = interface("wasi_http_types"), incoming.method()
    name = (
        method.value
        if isinstance(method, types.Method_Other)
        else type(method).__name__.removeprefix("Method_")
    )
    arriving = _Arriving(incoming.consume(), _CLIENT)
    response = serve(Request(name, incoming.path_with_query() or "/", arriving, headers=_headers(incoming)))
    if not isinstance(response, Response):
        raise TypeError(f"a route must return an http.Response, not {type(response).__name__}")
    if not 100 <= response.status <= 599:
        raise ValueError(f"{response.status} is not an HTTP status")

    length = None if response._whole is None or response.status in (204, 304) else len(response._whole)
    outgoing = types.OutgoingResponse(_fields(response.headers, length))
    outgoing.set_status_code(response.status)
    body = outgoing.body()
    types.ResponseOutparam.set(out, interface("results").Ok(outgoing))
    try:
        _write(body, response.iter_bytes(), _CLIENT)
    except Failure as failure:
        print(f"A response was broken off. {failure.message}", file=sys.stderr)
    finally:
        response.close()
