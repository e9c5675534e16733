"""Reads pyproject.toml."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import BuildError


@dataclass(frozen=True)
class Project:
    folder: Path
    #: The manifest's name, version and description.
    identity: dict[str, str]
    dependencies: list[str]
    #: Packages that work without their native code.
    optional_native: list[str]


def read_project(folder: Path) -> Project:
    try:
        document = tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise BuildError(f"pyproject.toml cannot be read: {error}") from None
    about, ours = _table(document, "project"), _table(_table(document, "tool"), "alice")
    identity = {key: about.get(key, "") for key in ("name", "version", "description")}
    for key, value in identity.items():
        if not isinstance(value, str) or not value:
            raise BuildError(f"pyproject.toml needs a {key} under [project], as text")
    for key in ours.keys() - {"optional-native"}:
        raise BuildError(f"pyproject.toml has {key} under [tool.alice], where only optional-native is known")
    if not any((folder / "src" / name).is_file() for name in ("addon.py", "addon/__init__.py")):
        raise BuildError("the project has no src/addon.py")
    return Project(folder, identity, _names(about, "dependencies"), _names(ours, "optional-native"))


def _table(parent: dict[str, Any], key: str) -> dict[str, Any]:
    table = parent.get(key, {})
    if not isinstance(table, dict):
        raise BuildError(f"{key} in pyproject.toml must be a table")
    return table


def _names(table: dict[str, Any], key: str) -> list[str]:
    names = table.get(key, [])
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise BuildError(f"{key} in pyproject.toml must be a list of strings")
    return names
