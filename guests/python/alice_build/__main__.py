"""`python -m alice_build PROJECT SCRATCH OUT`. If it fails, it leaves its last words in SCRATCH/error."""

import sys
from pathlib import Path

from . import BuildError
from .component import componentize, find_componentize_py
from .dependencies import install
from .project import read_project


def main(folder: Path, scratch: Path, out: Path) -> int:
    try:
        project = read_project(folder)
        program = find_componentize_py()
        componentize(program, project, install(project, scratch), scratch, out)
    except (BuildError, OSError) as error:
        (scratch / "error").write_text(str(error), encoding="utf-8")
        return 1
    return 0


sys.exit(main(*map(Path, sys.argv[1:])))
