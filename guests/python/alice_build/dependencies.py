"""Installs the project's dependencies for the component's Python, which runs no native code."""

import json
import re
import shutil
import subprocess
import sys
from importlib import metadata, util
from pathlib import Path

from . import BuildError
from .project import Project

_GUEST_PYTHON = "3.14"
_NATIVE = re.compile(r"\.(so(\.\d+)*|pyd|dylib|dll)$")


def install(project: Project, scratch: Path) -> Path:
    """Returns their folder, which is kept for as long as their list stays the same."""
    packages, stamp = scratch / "packages", scratch / "packages.json"
    wanted = json.dumps([project.dependencies, project.optional_native])
    if packages.is_dir() and stamp.is_file() and stamp.read_text(encoding="utf-8") == wanted:
        return packages
    stamp.unlink(missing_ok=True)
    _empty(packages)
    if project.dependencies:
        print(f"Installing {', '.join(project.dependencies)}.", file=sys.stderr)
        pure = ["--only-binary=:all:", "--platform=any", f"--python-version={_GUEST_PYTHON}"]
        if _pip(project, packages, pure).returncode != 0:
            # One is native, comes only as source, or does not exist. An ordinary install tells which.
            _empty(packages)
            if (ordinary := _pip(project, packages, [])).returncode != 0:
                print(ordinary.stderr.rstrip(), file=sys.stderr)
                raise BuildError(
                    "pip could not install the dependencies in pyproject.toml; its messages are above"
                )
        _remove_native_code(packages, project.optional_native)
        shutil.rmtree(packages / "bin", ignore_errors=True)
        # pip may have gone back to an old release, to find one in pure Python.
        found = (f"{one.name} {one.version}" for one in metadata.distributions(path=[str(packages)]))
        print(f"Installed {', '.join(sorted(found))}.", file=sys.stderr)
    stamp.write_text(wanted, encoding="utf-8")
    return packages


def _empty(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()


def _pip(project: Project, packages: Path, options: list[str]) -> subprocess.CompletedProcess[str]:
    if util.find_spec("pip"):
        pip = [sys.executable, "-m", "pip"]
    elif program := shutil.which("pip3") or shutil.which("pip"):
        pip = [program]
    else:
        raise BuildError(f"the dependencies need pip. Install it with: {sys.executable} -m ensurepip")
    quiet = ["--quiet", "--disable-pip-version-check", "--no-input", "--no-compile"]
    command = [*pip, "install", *quiet, "--target", str(packages), *options, "--", *project.dependencies]
    return subprocess.run(
        command, cwd=project.folder, capture_output=True, text=True, errors="replace", check=False
    )


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _remove_native_code(packages: Path, optional: list[str]) -> None:
    refused = {}
    for package in metadata.distributions(path=[str(packages)]):
        native = [file for file in package.files or () if _NATIVE.search(file.name)]
        if _normal(package.name) in map(_normal, optional):
            for file in native:
                (packages / file).unlink(missing_ok=True)
        elif native:
            refused[package.name] = f"{package.name} {package.version} ({native[0]})"
    if refused:
        raise BuildError(
            f"an addon cannot run native code, which is in {' and '.join(sorted(refused.values()))}. "
            "Depend on something in pure Python instead. If that code is only there for speed, put "
            f"optional-native = {json.dumps(sorted({*optional, *refused}))} "
            "under [tool.alice] in pyproject.toml"
        )
