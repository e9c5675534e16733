"""A URL, in the parts that the host takes."""

from typing import NamedTuple
from urllib.parse import quote, urlsplit

from .._failure import Failure

_LEGAL = "%/?:@!$&'()*+,;=[]"


class Parts(NamedTuple):
    scheme: str
    authority: str
    #: The path with its query, escaped where it must be.
    target: str


def malformed() -> Failure:
    return Failure("The URL is malformed. Write it like https://example.com/page.", "invalid")


def split(url: str) -> Parts:
    try:
        scheme, authority, path, query, _ = urlsplit(url)
        if not authority.isascii():
            host, colon, port = authority.partition(":")
            authority = host.encode("idna").decode() + colon + port
        target = quote((path or "/") + (f"?{query}" if query else ""), safe=_LEGAL)
    except ValueError:
        raise malformed() from None
    if scheme not in ("http", "https") or not authority:
        raise malformed()
    return Parts(scheme, authority.lower(), target)
