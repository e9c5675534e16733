"""Writes a package index into the folder given: simple/NAME/index.html, as PEP 503 has it, and files/."""

import base64
import hashlib
import sys
import zipfile
from pathlib import Path

ROOT = Path(sys.argv[1])


def list_file(name: str, file: Path, attributes: str = "") -> None:
    page = ROOT / "simple" / name / "index.html"
    page.parent.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256(file.read_bytes()).hexdigest()
    with page.open("a") as links:
        links.write(f'<a href="../../files/{file.name}#sha256={digest}" {attributes}>{file.name}</a>\n')


def wheel(name: str, version: str, *needs: str, tag: str = "py3-none-any", also: str = "", attributes: str = "") -> Path:
    about = f"{name}-{version}.dist-info"
    requires = "".join(f"Requires-Dist: {need}\n" for need in needs)
    files = {
        f"{name}/__init__.py": f"VERSION = {version!r}\n",
        also or f"{name}/since_{version[0]}.py": "",
        f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}",
        f"{about}/entry_points.txt": f"[console_scripts]\n{name} = os:getpid\n",
        f"{about}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    record = f"{about}/RECORD,,\n"
    for path, text in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")
        record += f"{path},sha256={digest},{len(text)}\n"
    file = ROOT / "files" / f"{name}-{version}-{tag}.whl"
    with zipfile.ZipFile(file, "w") as archive:
        for path, text in {**files, f"{about}/RECORD": record}.items():
            archive.writestr(path, text)
    list_file(name, file, attributes)
    return file


(ROOT / "files").mkdir()
wheel("leaf", "1.0")
wheel("leaf", "2.0")
wheel("leaf", "3.0rc1")
wheel("leaf", "4.0", attributes="data-yanked")
wheel("leaf", "5.0", attributes='data-requires-python="&gt;=4"')
wheel("sugar", "1.0")
wheel("tea", "1.0", "leaf<2", "PyYAML", "absent; sys_platform == 'win32'", "sugar; extra == 'sweet'")
wheel("tea", "2.0", "leaf>=2")
wheel("packaging", "99.0")

wheel("fast", "0.1")
wheel("fast", "1.0", tag="cp314-cp314-manylinux_2_28_x86_64")
wheel("wrapper", "1.0", "leaf", "fast")
wheel("mislabelled", "1.0", also="mislabelled/core.so")
wheel("escaping", "1.0", also="../outside.py")
wheel("keyed", "1.0", "leaf", also="keyed/server.key")
with wheel("altered", "1.0").open("ab") as changed:
    changed.write(b"\0")
(source := ROOT / "files/old-1.0.tar.gz").write_bytes(b"")
list_file("old", source)
