"""Keeps the modules and their data files in memory.

A component is a snapshot of Python taken in the build, and the folders that it imported from are gone when
it runs. Without this, any import that first happens during a call would fail, a codec's included.
"""

import io
import linecache
import os
import sys
import zipfile
from collections.abc import Iterator, Sequence
from importlib import abc, machinery, metadata, util
from importlib.resources.abc import Traversable, TraversableResources
from types import CodeType, ModuleType
from typing import Any

STANDARD_LIBRARY = "/python"

#: These need a terminal, a display or processes.
_USELESS = {
    "_pyrepl",
    "curses",
    "ensurepip",
    "idlelib",
    "pydoc_data",
    "tkinter",
    "turtle.py",
    "turtledemo",
    "venv",
}


class Archive(abc.MetaPathFinder):
    """`roots` has the folders to import from, each with its name in a traceback."""

    def __init__(self, roots: dict[str, str]) -> None:
        self._roots = roots
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as writer:
            for path in (path for root in roots for path in _files_under(root)):
                with open(path, "rb") as file:
                    writer.writestr(zipfile.ZipInfo(path[1:]), file.read(), zipfile.ZIP_DEFLATED)
        self._top = zipfile.Path(packed)
        self._names = {f"/{name}" for name in self._top.root.namelist()}

    def install(self) -> None:
        sys.meta_path.insert(sys.meta_path.index(machinery.PathFinder), self)
        linecache.updatecache = self._cache_lines
        # These were imported before there was an archive.
        for name, module in list(sys.modules.items()):
            if isinstance(getattr(module, "__loader__", None), machinery.SourceFileLoader):
                path = module.__file__
                if path in self._names and module.__spec__:
                    module.__loader__ = module.__spec__.loader = _Loader(self, name, path)

    def seal(self) -> None:
        """From now on nothing is imported from files, which would be the workspace's."""
        sys.meta_path.remove(machinery.PathFinder)
        sys.path.clear()
        sys.path_importer_cache.clear()

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> machinery.ModuleSpec | None:
        stems = [f"{folder}/{fullname.rpartition('.')[2]}" for folder in path or self._roots]
        for file in (stem + ending for stem in stems for ending in ("/__init__.py", ".py")):
            if file in self._names:
                return util.spec_from_file_location(fullname, file, loader=_Loader(self, fullname, file))
        if portions := [stem for stem in stems if f"{stem}/" in self._names]:
            spec = machinery.ModuleSpec(fullname, _Namespace(self, portions[0]), is_package=True)
            spec.submodule_search_locations = portions
            return spec
        return None

    def find_distributions(
        self, context: metadata.DistributionFinder.Context
    ) -> Iterator[metadata.Distribution]:
        """For `importlib.metadata`."""
        for name in self._names:
            if name.endswith(".dist-info/") and name.count("/") == 3:
                found = metadata.PathDistribution(self.at(name))
                if context.name is None or _normal(context.name) == _normal(name.split("/")[2].split("-")[0]):
                    yield found

    def at(self, path: str) -> zipfile.Path:
        return self._top / os.path.normpath(path)[1:]

    def shown(self, path: str) -> str:
        root, _, rest = path[1:].partition("/")
        return f"{self._roots[f'/{root}']}/{rest}"

    def _cache_lines(self, filename: str, module_globals: object = None) -> list[str]:
        """Stands in for the function that reads a source for a traceback."""
        paths = [
            root + filename[len(name) :]
            for root, name in self._roots.items()
            if filename.startswith(f"{name}/")
        ]
        for path in (*paths, filename):
            if path in self._names:
                lines = util.decode_source(self.at(path).read_bytes()).splitlines(keepends=True)
                linecache.cache[filename] = (0, None, lines, filename)
                return lines
        return []


def _normal(name: str) -> str:
    return name.lower().replace("-", "_").replace(".", "_")


def _files_under(root: str) -> Iterator[str]:
    for folder, folders, files in os.walk(root):
        unwanted = {"__pycache__", *(_USELESS if folder == STANDARD_LIBRARY else ())}
        # A hidden file, such as .env, must not travel in a component unnoticed.
        folders[:] = sorted(name for name in folders if name not in unwanted and not name.startswith("."))
        yield from (
            f"{folder}/{name}" for name in sorted(files) if name not in unwanted and not name.startswith(".")
        )


class _Resources(TraversableResources):
    """For `importlib.resources`."""

    def __init__(self, archive: Archive, folder: str) -> None:
        self._archive, self._folder = archive, folder

    def files(self) -> Traversable:
        return self._archive.at(self._folder)

    def get_resource_reader(self, _name: str) -> TraversableResources:
        return self


class _Namespace(_Resources, abc.Loader):
    """For a package without an `__init__.py`."""

    def exec_module(self, module: ModuleType) -> None:
        pass


class _Loader(_Resources, abc.SourceLoader):
    def __init__(self, archive: Archive, name: str, path: str) -> None:
        super().__init__(archive, os.path.dirname(path))
        self.name, self.path = name, path

    def get_filename(self, fullname: str) -> str:
        return self.path

    def get_data(self, path: str) -> bytes:
        return self._archive.at(path).read_bytes()

    def source_to_code(self, data: Any, path: Any = None, *_: Any, **__: Any) -> CodeType:  # type: ignore[override]
        code: CodeType = compile(data, self._archive.shown(self.path), "exec", dont_inherit=True)
        return code
