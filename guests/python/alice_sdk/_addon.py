"""What an addon declares."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, overload

from ._connector import Connector
from ._failure import DeclarationError, Failure, failure_of
from ._setting import Setting
from ._shape import NO_DEFAULT
from ._tool import Tool
from .documents import Capabilities, Place, ToolOutput

T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., object])


class Addon:
    """An addon. Its name, version and description are those in pyproject.toml.

    Args:
        capabilities: What it requests. A call gets what is both requested and granted.
        instructions: Markdown for the model, which makes the addon a skill.
    """

    def __init__(self, *, capabilities: Capabilities | None = None, instructions: str | None = None) -> None:
        self._capabilities = capabilities or {}
        self._instructions = instructions and inspect.cleandoc(instructions)
        self._tools: dict[str, Tool] = {}
        self._settings: dict[str, Setting[object]] = {}
        self._secrets: dict[str, dict[str, object]] = {}
        self._connector: Connector | None = None

    @overload
    def tool(self, function: Function, /) -> Function: ...
    @overload
    def tool(
        self, /, *, name: str | None = None, read_only: bool = False, offered_with: Sequence[str] = ()
    ) -> Callable[[Function], Function]: ...
    def tool(
        self,
        function: Function | None = None,
        /,
        *,
        name: str | None = None,
        read_only: bool = False,
        offered_with: Sequence[str] = (),
    ) -> Function | Callable[[Function], Function]:
        """Offers a function to the model, which reads its docstring. The schema comes from its types.

        Args:
            name: The default is the function's.
            read_only: The tool never needs approval, and the host lets it change nothing.
            offered_with: Settings or secrets. The tool is offered once any one of them is set.
        """

        def add(function: Function) -> Function:
            tool = Tool(function, name or function.__name__, read_only=read_only, offered_with=offered_with)
            _add(self._tools, "tool", tool.document["name"], tool)
            return function

        return add if function is None else add(function)

    @overload
    def setting(self, name: str, description: str) -> Setting[str]: ...
    @overload
    def setting(self, name: str, description: str, *, type: type[T]) -> Setting[T]: ...
    @overload
    def setting(self, name: str, description: str, *, default: None) -> Setting[str | None]: ...
    @overload
    def setting(self, name: str, description: str, *, type: type[T], default: None) -> Setting[T | None]: ...
    @overload
    def setting(self, name: str, description: str, *, type: type[T] = ..., default: T) -> Setting[T]: ...
    def setting(
        self, name: str, description: str, *, type: Any = None, default: Any = NO_DEFAULT
    ) -> Setting[Any]:
        """Declares a value for the operator to configure. Without a default it is required.

        Its type is `type`, or that of the default, or `str`.
        """
        kind = type or (str if default is NO_DEFAULT or default is None else default.__class__)
        setting: Setting[Any] = Setting(name, description, kind, default)
        _add(self._settings, "setting", name, setting)
        return setting

    def secret(self, name: str, description: str, *, places: Sequence[Place], required: bool = False) -> None:
        """Declares a value that the host adds to the addon's requests. The addon never sees it."""
        secret: dict[str, object] = {
            "name": name,
            "description": description,
            "required": required,
            "places": places,
        }
        _add(self._secrets, "secret", name, secret)

    def connector(
        self,
        *,
        channel: str | None = None,
        push: bool = False,
        media: bool = False,
        private_chats: str | None = None,
        capabilities: Capabilities | None = None,
    ) -> Connector:
        """Makes the addon a chat surface.

        Args:
            channel: The default is the addon's name.
            push: Whether it can deliver a message that nobody asked for.
            media: Whether it carries attachments.
            private_chats: A regular expression for the ids of chats that are sure to be private.
            capabilities: The connector's own requests, in an addon that also has tools.
        """
        if self._connector:
            raise DeclarationError("an addon has one connector at most")
        surface = {"channel": channel, "push": push, "media": media, "privateChats": private_chats}
        self._connector = Connector(surface, capabilities)
        return self._connector

    def call(self, name: str, arguments: Mapping[str, object]) -> ToolOutput:
        """Runs one of its tools on JSON arguments, as the host does."""
        if name not in self._tools:
            raise Failure(f"This addon has no tool {name}.", "not-found")
        try:
            return self._tools[name].call(dict(arguments))
        except OSError as error:
            raise failure_of(error) from error

    def _manifest(self, identity: Mapping[str, str]) -> dict[str, object]:
        manifest: dict[str, object] = {
            "manifestVersion": 1,
            **identity,
            "capabilities": self._capabilities,
            "settings": [setting._document for setting in self._settings.values()],
            "secrets": list(self._secrets.values()),
        }
        if connector := self._connector:
            routes = [{"path": path, "access": route.access} for path, route in connector._routes.items()]
            paths = {"routes": list(connector._routes)} if routes else {}
            manifest["connector"] = surface = {**connector._surface, "routes": routes}
            # Beside tools, a connector gets only what it requests for itself.
            if self._tools or connector._capabilities is not None:
                surface["capabilities"] = {**(connector._capabilities or {}), **paths}
            else:
                manifest["capabilities"] = {**self._capabilities, **paths}
        return manifest

    def _exports(self) -> list[str]:
        """The interfaces that the component must export, beside `manifest`."""
        exports = ["tools"] * bool(self._tools) + ["instructions"] * bool(self._instructions)
        exports += self._connector._exports() if self._connector else []
        if not exports:
            raise DeclarationError(
                "the addon has no tool, instructions or connector. Add one with @addon.tool"
            )
        return sorted(exports)


def _add(known: dict[str, T], kind: str, name: str, value: T) -> None:
    if name in known:
        raise DeclarationError(f"two {kind}s are named {name}")
    known[name] = value
