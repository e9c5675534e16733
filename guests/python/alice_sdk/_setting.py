"""A value that the operator configures."""

from typing import Any, Generic, TypeVar, cast

from . import config
from ._failure import Failure
from ._json import encode, plain
from ._shape import NO_DEFAULT, shape_of

T_co = TypeVar("T_co", covariant=True)


class Setting(Generic[T_co]):
    """Made by `Addon.setting`."""

    def __init__(self, name: str, description: str, kind: object, default: object) -> None:
        self._name, self._kind, self._default = name, kind, default
        self._shape = shape_of(kind)
        self._document: dict[str, Any] = {
            "name": name,
            "description": description,
            "required": default is NO_DEFAULT,
        }
        if default is not NO_DEFAULT and default is not None:
            self._document["default"] = plain(default)

    def get(self) -> T_co:
        """Its value now, checked against its type."""
        given = config.settings().get(self._name)
        if given is None:
            if self._default is NO_DEFAULT:
                raise Failure(f"Give this addon its setting {self._name}.", "invalid")
            return cast("T_co", self._default)
        # An id or a postal code is easily written without its quotes.
        if self._kind is str and isinstance(given, int | float):
            given = encode(given)
        return cast("T_co", self._shape.read(given, f"This addon's setting {self._name}"))
