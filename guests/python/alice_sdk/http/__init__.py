"""HTTP through the host, which has the TLS and the sockets that Python lacks here. Grant: `http`."""

from collections.abc import Mapping
from typing import Any, TypedDict, Unpack
from urllib.parse import urlencode, urljoin

from .._failure import Failure
from . import _wasi
from ._message import NO_JSON, Body, Headers, Request, Response
from ._url import split

__all__ = ["Headers", "Request", "Response", "delete", "get", "head", "patch", "post", "put", "request"]

_MOST_REDIRECTS = 20
_REDIRECTS = (301, 302, 303, 307, 308)
_USER_AGENT = "alice-addon"


class _Options(TypedDict, total=False):
    params: Mapping[str, object] | None
    headers: Mapping[str, str] | None
    json: object
    data: Mapping[str, object] | str | bytes | None
    timeout: float | None
    follow_redirects: bool
    stream: bool


def request(
    method: str,
    url: str,
    *,
    params: Mapping[str, object] | None = None,
    headers: Mapping[str, str] | None = None,
    json: object = NO_JSON,
    data: Mapping[str, object] | str | bytes | None = None,
    timeout: float | None = None,
    follow_redirects: bool = True,
    stream: bool = False,
) -> Response:
    """Sends a request. Any status is a response, and no response is a `Failure`.

    Args:
        params: Added to the query. A list repeats its key, and `None` leaves it out.
        json: The body, as JSON.
        data: The body. A mapping is sent as a form.
        timeout: Seconds for each wait: to connect, for the response, and for more of its body.
        follow_redirects: The host checks each hop against the grants.
        stream: Returns before the body has come. Read it with `iter_bytes` or `iter_lines`.
    """
    url = url.strip().partition("#")[0]
    if query := _form(params or {}):
        url += ("&" if "?" in url else "?") + query
    fields = Headers(headers or {})
    fields.setdefault("user-agent", _USER_AGENT)
    if isinstance(data, Mapping):
        fields.setdefault("content-type", "application/x-www-form-urlencoded")
    body: Body = _form(data) if isinstance(data, Mapping) else data or b""
    outgoing = Request(method, url, body, headers=fields, json=json)

    for _ in range(_MOST_REDIRECTS + 1):
        response = _wasi.send(outgoing, timeout)
        if not (follow_redirects and response.status in _REDIRECTS and "location" in response.headers):
            if not stream:
                response.read()
            return response
        response.close()
        outgoing = _redirected(outgoing, response)
    raise Failure(f"{split(url).authority} redirects more than {_MOST_REDIRECTS} times.")


def _form(values: Mapping[str, Any]) -> str:
    pairs = [
        (key, str(one).lower() if isinstance(one, bool) else one)
        for key, value in values.items()
        for one in (value if isinstance(value, list | tuple) else [value])
        if one is not None
    ]
    return urlencode(pairs)


def _redirected(before: Request, response: Response) -> Request:
    try:
        url = urljoin(before.url, response.headers["location"])
    except ValueError:
        raise Failure(f"{split(before.url).authority} redirects to a malformed address.") from None
    headers = Headers(before.headers)
    if split(url)[:2] != split(before.url)[:2]:
        for name in ("authorization", "cookie"):
            headers.pop(name, None)
    becomes_get = (
        before.method != "HEAD"
        if response.status == 303
        else response.status < 303 and before.method == "POST"
    )
    if not becomes_get:
        return Request(before.method, url, before.content, headers=headers)
    headers.pop("content-type", None)
    return Request("GET", url, headers=headers)


def get(url: str, **options: Unpack[_Options]) -> Response:
    return request("GET", url, **options)


def head(url: str, **options: Unpack[_Options]) -> Response:
    return request("HEAD", url, **options)


def post(url: str, **options: Unpack[_Options]) -> Response:
    return request("POST", url, **options)


def put(url: str, **options: Unpack[_Options]) -> Response:
    return request("PUT", url, **options)


def patch(url: str, **options: Unpack[_Options]) -> Response:
    return request("PATCH", url, **options)


def delete(url: str, **options: Unpack[_Options]) -> Response:
    return request("DELETE", url, **options)
