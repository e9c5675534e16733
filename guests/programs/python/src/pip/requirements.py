"""Reads what is asked for, on the command line and in requirements files."""

import argparse
import os
import re
import shlex
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from . import PipError
from .index import DEFAULT_URL, Index, Link


def add_options(parser: argparse.ArgumentParser) -> None:
    """These may also be lines of a requirements file."""
    parser.add_argument("-r", "--requirement", action="append", default=[], metavar="FILE")
    parser.add_argument("-i", "--index-url", metavar="URL")
    parser.add_argument("--extra-index-url", action="append", default=[], metavar="URL")
    parser.add_argument("-f", "--find-links", action="append", default=[], metavar="FOLDER")
    parser.add_argument("--no-index", action="store_true")


def _parse(text: str) -> Requirement:
    path, bracket, extras = text.partition("[")
    try:
        if Link.of(path).filename.endswith(".whl") and "@" not in text.partition("/")[0]:
            requirement = Requirement(Link.of(path).release()[0] + bracket + extras)
            requirement.url = path
            return requirement
        if not text.startswith((".", "/", "git+")) and not text.endswith((".tar.gz", ".zip")):
            requirement = Requirement(text)
            if not requirement.url or Link.of(requirement.url).filename.endswith(".whl"):
                return requirement
    except (InvalidRequirement, ValueError) as error:
        raise PipError(f"Invalid requirement {text!r}: {error}") from None
    raise PipError(
        f"{text} is source, which cannot be built in this sandbox. Put a project's folder on PYTHONPATH"
    )


class Request:
    def __init__(self, options: argparse.Namespace) -> None:
        self.requirements: list[Requirement] = []
        self.hashes: dict[str, list[str]] = {}
        self._url = os.environ.get("PIP_INDEX_URL") or DEFAULT_URL
        self._extra_urls = os.environ.get("PIP_EXTRA_INDEX_URL", "").split()
        self._folders: list[str] = []
        self._has_index = True
        self._read: set[Path] = set()
        self._take(options, Path())
        for text in options.packages:
            self._add(text, [])

    def index(self) -> Index:
        return Index([self._url, *self._extra_urls] if self._has_index else [], self._folders)

    def _add(self, text: str, hashes: list[str]) -> None:
        requirement = _parse(text)
        if not requirement.marker or requirement.marker.evaluate():
            self.requirements.append(requirement)
            if hashes:
                self.hashes[canonicalize_name(requirement.name)] = hashes

    def _take(self, options: argparse.Namespace, folder: Path) -> None:
        self._url = options.index_url or self._url
        self._extra_urls += options.extra_index_url
        self._folders += [str(folder / name) for name in options.find_links]
        self._has_index &= not options.no_index
        for name in options.requirement:
            self._read_file((folder / name).resolve())

    def _read_file(self, path: Path) -> None:
        if path in self._read:
            return
        self._read.add(path)
        for line in path.read_text("utf-8-sig").replace("\\\n", " ").splitlines():
            line = re.sub(r"(^|\s)#.*", "", line).strip()
            if line.startswith("-"):
                parser = argparse.ArgumentParser(f"pip: {path.name}", add_help=False)
                add_options(parser)
                self._take(parser.parse_args(shlex.split(line)), path.parent)
            elif line:
                text, *hashes = re.split(r"\s+--hash[= ]", line)
                self._add(text, hashes)
