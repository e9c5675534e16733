"""Makes what copies or packs a folder fail when it cannot take all of it, as for an unreadable file."""

import errno
import os
from collections.abc import Iterable
from typing import Any

from .files import hidden_names
from .patching import Function, adapts, replaces

_WHY = "it is hidden from the sandbox, so it cannot be copied"


def _refuse(folder: Any, names: Iterable[str]) -> None:
    for name in names:
        raise PermissionError(errno.EACCES, _WHY.capitalize(), os.path.join(os.fsdecode(folder), name))


@adapts("shutil")
def _shutil(shutil: Any) -> None:
    @replaces(shutil, "_copytree")
    def copy_tree(original: Function, *, src: Any, dst: Any, ignore: Function | None, **options: Any) -> Any:
        hidden, problems = hidden_names(src), []
        ignored = ignore(os.fspath(src), hidden) if ignore and hidden else ()
        try:
            original(src=src, dst=dst, ignore=ignore, **options)
        except shutil.Error as error:
            problems = error.args[0]
        for name in hidden:
            if name not in ignored:
                problems.append((os.path.join(src, name), os.path.join(dst, name), _WHY))
        if problems:
            raise shutil.Error(problems)
        return dst

    @replaces(shutil, "make_archive")
    def make_archive(
        original: Function,
        base_name: Any,
        format: str,
        root_dir: Any = None,
        base_dir: Any = None,
        *rest: Any,
        **options: Any,
    ) -> Any:
        for folder, _, _ in os.walk(os.path.join(root_dir or "", base_dir or ".")):
            _refuse(folder, hidden_names(folder))
        return original(base_name, format, root_dir, base_dir, *rest, **options)


@adapts("tarfile")
def _tarfile(tarfile: Any) -> None:
    @replaces(tarfile.TarFile, "add")
    def add(
        original: Function,
        self: Any,
        name: Any,
        arcname: Any = None,
        recursive: bool = True,
        *,
        filter: Any = None,
    ) -> None:
        count = len(self.members)
        original(self, name, arcname, recursive, filter=filter)
        if recursive and len(self.members) > count and (folder := self.members[count]).isdir():
            infos = {hidden: tarfile.TarInfo(f"{folder.name}/{hidden}") for hidden in hidden_names(name)}
            _refuse(name, (hidden for hidden, info in infos.items() if not filter or filter(info)))


@adapts("pathlib")
def _pathlib(pathlib: Any) -> None:
    @replaces(pathlib.Path, "_copy_from")
    def copy_from(original: Function, self: Any, source: Any, *rest: Any, **options: Any) -> None:
        original(self, source, *rest, **options)
        if isinstance(source, pathlib.Path) and self.is_dir(follow_symlinks=False):
            _refuse(source, hidden_names(source))
