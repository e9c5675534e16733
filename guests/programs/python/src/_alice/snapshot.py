"""The module that componentize-py imports in the build. Every run starts from what it leaves in memory."""

import builtins
import gc
import marshal
import os
import sys

from . import archive, importer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

# componentize-py numbers the folders of the path.
_SOURCES, _LIBRARIES, _OUTPUT = "/0", "/1", "/2"
_STANDARD_LIBRARY = "/python"

#: In order. They change modules that later ones copy names from.
_OUR_MODULES = "streams files clock copies serial http_clients pytest_plugins tracebacks absent popen main"

_PARKED = """
    argparse asyncio base64 calendar concurrent.futures configparser csv dataclasses decimal difflib
    email.parser fractions getpass glob gzip hashlib heapq html.parser importlib.metadata
    importlib.resources json logging pathlib pickle pkgutil platform pprint random runpy secrets shlex
    sqlite3 statistics string struct subprocess tarfile tempfile textwrap tomllib unicodedata unittest
    unittest.mock urllib.request uuid xml.etree.ElementTree xml.dom.minidom zipfile zoneinfo _strptime
    encodings.ascii encodings.cp1252 encodings.cp437 encodings.idna encodings.latin_1 encodings.utf_8_sig
    encodings.utf_16 pdb pytest pygments.lexers.python pygments.lexers.diff alice docx openpyxl pypdf yaml
    componentize_py_async_support wit_world.exports.run
"""

#: Large and seldom imported, so they are kept only as source.
_NOT_COMPILED = (
    "/pygments/lexers/",
    "/pygments/styles/",
    "/pydoc_data/",
    "/_pyrepl/",
    "/graphics/samples/",
    "/graphics/barcode/",
    "/graphics/testshapes",
    "/ctypes/",
)

_MAX_GAPS = 100_000
#: More than the largest gap, so that it is allocated at the end of the heap.
_SPARE_BYTES = 4 << 20


def _enter_archive() -> None:
    archive.add(_STANDARD_LIBRARY, archive.LIBRARY)
    archive.add(_LIBRARIES, archive.BUNDLED)
    archive.add(_SOURCES, archive.BUNDLED)
    with open(f"{_OUTPUT}/CPython", "wb") as licence:
        licence.write(archive.files[f"{archive.LIBRARY}/LICENSE.txt"])
    sys.dont_write_bytecode = True
    sys.path_hooks.insert(0, importer.Finder)
    sys.path[:] = [archive.LIBRARY, archive.BUNDLED, "/world", "/bundled"]
    sys.prefix = sys.exec_prefix = sys.base_prefix = sys.base_exec_prefix = "/usr"
    sys.modules["site"].PREFIXES[:] = [sys.prefix]
    sys.executable = "/usr/bin/python3"
    vars(sys).update(_base_executable=sys.executable, _stdlib_dir=archive.LIBRARY)
    sys.modules["_alice"].__path__[:] = [f"{archive.BUNDLED}/_alice"]
    sys.modules["encodings"].__path__[:] = [f"{archive.LIBRARY}/encodings"]
    for module in sys.modules.values():
        if (getattr(module, "__file__", None) or "").startswith(f"{_STANDARD_LIBRARY}/"):
            module.__file__ = str(module.__file__).replace(_STANDARD_LIBRARY, archive.LIBRARY, 1)


def _import_ahead() -> None:
    """Notes which module imports which."""
    original = builtins.__import__

    def record(
        name: str, globals: "Any" = None, locals: "Any" = None, fromlist: "Sequence[str]" = (), level: int = 0
    ) -> "Any":
        module = original(name, globals, locals, fromlist, level)
        if globals and "__name__" in globals:
            base = module.__name__ if fromlist else name
            found = importer.imports.setdefault(globals["__name__"], set())
            found.update([base], (f"{base}.{item}" for item in fromlist or ()))
        return module

    vars(builtins)["__import__"] = record
    for name in _OUR_MODULES.split():
        __import__(f"_alice.{name}")
    for name in _PARKED.split():
        __import__(name)
    for name in sys.modules["_pytest.config"].default_plugins:
        __import__(f"_pytest.{name}", {"__name__": "pytest"})
    builtins.__import__ = original


def _compile_the_rest() -> None:
    imported = {getattr(module, "__file__", None) for module in sys.modules.values()}
    for path in archive.files:
        if path.endswith(".py") and path not in imported and not any(part in path for part in _NOT_COMPILED):
            importer.bytecode[path] = marshal.dumps(importer.Loader("", path).get_code(""))


def _park() -> None:
    for name, module in list(sys.modules.items()):
        is_from_archive = isinstance(getattr(module, "__loader__", None), importer.Loader)
        if name.partition(".")[0] == "_alice":
            # pytest leaves the frames of such a module out of its reports.
            vars(module)["__tracebackhide__"] = True
        elif is_from_archive and not name.startswith("encodings") and module.__name__ == name:
            importer.parked[name] = sys.modules.pop(name)
    recorded = importer.imports
    importer.imports = {
        name: {*recorded.get(name, ()), name.rpartition(".")[0]} & importer.parked.keys()
        for name in importer.parked
    }
    # componentize-py seeds it in each run, before `main.run`.
    __import__("random")


def _fill_free_memory() -> list[object]:
    """Plugs the gaps that the build left in the heap, and returns the plugs.

    Otherwise a run's first objects would be spread over hundreds of pages, each of which the host must copy.
    The zeros also compress better than what lay there.
    """
    plugs: list[object] = [None] * _MAX_GAPS
    count, end_of_heap = 0, id(bytes(_SPARE_BYTES))
    for size in (1 << 18, 1 << 14, 1 << 11, 512, 256, 128, 64, 32, 16, 8, 0):
        while count < _MAX_GAPS and id(plug := bytes(size) if size else object()) < end_of_heap:
            plugs[count] = plug
            count += 1
    return plugs


os.environ.clear()
_enter_archive()
_import_ahead()
_compile_the_rest()
sys.modules["_alice.clock"].forget_zone()
# componentize-py has put in a loop of its own, which is for asynchronous exports.
sys.modules["asyncio"]._set_running_loop(None)
sys.modules["asyncio.events"]._set_event_loop_policy(None)
_park()
sys.path[:] = [archive.LIBRARY, archive.BUNDLED]
sys.path_importer_cache.clear()
# A collection during a run then leaves the snapshot's pages alone, so they stay shared.
gc.collect()
_plugs = _fill_free_memory()
gc.freeze()


class Run:
    """The export `wasi:cli/run`."""

    def run(self) -> None:
        sys.modules["_alice.main"].run()
