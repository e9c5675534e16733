"""The module that componentize-py imports. It loads the addon, and leaves Python fit for the snapshot.

The build mounts a folder with `request.json` first on the path, and reads `report.json` there if this stops.
"""

import ast
import gc
import importlib
import json
import os
import pkgutil
import sys
from contextlib import suppress
from typing import Any, NoReturn

from .. import _host
from .._addon import Addon
from .._failure import DeclarationError
from .archive import STANDARD_LIBRARY, Archive
from .crash import describe
from .exports import exports_of

# componentize-py numbers the folders of the path.
_EXCHANGE = "/0"
_SOURCES = "/1"

#: An import during a call costs fuel, in every call. These are common, and no statement names them.
_HIDDEN_IMPORTS = (
    "_strptime",
    *(f"encodings.{name}" for name in ("ascii", "cp1252", "idna", "latin_1", "utf_8_sig", "utf_16")),
)


def _stop(**report: object) -> NoReturn:
    with open(f"{_EXCHANGE}/report.json", "w", encoding="utf-8") as file:
        json.dump(report, file)
    os._exit(1)


def _no_sockets(*_: object) -> NoReturn:
    raise OSError("An addon has no sockets. Send requests with alice_sdk.http.")


def _load() -> Addon:
    addon = getattr(importlib.import_module("addon"), "addon", None)
    if not isinstance(addon, Addon):
        raise DeclarationError("src/addon.py must have a line such as `addon = Addon()`")
    return addon


def _imports_in_functions(source: bytes) -> list[str]:
    functions = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef))
    names = []
    for node in (node for function in functions for node in ast.walk(function)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return names


def _import_ahead(archive: Archive) -> None:
    """Imports the libraries that the project's functions would. One that fails will fail in the call."""
    names, own = list(_HIDDEN_IMPORTS), {name.removesuffix(".py") for name in os.listdir(_SOURCES)}
    for module in list(sys.modules.values()):
        path = str(getattr(module, "__dict__", {}).get("__file__"))
        if path.startswith(f"{_SOURCES}/"):
            names += _imports_in_functions(archive.at(path).read_bytes())
    for name in names:
        if name.partition(".")[0] not in own:
            with suppress(Exception):
                importlib.import_module(name)
    # Formatting a traceback imports more.
    try:
        json.loads("")
    except ValueError as error:
        describe(error)


def _bindings() -> dict[str, Any]:
    package = importlib.import_module("wit_world.imports")
    names = [module.name for module in pkgutil.iter_modules(package.__path__)]
    modules = {name: importlib.import_module(f"{package.__name__}.{name}") for name in names}
    return {**modules, "results": importlib.import_module("componentize_py_types")}


def _prepare() -> dict[str, type]:
    with open(f"{_EXCHANGE}/request.json", encoding="utf-8") as file:
        request = json.load(file)
    roots = {f"/{index}": name for index, name in enumerate(request["folders"], start=1)}
    sys.dont_write_bytecode = True
    os.environ.clear()
    # Every client library starts by looking up a name, and the host's refusal would not say why.
    importlib.import_module("_socket").getaddrinfo = _no_sockets  # type: ignore[attr-defined]
    bindings = _bindings()
    try:
        # The project comes before the standard library, as it does in its tests.
        archive = Archive({_SOURCES: roots[_SOURCES], STANDARD_LIBRARY: STANDARD_LIBRARY, **roots})
        archive.install()
        addon = _load()
        if addon._exports() != request["exports"]:
            _stop(exports=addon._exports())
        classes = exports_of(addon, request["identity"])
        _import_ahead(archive)
    except BaseException as error:  # noqa: BLE001
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        _stop(error=describe(error), missing=missing)
    # componentize-py goes on to import these, to seed `random` anew in each instance and for its own use.
    for name in ("random", "componentize_py_async_support", "wit_world.exports"):
        importlib.import_module(name)
    for module in pkgutil.iter_modules(sys.modules["wit_world.exports"].__path__):
        importlib.import_module(f"wit_world.exports.{module.name}")
    archive.seal()
    _host.bindings.update(bindings)
    # A collection during a call then leaves the snapshot's pages alone, so they stay shared.
    gc.collect()
    gc.freeze()
    return classes


globals().update(_prepare())
