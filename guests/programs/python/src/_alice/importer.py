"""Imports from the archive.

Modules that the build imported are *parked*: they are kept out of `sys.modules` until an import finds them on
`sys.path`. So they cost nothing to import, and a script's own `random.py` still comes first.
"""

from __future__ import annotations

import marshal
import sys
from _frozen_importlib import ModuleSpec
from _frozen_importlib_external import SourceFileLoader, spec_from_file_location

from . import archive

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import CodeType, ModuleType

#: Marshalled code, by the path of its source.
bytecode: dict[str, bytes] = {}
parked: dict[str, ModuleType] = {}
#: What each parked module imported.
imports: dict[str, set[str]] = {}
#: The parked modules that have been put back.
revived: set[str] = set()
#: Functions that fit a module to the sandbox once it has run, by the module's name.
adapters: dict[str, Callable[[ModuleType], None]] = {}


def _revive(name: str) -> None:
    """Puts back what importing a parked module would have imported."""
    revived.add(name)
    pending = [name]
    while pending:
        for other in imports[pending.pop()]:
            if other in sys.modules or other not in parked:
                continue
            package = other.partition(".")[0]
            if package != name.partition(".")[0] and package not in sys.stdlib_module_names:
                # pip may have installed another version of this library.
                __import__(package)
                if other in sys.modules or sys.modules[package] is not parked[package]:
                    continue
            sys.modules[other] = parked[other]
            revived.add(other)
            pending.append(other)


class Loader(SourceFileLoader):
    def _is_parked(self) -> bool:
        return self.name in parked and self.name not in revived

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return parked[self.name] if self._is_parked() else None

    def exec_module(self, module: ModuleType) -> None:
        if self._is_parked() and module is parked[self.name]:
            _revive(self.name)
            return
        exec(self.get_code(self.name), vars(module))
        if self.name in adapters:
            adapters[self.name](module)

    def get_data(self, path: str) -> bytes:
        with open(path, "rb") as file:
            return file.read()

    def get_code(self, fullname: str) -> CodeType:
        code: CodeType
        if self.path in bytecode:
            code = marshal.loads(bytecode[self.path])
        else:
            code = compile(archive.files[self.path], self.path, "exec", dont_inherit=True)
        return code


class Finder:
    """Serves one folder of the archive. The class is an entry of `sys.path_hooks`."""

    def __init__(self, folder: str) -> None:
        if folder not in archive.folders:
            raise ImportError("not a folder of the archive", path=folder)
        self.path = folder

    def find_spec(self, fullname: str, target: ModuleType | None = None) -> ModuleSpec | None:
        stem = f"{self.path}/{fullname.rpartition('.')[2]}"
        for file in (f"{stem}/__init__.py", f"{stem}.py"):
            if file in archive.files:
                return spec_from_file_location(fullname, file, loader=Loader(fullname, file))
        if stem not in archive.folders:
            return None
        portion = ModuleSpec(fullname, None)
        portion.submodule_search_locations = [stem]
        return portion

    def iter_modules(self, prefix: str = "") -> Iterator[tuple[str, bool]]:
        """For `pkgutil`."""
        for name in archive.folders[self.path]:
            if f"{self.path}/{name}/__init__.py" in archive.files:
                yield prefix + name, True
            elif name.endswith(".py") and name != "__init__.py":
                yield prefix + name.removesuffix(".py"), False
