"""The folder that packages are installed in."""

from collections.abc import Iterable
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name

from . import PipError
from .wheel import Wheel


def distributions(*folders: str) -> dict[str, metadata.Distribution]:
    """By canonical name. The first folder wins, as in an import."""
    metadata.MetadataPathFinder.invalidate_caches()
    return {
        canonicalize_name(one.name): one for one in reversed(list(metadata.distributions(path=list(folders))))
    }


class Folder:
    def __init__(self, path: str) -> None:
        self.path = Path(path).resolve()
        #: What each changed path held, for `_undo`.
        self._before: dict[Path, bytes | None] = {}

    def _remove(self, distribution: metadata.Distribution) -> None:
        for file in distribution.files or ():
            path = (self.path / file).resolve()
            if path.is_relative_to(self.path) and path.is_file():
                self._before.setdefault(path, path.read_bytes())
                path.unlink()

    def _write(self, path: Path, content: bytes, is_executable: bool) -> None:
        self._before.setdefault(path, path.read_bytes() if path.is_file() else None)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        if is_executable:
            path.chmod(0o755)

    def _undo(self) -> None:
        for path, content in reversed(self._before.items()):
            with suppress(OSError):
                path.unlink() if content is None else path.write_bytes(content)

    def _prune(self) -> None:
        """An empty folder would still be imported, as a namespace package."""
        gone = (path for path in self._before if not path.exists())
        folders = {folder for path in gone for folder in path.parents if folder.is_relative_to(self.path)}
        for folder in sorted(folders, reverse=True):
            with suppress(OSError):
                folder.rmdir()

    def change(self, removed: Iterable[metadata.Distribution], added: Iterable[Wheel]) -> None:
        """Does all of it or none, since a command that fails keeps its writes."""
        try:
            for distribution in removed:
                self._remove(distribution)
            for wheel in added:
                for name, content, is_executable in wheel.files():
                    self._write(self.path / name, content, is_executable)
        except OSError as error:
            self._undo()
            raise PipError(f"could not write {error.filename}: {error.strerror}") from None
        finally:
            self._prune()
