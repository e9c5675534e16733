"""One run of `python3`, `pip` or `pytest`."""

import builtins
import linecache
import logging
import os
import runpy
import sys
import time
from _frozen_importlib import BuiltinImporter
from _frozen_importlib_external import SourceFileLoader
from importlib.util import decode_source
from types import ModuleType

from wit_world.imports import environment, exit

from . import absent, clock, command_line, host, importer, shutdown
from .command_line import CommandLine, UsageError
from .patching import put


def installed_packages() -> str:
    """The folder that pip installs into."""
    mount = os.environ.get("WORKSPACE") or "/" + os.getcwd().split("/")[1]
    return f"{mount.rstrip('/')}/.python-packages"


def _enter() -> int:
    """Brings the snapshot up to date, and returns how many of its modules are in `sys.modules`."""
    for name in ("__main__", *importer.revived):
        del sys.modules[name]
    importer.revived.clear()
    # A new one, since the collector must be able to free it at the end.
    sys.modules["__main__"] = ModuleType("__main__")
    vars(sys.modules["__main__"]).update(__loader__=BuiltinImporter, __builtins__=builtins)
    host.is_reachable = True
    clock.start()
    vars(logging)["_startTime"] = time.time_ns()
    sys.orig_argv = environment.get_arguments()
    try:
        os.chdir(environment.initial_cwd() or "/")
    except PermissionError:
        # A program that is granted no mount can still compute.
        pass
    except OSError:
        # It would otherwise run in `/`, where a relative path reaches every mount.
        raise FileNotFoundError(f"the working folder {environment.initial_cwd()} is gone") from None
    return len(sys.modules) - 1


def _set_path(line: CommandLine) -> None:
    if "S" in line.switches:
        sys.path.pop()
    else:
        sys.path.insert(1, installed_packages())
    if extra := line.variable("PYTHONPATH"):
        sys.path[:0] = map(os.path.abspath, extra.split(":"))


def _execute(source: str | bytes, filename: str) -> None:
    code = compile(source, filename, "exec", dont_inherit=True, optimize=min(sys.flags.optimize, 2))
    if isinstance(source, str):
        linecache._register_code(code, source, filename)  # type: ignore[attr-defined]
    exec(code, vars(sys.modules["__main__"]))


def _run_module(name: str, sets_argv: bool = True) -> None:
    if why := absent.explain(name):
        sys.exit(f"{sys.executable}: No module named {name}: {why}.")
    runpy._run_module_as_main(name, sets_argv)  # type: ignore[attr-defined]


def _run_script(name: str, first_on_path: list[str]) -> None:
    path = os.path.join(os.getcwd(), name)
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError as error:
        if not os.path.isdir(path):
            raise UsageError(f"python3: can't open file {path!r}: {error.strerror}") from None
        source = None
    if source is None or b"PK\x03\x04" in source[:256] and __import__("zipfile").is_zipfile(path):
        sys.path.insert(0, path)
        _run_module("__main__", sets_argv=False)
        return
    sys.path[:0] = [os.path.dirname(os.path.realpath(path)) for _ in first_on_path]
    loader = SourceFileLoader("__main__", path)
    vars(sys.modules["__main__"]).update(__file__=path, __cached__=None, __loader__=loader)
    _execute(source, path)


def _run_program() -> None:
    line = command_line.parse(sys.orig_argv)
    if "h" in line.switches:
        print(command_line.USAGE, end="")
        return
    if "V" in line.switches:
        print("Python", sys.version if line.switches.count("V") > 1 else sys.version.split()[0])
        return
    command_line.apply(line)
    _set_path(line)
    sys.argv = line.arguments
    first_on_path = [] if "P" in line.switches else [""]
    if line.module is not None:
        sys.path[:0] = [os.getcwd() for _ in first_on_path]
        _run_module(line.module, sets_argv=sys.argv[0] == "-m")
    elif line.command is not None:
        sys.path[:0] = first_on_path
        is_indented = line.command.lstrip("\n").startswith((" ", "\t"))
        _execute(__import__("textwrap").dedent(line.command) if is_indented else line.command, "<string>")
    elif sys.argv[0] in ("", "-"):
        sys.path[:0] = first_on_path
        vars(sys.modules["__main__"]).update(__file__="<stdin>", __cached__=None)
        _execute(decode_source(sys.stdin.buffer.read()), "<stdin>")
    else:
        _run_script(sys.argv[0], first_on_path)


def _status() -> int:
    try:
        _run_program()
    except UsageError as error:
        print(error, file=sys.stderr)
        return 2
    except SystemExit as stop:
        if stop.code is None or isinstance(stop.code, int):
            return stop.code or 0
        print(stop.code, file=sys.stderr)
        return 1
    except BaseException as error:
        failure = error
    else:
        return 0
    sys.excepthook(type(failure), failure, failure.__traceback__)
    return 130 if isinstance(failure, KeyboardInterrupt) else 1


def _exit(status: int) -> None:
    exit.exit_with_code(status & 0xFF)


def run() -> None:
    status = 1
    try:
        snapshot_modules = _enter()
        status = _status()
        if not shutdown.finish(snapshot_modules):
            status = 120
    except BaseException as error:
        status = 1
        sys.__excepthook__(type(error), error, error.__traceback__)
    finally:
        # An exception that reached componentize-py would be a trap, which fails the shell's whole call.
        if status:
            _exit(status)


put(os, "_exit", _exit)
put(os, "abort", lambda: _exit(134))
# `py_compile` ignores `dont_write_bytecode`, and its output does not belong in the owner's folders.
sys.pycache_prefix = "/tmp/.pycache"
