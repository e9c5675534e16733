"""Runs componentize-py, which imports the addon in a Python for WebAssembly and takes a snapshot of it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from . import BuildError
from .project import Project
from .world import guess_exports, wit_of

#: The SDK uses its bindings by name, and those change between its minor versions.
_VERSION = "0.25.1"
_INSTALL = f"In the project, run: python3 -m venv .venv && .venv/bin/pip install componentize-py=={_VERSION}"


def find_componentize_py() -> str:
    folders = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    program = shutil.which("componentize-py", path=folders)
    if not program:
        raise BuildError(f"componentize-py was not found. {_INSTALL}")
    said = subprocess.run([program, "--version"], capture_output=True, text=True, check=False).stdout.strip()
    if not said.startswith(f"componentize-py {_VERSION.rpartition('.')[0]}."):
        raise BuildError(f"{program} is {said or 'broken'}, and the SDK needs {_VERSION}. {_INSTALL}")
    return program


def componentize(program: str, project: Project, packages: Path, scratch: Path, out: Path) -> None:
    folders = {"src": project.folder / "src", "vendor": project.folder / "vendor", "packages": packages}
    exchange = scratch / "exchange"

    def attempt(exports: list[str]) -> dict[str, Any] | None:
        """Returns the guest's report if it stopped the build."""
        shutil.rmtree(exchange, ignore_errors=True)
        # Unless it is given an environment, componentize-py bundles from this machine's own packages.
        (exchange / "venv/lib/site-packages").mkdir(parents=True)
        request = {"identity": project.identity, "exports": exports, "folders": list(folders)}
        (exchange / "request.json").write_text(json.dumps(request), encoding="utf-8")
        (scratch / "world.wit").write_text(wit_of(exports), encoding="utf-8")
        command = [
            program,
            "--quiet",
            "-d",
            "wit",
            "-d",
            str(scratch / "world.wit"),
            "-w",
            "local:addon/addon",
        ]
        command += ["componentize", "alice_sdk._guest.main", "--output", str(out)]
        command += [f"--python-path={folder}" for folder in (exchange, *folders.values())]
        environment = {**os.environ, "VIRTUAL_ENV": str(exchange / "venv"), "RUST_BACKTRACE": "0"}
        ran = subprocess.run(
            command,
            cwd=project.folder,
            env=environment,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        if ran.returncode == 0:
            return None
        if (exchange / "report.json").is_file():
            return dict(json.loads((exchange / "report.json").read_text(encoding="utf-8")))
        print(ran.stderr.rpartition("AssertionError: ")[2].rstrip(), file=sys.stderr)
        raise BuildError("componentize-py failed; its own messages are above")

    report = attempt(guess_exports(folders["src"]))
    if report and "exports" in report:
        report = attempt(report["exports"])
    if report:
        print(report.get("error", "Its exports differ from one run to the next.").rstrip(), file=sys.stderr)
        raise BuildError(_advice(report.get("missing")))


def _advice(missing: str | None) -> str:
    if not missing:
        return "the addon failed as it was imported; the cause is above"
    if missing.partition(".")[0] in sys.stdlib_module_names:
        http = ". Send requests with alice_sdk.http" if missing == "_ssl" else ""
        return f"Python has no {missing} on WebAssembly, so what imports it cannot be used{http}"
    return f"there is no module {missing}. If a package has it, add that to dependencies in pyproject.toml"
