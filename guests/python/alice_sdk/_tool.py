"""A function as a tool."""

import inspect
import typing
from collections.abc import Callable, Sequence

from . import _docstring, documents
from ._failure import DeclarationError
from ._output import output_of
from ._shape import NO_DEFAULT, Member, record


def require_synchronous(function: Callable[..., object]) -> None:
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        raise DeclarationError(
            f"{function.__name__} is async, but an addon has no event loop. Use a plain def"
        )


class Tool:
    def __init__(
        self, function: Callable[..., object], name: str, *, read_only: bool, offered_with: Sequence[str]
    ) -> None:
        require_synchronous(function)
        description, about = _docstring.parse(function.__doc__)
        if not description:
            raise DeclarationError(f"the tool {name} needs a docstring, which tells the model what it does")
        try:
            self._arguments = record(_parameters(function), about)
        except DeclarationError as error:
            raise DeclarationError(f"the tool {name}, parameter {error}") from None
        self._function = function
        self.document: documents.Tool = {
            "name": name,
            "description": description,
            "inputSchema": self._arguments.schema,
            "readOnly": read_only,
            "offeredWith": [offered_with] if isinstance(offered_with, str) else list(offered_with),
        }

    def call(self, arguments: object) -> documents.ToolOutput:
        return output_of(self._function(**self._arguments.read(arguments, "")))


def _parameters(function: Callable[..., object]) -> dict[str, Member]:
    hints = typing.get_type_hints(function, include_extras=True)
    members = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise DeclarationError(
                f"{name}: arguments come by name, so it cannot be {parameter.kind.description}"
            )
        if name not in hints:
            raise DeclarationError(f"{name}: it needs a type, as in `{name}: str`")
        required = parameter.default is parameter.empty
        members[name] = Member(hints[name], required, NO_DEFAULT if required else parameter.default)
    return members
