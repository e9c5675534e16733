"""Reads the options of `python3`."""

import os
import sys
from _frozen_importlib_external import SourceLoader
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

from . import streams

USAGE = """usage: python3 [option] ... [-c cmd | -m mod | file | -] [arg] ...
-c cmd : run the program in the string
-m mod : run a library module as a script
-u     : do not buffer stdout and stderr
-E     : ignore PYTHON* environment variables
-I     : isolate from the environment and the script's folder (implies -E, -P and -s)
-O     : remove assert statements; -OO also removes docstrings
-P     : do not put the script's folder on sys.path
-S     : do not put installed packages on sys.path
-W arg : warning control, as action:message:category:module:lineno
-X opt : utf8, or int_max_str_digits=N
-V     : print the version
-B, -q and -s are accepted, and are how it always runs. There is no interactive mode.
"""

_LONG = {"--version": "-V", "--help": "-h"}
_FLAG_NAMES = {
    "B": "dont_write_bytecode",
    "E": "ignore_environment",
    "I": "isolated",
    "O": "optimize",
    "S": "no_site",
    "q": "quiet",
    "s": "no_user_site",
}
_FLAGS = {name: value for name in dir(sys.flags) if isinstance(value := getattr(sys.flags, name), int)}


class UsageError(Exception):
    pass


@dataclass
class CommandLine:
    #: The letters of the options that take no value, once for each time that they were given.
    switches: str = ""
    warnings: list[str] = field(default_factory=list)
    extras: list[str] = field(default_factory=list)
    command: str | None = None
    module: str | None = None
    #: What becomes `sys.argv`.
    arguments: list[str] = field(default_factory=list)

    def variable(self, name: str) -> str:
        return "" if "E" in self.switches else os.environ.get(name, "")


def parse(argv: list[str]) -> CommandLine:
    program, words = argv[0].rpartition("/")[2], argv[1:]
    if not program.startswith("python"):
        return CommandLine("P", module=program.removesuffix("3"), arguments=[program, *words])
    line = CommandLine()
    while words and words[0].startswith("-") and words[0] != "-":
        word = words.pop(0)
        if word == "--":
            break
        letters = _LONG.get(word, word)[1:]
        while letters:
            letter, letters = letters[0], letters[1:]
            if letter in "BEIOPSVhqsu":
                line.switches += "IEPs" if letter == "I" else letter
                continue
            if letter not in "cmWX":
                raise UsageError(f"Unknown or unsupported option: {word}")
            if not letters and not words:
                raise UsageError(f"Argument expected for the -{letter} option")
            value, letters = letters or words.pop(0), ""
            if letter in "cm":
                line.command, line.module = (value, None) if letter == "c" else (None, value)
                line.arguments = [f"-{letter}", *words]
                return line
            (line.warnings if letter == "W" else line.extras).append(value)
    line.arguments = words or [""]
    return line


def apply(line: CommandLine) -> None:
    """Does what the options and the variables ask of the interpreter, which has already started."""
    for name, letter in (("PYTHONUNBUFFERED", "u"), ("PYTHONSAFEPATH", "P"), ("PYTHONOPTIMIZE", "O")):
        if line.variable(name) not in ("", "0") and letter not in line.switches:
            line.switches += letter
    if "u" in line.switches:
        streams.unbuffer()
    if coding := line.variable("PYTHONIOENCODING"):
        encoding, _, errors = coding.partition(":")
        for stream in (sys.stdin, sys.stdout):
            stream.reconfigure(encoding=encoding or None, errors=errors or "strict")  # type: ignore[union-attr]
    if filters := [*filter(None, line.variable("PYTHONWARNINGS").split(",")), *line.warnings]:
        sys.warnoptions[:] = filters
        __import__("warnings")._processoptions(filters)
    for extra in line.extras:
        name, _, value = extra.partition("=")
        if name == "int_max_str_digits" and value.isdigit():
            sys.set_int_max_str_digits(int(value))
        elif name != "utf8":
            raise UsageError(f"Unsupported option: -X {extra}")
    if line.switches:
        _set_flags(line.switches)


def _set_flags(switches: str) -> None:
    flags = {flag: switches.count(letter) for letter, flag in _FLAG_NAMES.items()}
    vars(sys)["flags"] = SimpleNamespace(**{**_FLAGS, **flags, "safe_path": "P" in switches})
    if "O" in switches:
        defaults: Any = SourceLoader.source_to_code.__kwdefaults__
        defaults["_optimize"] = min(switches.count("O"), 2)
