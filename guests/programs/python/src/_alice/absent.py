"""Says why a module cannot be had here, and what to use."""

import sys
from typing import Any

_TABLES = "Use csv, statistics, sqlite3 or openpyxl"
_PDF = "Use pypdf to read a PDF and reportlab to write one"
_CHARTS = "Draw charts with openpyxl.chart or reportlab.graphics, or write SVG"
_IMAGES = (
    "Use png (PyPNG) for the pixels of a PNG. docx, pptx, openpyxl and reportlab place images without it"
)
_HTTP = "urllib.request and requests reach https:// addresses without it"
_NONE = "There is no replacement"

#: By the name that is imported.
_NATIVE = {
    **dict.fromkeys(("pandas", "polars", "pyarrow", "duckdb"), _TABLES),
    **dict.fromkeys(("numpy", "scipy", "sklearn"), "Use math, statistics, fractions or array"),
    **dict.fromkeys(("matplotlib", "seaborn"), _CHARTS),
    **dict.fromkeys(("PIL", "cv2"), _IMAGES),
    **dict.fromkeys(("fitz", "pymupdf", "pdfplumber", "pdf2image", "pypdfium2"), _PDF),
    **dict.fromkeys(("_ssl", "aiohttp"), _HTTP),
    **dict.fromkeys(("_bz2", "_lzma", "_zstd"), "Use gzip or zipfile, or run bzip2 or xz with subprocess"),
    **dict.fromkeys(("_ctypes", "tkinter", "turtle", "curses", "termios", "fcntl", "resource"), _NONE),
    **dict.fromkeys(("pwd", "grp", "readline", "torch", "psutil"), _NONE),
    "_multiprocessing": "Use multiprocessing.Pool or concurrent.futures, which run their tasks in turn",
    "cryptography": "Use hashlib, hmac or secrets",
    "lxml": "Use xml.etree.ElementTree, xml.dom.minidom or html.parser. docx and pptx work without it",
    "mmap": "Use open, with seek and read",
}
_IMPORTED_AS = {"pillow": "PIL", "scikit-learn": "sklearn", "opencv-python": "cv2"}


def advice(package: str) -> str | None:
    """What to use in place of a package that pip refuses."""
    return _NATIVE.get(_IMPORTED_AS.get(package, package))


def explain(name: str) -> str | None:
    if name in ("venv", "ensurepip"):
        return "there are no virtual environments here. pip installs into the workspace without one"
    if name in _NATIVE:
        return f"it needs native code, which cannot be had in this sandbox. {_NATIVE[name]}"
    return None


class _LastFinder:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> None:
        # `importlib.util.find_spec` must go on answering None.
        if (why := explain(name)) and sys._getframe(2).f_code.co_name == "_find_and_load_unlocked":
            raise ModuleNotFoundError(f"No module named {name!r}: {why}.", name=name)


sys.meta_path.append(_LastFinder)
