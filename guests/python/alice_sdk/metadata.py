"""What `os` does not tell about files here. Links are followed. Grants: `read` and `write`."""

from os import PathLike

from ._host import absolute, attempt, count, interface


def mode(path: str | PathLike[str]) -> int:
    """The permission bits, such as 0o644."""
    return int(attempt(interface("metadata").mode, absolute(path)))


def set_mode(path: str | PathLike[str], mode: int) -> None:
    """Stages new permission bits. Set-user-id and set-group-id are refused."""
    attempt(interface("metadata").set_mode, absolute(path), count(mode))


def hidden_names(folder: str | PathLike[str] = ".") -> list[str]:
    """The names in a folder that its listing leaves out."""
    return list(attempt(interface("metadata").hidden_names, absolute(folder)))
