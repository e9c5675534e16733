"""A wheel that has been fetched and checked."""

import hashlib
import io
import re
from collections.abc import Iterator
from email.parser import HeaderParser
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import BadZipFile, ZipFile

from installer import install
from installer.destinations import SchemeDictionaryDestination
from installer.exceptions import InstallerError
from installer.records import RecordEntry
from installer.scripts import Script
from installer.sources import WheelFile

from _alice.absent import advice

from . import PipError
from .index import PYTHON, Link, allows_this_python

_NATIVE = re.compile(r"\.(so(\.\d+)*|pyd|dylib)$")

#: Mounts refuse `*.pem` as a credential. The host does the TLS, so nothing reads this one.
_LEFT_OUT = "certifi/cacert.pem"


def native_refusal(name: str, version: object) -> PipError:
    instead = f". {words}" if (words := advice(name)) else ""
    return PipError(
        f"{name} {version}".strip() + f" needs native code, which cannot run in this sandbox{instead}"
    )


class _Files(SchemeDictionaryDestination):
    """Collects a wheel's files in memory, so that nothing is written until all wheels are checked."""

    content: dict[str, tuple[bytes, bool]]

    def write_to_fs(self, scheme: Any, path: str, stream: BinaryIO, is_executable: bool) -> RecordEntry:
        if Path(path).is_absolute() or ".." in Path(path).parts:
            raise ValueError(f"{path} lies outside the package")
        data = stream.read()
        self.content[str(Path(self.scheme_dict[scheme], path))] = (data, is_executable)
        return RecordEntry(path, None, len(data))

    def write_script(self, name: str, module: str, attr: str, section: Any) -> RecordEntry:
        path, data = Script(name, module, attr, section).generate(self.interpreter, self.script_kind)
        return self.write_to_fs("scripts", path, io.BytesIO(data), is_executable=True)


class Wheel:
    def __init__(self, link: Link, allowed_hashes: list[str]) -> None:
        """`allowed_hashes` are those of a requirements file, as `ALGORITHM:DIGEST`."""
        self.name, self.version = link.release()
        if not link.is_pure_wheel():
            raise native_refusal(self.name, self.version)
        content = link.fetch()
        digests = (
            f"{kind}:{hashlib.new(kind, content).hexdigest()}" for kind in ("sha256", "sha384", "sha512")
        )
        if allowed_hashes and not any(digest in allowed_hashes for digest in digests):
            raise PipError(f"{link.filename} does not have a hash that the requirements file allows")
        try:
            archive = ZipFile(io.BytesIO(content))
            archive.filename = link.filename
            source = WheelFile(archive)
            source.validate_record()
            metadata = HeaderParser().parsestr(source.read_dist_info("METADATA"))
            schemes = {"purelib": ".", "platlib": ".", "data": ".", "scripts": "bin", "headers": "include"}
            self._files = _Files(schemes, "/usr/bin/env python3", "posix")
            self._files.content = {}
            install(source, self._files, {"INSTALLER": b"pip\n"})
        except (BadZipFile, InstallerError, KeyError, ValueError) as error:
            raise PipError(f"{link.filename} is not a valid wheel: {error}") from None
        if any(map(_NATIVE.search, self._files.content)):
            raise native_refusal(self.name, self.version)
        if not allows_this_python(needed := metadata["Requires-Python"]):
            raise PipError(f"{self.name} {self.version} needs Python {needed}, and this is {PYTHON}")
        self.requires: list[str] = metadata.get_all("Requires-Dist", [])

    def files(self) -> Iterator[tuple[str, bytes, bool]]:
        """Each one's relative path and content, and whether it is executable."""
        return ((path, *file) for path, file in self._files.content.items() if path != _LEFT_OUT)
