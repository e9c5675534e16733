"""Finds and fetches the files of a project, by the simple repository API."""

import hashlib
import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import unquote, urldefrag, urljoin, urlsplit
from urllib.request import Request, urlopen

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from . import PipError

DEFAULT_URL = "https://pypi.org/simple"
PYTHON = Version(sys.version.split()[0])

_JSON = "application/vnd.pypi.simple.v1+json"
_PYTHON_TAGS = {"py3", "cp314", *(f"py3{minor}" for minor in range(PYTHON.minor + 1))}


def allows_this_python(specifier: str | None) -> bool:
    try:
        return PYTHON in SpecifierSet(specifier or "")
    except InvalidSpecifier:
        return True


@dataclass
class Link:
    """A release's file. `url` may be a path."""

    url: str
    hashes: dict[str, str] = field(default_factory=dict)
    requires_python: str | None = None
    is_yanked: bool = False

    @classmethod
    def of(cls, address: str) -> "Link":
        url, fragment = urldefrag(address)
        algorithm, _, digest = fragment.partition("=")
        return cls(url, {algorithm: digest} if digest else {})

    @property
    def filename(self) -> str:
        return unquote(urlsplit(self.url).path.rpartition("/")[2])

    def release(self) -> tuple[str, Version]:
        """Raises `ValueError` unless it is a wheel or an sdist."""
        parse = parse_wheel_filename if self.filename.endswith(".whl") else parse_sdist_filename
        return parse(self.filename)[:2]

    def is_pure_wheel(self) -> bool:
        tags = parse_wheel_filename(self.filename)[3] if self.filename.endswith(".whl") else ()
        return any(
            tag.interpreter in _PYTHON_TAGS and (tag.abi, tag.platform) == ("none", "any") for tag in tags
        )

    def fetch(self) -> bytes:
        content = _get(self.url)[0] if "://" in self.url else Path(self.url).read_bytes()
        for algorithm in self.hashes.keys() & hashlib.algorithms_guaranteed:
            if hashlib.new(algorithm, content).hexdigest() != self.hashes[algorithm].lower():
                raise PipError(f"{self.filename} does not have the {algorithm} hash that is listed for it")
        return content


class _NotFound(PipError):
    pass


def _get(url: str, accept: str = "*/*") -> tuple[bytes, str, str]:
    """Returns the content, its type, and the URL after redirects."""
    try:
        with urlopen(Request(url, headers={"Accept": accept})) as response:
            return response.read(), response.headers.get_content_type(), response.url
    except (OSError, HTTPException, ValueError) as error:
        kind = _NotFound if isinstance(error, HTTPError) and error.code == 404 else PipError
        raise kind(f"could not fetch {url}: {getattr(error, 'reason', error)}") from None


class _Page(HTMLParser):
    def __init__(self, url: str) -> None:
        super().__init__()
        self._url = url
        self.links: list[Link] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if tag == "a" and (href := attributes.get("href")):
            link = Link.of(urljoin(self._url, href))
            link.requires_python, link.is_yanked = (
                attributes.get("data-requires-python"),
                "data-yanked" in attributes,
            )
            self.links.append(link)


def _links_at(page_url: str) -> list[Link]:
    try:
        content, kind, url = _get(page_url, f"{_JSON}, text/html;q=0.1")
    except _NotFound:
        return []
    if kind != _JSON:
        page = _Page(url)
        page.feed(content.decode(errors="replace"))
        links = page.links
    else:
        try:
            files: list[dict[str, Any]] = json.loads(content)["files"]
            links = [
                Link(
                    urljoin(url, file["url"]),
                    file["hashes"],
                    file.get("requires-python"),
                    bool(file.get("yanked")),
                )
                for file in files
            ]
        except (ValueError, KeyError, TypeError):
            raise PipError(f"{url} is not a page of a package index") from None
    # An index may not point at the sandbox's own files.
    return [link for link in links if link.url.startswith(("http://", "https://"))]


@dataclass
class Index:
    urls: list[str]
    #: Folders of wheels.
    folders: list[str]

    def _links(self, project: str) -> Iterator[Link]:
        for folder in self.folders:
            yield from (Link(str(path)) for path in sorted(Path(folder).iterdir()))
        for url in self.urls:
            yield from _links_at(f"{url.rstrip('/')}/{project}/")

    def releases(self, project: str) -> dict[Version, list[Link]]:
        """The files of each release that allows this Python."""
        found: dict[Version, list[Link]] = {}
        for link in self._links(project):
            try:
                name, version = link.release()
            except ValueError:
                continue
            if name == project:
                found.setdefault(version, []).append(link)
        return {
            version: links for version, links in found.items() if allows_this_python(links[0].requires_python)
        }
