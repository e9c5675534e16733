"""Reads the Git repositories in a mount, apart from the paths that it excludes. Grant: `read`.

Ids are 40 hexadecimal digits, and a reader's paths are relative to the top of the working tree.
`wit/repository.wit` explains each field.
"""

from dataclasses import dataclass
from os import PathLike
from typing import Literal

from ._host import Handle, absolute, attempt, interface


@dataclass(frozen=True)
class Summary:
    root: str
    prefix: str
    file_mode: bool
    symlinks: bool
    ignore_case: bool
    quote_path: bool
    auto_crlf: bool
    exclude_patterns: bytes
    attribute_patterns: bytes
    shallow: list[str]
    operation: str | None
    packed_objects: int


@dataclass(frozen=True)
class Reference:
    name: str
    target: str
    upstream: str | None
    is_checked_out: bool


@dataclass(frozen=True)
class Checkout:
    name: str
    id: str


@dataclass(frozen=True)
class HistoryObject:
    """A commit or an annotated tag, in Git's own format."""

    kind: Literal["commit", "tag"]
    data: bytes


@dataclass(frozen=True)
class TreeEntry:
    name: str
    mode: int
    id: str
    is_hidden: bool


@dataclass(frozen=True)
class IndexEntry:
    path: str
    mode: int
    id: str
    stage: int
    size: int
    modified: int | None
    intent_to_add: bool
    assume_unchanged: bool
    hidden: Literal["unchanged", "modified", "missing", "unknown"] | None


class Reader(Handle):
    """Use it in a `with`, since an open one counts against a limit."""

    def summary(self) -> Summary:
        return Summary(**vars(attempt(self._open().summary)))

    def references(self) -> list[Reference]:
        """In order of name."""
        return [Reference(**vars(raw)) for raw in attempt(self._open().references)]

    def last_checkout(self) -> Checkout | None:
        raw = attempt(self._open().last_checkout)
        return None if raw is None else Checkout(**vars(raw))

    def find_ids(self, prefix: str) -> list[str]:
        """Up to 64 ids that start with `prefix`, which has at least 4 digits."""
        return list(attempt(self._open().find_ids, prefix))

    def read_object(self, object_id: str) -> HistoryObject:
        raw = attempt(self._open().read_object, object_id)
        is_tag = isinstance(raw, interface("repository").HistoryObject_Tag)
        return HistoryObject("tag" if is_tag else "commit", raw.value)

    def list_tree(self, commit: str, path: str = "") -> list[TreeEntry]:
        return [TreeEntry(**vars(raw)) for raw in attempt(self._open().list_tree, commit, path)]

    def read_file(self, commit: str, path: str) -> bytes:
        return bytes(attempt(self._open().read_file, commit, path))

    def list_index(self) -> list[IndexEntry]:
        """In order of path and stage."""
        return [
            IndexEntry(**{**vars(raw), "hidden": None if raw.hidden is None else raw.hidden.name.lower()})
            for raw in attempt(self._open().list_index)
        ]

    def read_indexed(self, path: str, stage: Literal[0, 1, 2, 3] = 0) -> bytes:
        return bytes(attempt(self._open().read_indexed, path, stage))

    def is_folder(self, path: str) -> bool:
        """Whether one of the working tree's hidden names is a folder."""
        return bool(attempt(self._open().is_folder, path))


def open(folder: str | PathLike[str] = ".") -> Reader:
    """Opens the repository that this folder is in."""
    return Reader(attempt(interface("repository").Reader.open, absolute(folder)))
