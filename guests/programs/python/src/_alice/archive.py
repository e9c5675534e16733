"""Keeps the standard library and the bundled libraries in memory, as read-only files under `LIBRARY`.

This and `importer` import only what is built into the interpreter, so that all else comes from the archive.
"""

import os

LIBRARY = "/usr/lib/python3.14"
BUNDLED = f"{LIBRARY}/site-packages"

#: These need a display, a compiler or a terminal.
_LEFT_OUT = {
    "__pycache__",
    "config-3.14-wasm32-wasi",
    "curses",
    "ensurepip",
    "idlelib",
    "tkinter",
    "turtle.py",
    "turtledemo",
    "venv",
}

#: These libraries get our stand-ins for lxml and Pillow. No other code does, as they cover only their needs.
_USE_STAND_INS = tuple(
    f"{BUNDLED}/{path}" for path in ("docx/", "pptx/", "openpyxl/drawing/", "reportlab/lib/utils.py")
)

#: Content, by path. Compressing the whole component saves more than compressing each file would.
files: dict[str, bytes] = {}
#: The names in each folder, by path.
folders: dict[str, list[str]] = {}


def add(source: str, target: str) -> None:
    """Copies in a folder of the build."""
    names = folders.setdefault(target, [])
    for name in sorted(os.listdir(source)):
        if name in _LEFT_OUT or name.startswith("."):
            continue
        names.append(name)
        path = f"{target}/{name}"
        if os.path.isdir(f"{source}/{name}"):
            add(f"{source}/{name}", path)
            continue
        with open(f"{source}/{name}", "rb") as file:
            content = file.read()
        if path.startswith(_USE_STAND_INS) and path.endswith(".py"):
            content = content.replace(b"from lxml", b"from _alice.lxml")
            content = content.replace(b"from PIL import", b"from _alice.pillow import")
        files[path] = content


def locate(path: object) -> str | None:
    """Returns the normal form of a path that lies under `LIBRARY`, whether or not there is such a file."""
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    return os.path.normpath(text) if isinstance(text, str) and text.startswith(LIBRARY) else None
