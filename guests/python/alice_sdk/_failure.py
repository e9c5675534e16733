"""Errors that are an answer, and not a crash."""

import errno

_FILE_PROBLEMS = {
    errno.ENOENT: ("not-found", "there is no such file in this call's folders"),
    errno.EACCES: ("denied", "this call may not use it"),
    errno.EPERM: ("denied", "this call may not use it"),
    errno.EROFS: ("denied", "this call may read here, but not change anything"),
    errno.EEXIST: ("invalid", "it already exists"),
    errno.EISDIR: ("invalid", "it is a folder, not a file"),
    errno.ENOTDIR: ("invalid", "it, or a part of its path, is a file and not a folder"),
    errno.ENOSPC: ("quota", "there is no room for this change"),
    errno.EDQUOT: ("quota", "this is more than one call may change"),
    errno.EFBIG: ("quota", "the file is too large to change"),
}


class Failure(Exception):
    """Raise it to fail a call. The model reads the message, so say in it what to do next.

    The codes in use are `denied`, `invalid`, `not-found`, `quota`, `unavailable`, `rejected` and `failed`.
    After `rejected`, the host gives up a delivery or a receive loop. After any other it tries again.
    """

    def __init__(self, message: str, code: str = "failed") -> None:
        super().__init__(message)
        self.message = str(message)
        self.code = code


def failure_of(error: Failure | OSError) -> Failure:
    """A path often comes from the model, whose mistake must not count as the addon's crash."""
    if isinstance(error, Failure):
        return error
    if error.filename is None:
        return Failure(f"{type(error).__name__}: {error}")
    code, problem = _FILE_PROBLEMS.get(error.errno or 0, ("failed", error.strerror))
    return Failure(f"{error.filename}: {problem}.", code)


class DeclarationError(Exception):
    """The addon is declared in a way that cannot work. It fails the build."""
