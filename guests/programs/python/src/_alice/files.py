"""Gives `os` and `open` the file modes that WASI lacks, and shows them the archive's files."""

import builtins
import errno
import io
import os
import stat
import tokenize
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import FileFinder
from typing import Any, Self, cast

from wit_world.imports import metadata

from . import archive, host
from .patching import Function, put, replaces

#: The id of the user and of the group, as `id` gives them.
_OWNER = 1000
_DEFAULT_UMASK = 0o022

_umask = _DEFAULT_UMASK
#: The path that each descriptor was last opened by.
paths: dict[int, str] = {}

_plain_stat = os.stat
_plain_fstat = os.fstat


def _error(code: int, path: object) -> OSError:
    return OSError(code, os.strerror(code), os.fspath(path) if isinstance(path, os.PathLike) else path)


def _resolve(path: Any, dir_fd: int | None = None) -> str:
    if isinstance(path, int):
        _plain_fstat(path)
        return paths.get(path, "")
    if not os.fspath(path):
        raise _error(errno.ENOENT, path)
    return host.absolute(path) if dir_fd is None else os.path.join(paths[dir_fd], host.text(path))


def _with_mode(status: os.stat_result, path: str) -> os.stat_result:
    if stat.S_ISLNK(status.st_mode):
        mode = 0o777
    else:
        # An open file may have lost its name.
        mode = 0o600
        with suppress(OSError):
            mode = host.call(metadata.mode, path) if path else mode
    fields, named = cast(Any, status.__reduce__()[1])
    return os.stat_result((stat.S_IFMT(fields[0]) | mode, *fields[1:4], _OWNER, _OWNER, *fields[6:]), named)


def _archive_stat(path: str) -> os.stat_result:
    if path in archive.folders:
        mode, size = stat.S_IFDIR | 0o555, 0
    elif path in archive.files:
        mode, size = stat.S_IFREG | 0o444, len(archive.files[path])
    else:
        raise _error(errno.ENOENT, path)
    times = dict.fromkeys(("st_atime_ns", "st_mtime_ns", "st_ctime_ns"), 0)
    return os.stat_result((mode, abs(hash(path)), 0, 1, 0, 0, size, 0, 0, 0), times)


@replaces(os, "stat", "lstat", "fstat")
def _stat(original: Function, path: Any, **options: Any) -> os.stat_result:
    if inside := archive.locate(path):
        return _archive_stat(inside)
    return _with_mode(original(path, **options), _resolve(path, options.get("dir_fd")))


@replaces(os, "chmod")
def _chmod(
    _: Function, path: Any, mode: int, *, dir_fd: int | None = None, follow_symlinks: bool = True
) -> None:
    if not follow_symlinks and os.path.islink(path):
        raise NotImplementedError("chmod: follow_symlinks unavailable on this platform")
    host.call(metadata.set_mode, _resolve(path, dir_fd), stat.S_IMODE(mode), filename=path)


@replaces(os, "access")
def _access(original: Function, path: Any, mode: int, *, dir_fd: int | None = None, **options: Any) -> bool:
    try:
        bits = os.stat(path, dir_fd=dir_fd).st_mode
    except OSError:
        return False
    needs = {os.R_OK: stat.S_IRUSR, os.W_OK: stat.S_IWUSR, os.X_OK: stat.S_IXUSR}
    if any(mode & flag and not bits & bit for flag, bit in needs.items()):
        return False
    # WASI knows whether the mount is read-only.
    return not mode & os.W_OK or bool(original(path, os.W_OK, dir_fd=dir_fd))


def _set_umask(mask: int) -> int:
    global _umask
    previous, _umask = _umask, mask & 0o777
    return previous


def _is_missing(path: str) -> bool:
    try:
        _plain_stat(path)
    except OSError:
        return True
    return False


@replaces(os, "open")
def _open_descriptor(
    original: Function, path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None
) -> int:
    full, mode = _resolve(path, dir_fd), mode & ~_umask
    needs_mode = flags & os.O_CREAT and mode != 0o644 and _is_missing(full)
    descriptor: int = original(path, flags, dir_fd=dir_fd)
    paths[descriptor] = full
    if needs_mode:
        os.chmod(full, mode)
    return descriptor


@replaces(os, "mkdir")
def _mkdir(original: Function, path: Any, mode: int = 0o777, *, dir_fd: int | None = None) -> None:
    original(path, dir_fd=dir_fd)
    if mode & ~_umask != 0o755:
        os.chmod(path, mode & ~_umask, dir_fd=dir_fd)


@replaces(os, "rename", "replace")
def _rename(original: Function, src: Any, dst: Any, **folders: int | None) -> None:
    """The host would give a new file the mode of the one that it replaces."""
    target = _resolve(dst, folders.get("dst_dir_fd"))
    source = None if _is_missing(target) else os.lstat(src, dir_fd=folders.get("src_dir_fd"))
    original(src, dst, **folders)
    if source and stat.S_ISREG(source.st_mode) and os.stat(target).st_mode != source.st_mode:
        os.chmod(target, source.st_mode)


class _ArchiveFile(io.BytesIO):
    mode = "rb"

    def __init__(self, path: str) -> None:
        super().__init__(archive.files[path])
        self.name = path


@replaces(io, "open")
def _open(
    original: Function,
    file: Any,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    closefd: bool = True,
    opener: Function | None = None,
) -> Any:
    if inside := archive.locate(file):
        if mode.strip("rbt"):
            raise _error(errno.EROFS, file)
        if inside not in archive.files:
            raise _error(errno.EISDIR if inside in archive.folders else errno.ENOENT, file)
        binary = _ArchiveFile(inside)
        return binary if "b" in mode else io.TextIOWrapper(binary, encoding, errors, newline)
    if file in ("", b""):
        raise _error(errno.ENOENT, file)
    if _umask != _DEFAULT_UMASK and not opener:
        opener = lambda path, flags: os.open(path, flags, 0o666)  # noqa: E731
    opened = original(file, mode, buffering, encoding, errors, newline, closefd, opener)
    if not opener and not isinstance(file, int):
        paths[opened.fileno()] = host.absolute(file)
    return opened


@replaces(io, "open_code")
def _open_code(_: Function, path: str) -> Any:
    return open(path, "rb")


@replaces(FileFinder, "find_spec")
def _find_spec(original: Function, finder: FileFinder, fullname: str, target: object = None) -> Any:
    """Lists a folder only if the module is there. After a listing, even a typed address must be approved."""
    stem = f"{finder.path}/{fullname.rpartition('.')[2]}"
    for suffix in (".py", "", ".pyc"):
        with suppress(OSError, ValueError):
            _plain_stat(stem + suffix)
            break
    else:
        return None
    return original(finder, fullname, target)


@replaces(os, "listdir")
def _listdir(original: Function, path: Any = None) -> Any:
    if not (inside := archive.locate(path)):
        return original(path)
    if inside not in archive.folders:
        raise _error(errno.ENOTDIR if inside in archive.files else errno.ENOENT, path)
    return list(archive.folders[inside])


class DirEntry:
    """Stands for `os.DirEntry`, whose `stat` has no mode. `entry` is the original, outside the archive."""

    __slots__ = ("_entry", "name", "path")
    __class_getitem__ = classmethod(type(list[str]))  # type: ignore[var-annotated]

    def __init__(self, name: Any, path: Any, entry: Any = None) -> None:
        self.name, self.path, self._entry = name, path, entry

    def __fspath__(self) -> Any:
        return self.path

    def __repr__(self) -> str:
        return f"<DirEntry {self.name!r}>"

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return (
            self._entry.is_dir(follow_symlinks=follow_symlinks) if self._entry else os.path.isdir(self.path)
        )

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return self._entry.is_file(follow_symlinks=follow_symlinks) if self._entry else not self.is_dir()

    def is_symlink(self) -> bool:
        return bool(self._entry and self._entry.is_symlink())

    def is_junction(self) -> bool:
        return False

    def inode(self) -> int:
        return self.stat(follow_symlinks=False).st_ino

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self.path, follow_symlinks=follow_symlinks)


class _Listing(Iterator[DirEntry]):
    def __init__(self, entries: list[DirEntry]) -> None:
        self._rest = iter(entries)

    def __next__(self) -> DirEntry:
        return next(self._rest)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._rest = iter(())


@replaces(os, "scandir")
def _scandir(original: Function, path: Any = None) -> _Listing:
    if archive.locate(path):
        return _Listing([DirEntry(name, os.path.join(path, name)) for name in os.listdir(path)])
    with original(path) as entries:
        return _Listing([DirEntry(entry.name, entry.path, entry) for entry in entries])


def hidden_names(folder: Any) -> list[str]:
    """The names that a listing of the folder leaves out."""
    return (
        [] if archive.locate(folder) else host.call(metadata.hidden_names, _resolve(folder), filename=folder)
    )


def _refuse_empty_paths(name: str, *parameters: str) -> None:
    """WASI's C library takes "" for the working folder, which `shutil.rmtree("")` would then empty."""

    @replaces(os, name)
    def checked(original: Function, /, *arguments: Any, **options: Any) -> Any:
        for path in (*arguments[: len(parameters)], *map(options.get, parameters)):
            if isinstance(path, str | bytes) and not path:
                raise _error(errno.ENOENT, path)
        return original(*arguments, **options)


for _name in (
    "chdir",
    "listdir",
    "mkdir",
    "readlink",
    "remove",
    "rmdir",
    "scandir",
    "truncate",
    "unlink",
    "utime",
):
    _refuse_empty_paths(_name, "path")
for _name in ("link", "rename", "replace", "symlink"):
    _refuse_empty_paths(_name, "src", "dst")
builtins.open = vars(tokenize)["_builtin_open"] = io.open
vars(os)["DirEntry"] = DirEntry
os.supports_follow_symlinks.add(os.stat)
put(os, "fchmod", lambda fd, mode: os.chmod(fd, mode))
put(os, "umask", _set_umask)
for _name in ("getuid", "geteuid", "getgid", "getegid"):
    put(os, _name, lambda: _OWNER)
