"""A chat surface."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

from ._failure import DeclarationError, Failure, failure_of
from ._tool import require_synchronous
from .documents import Capabilities, Delivery, Health, Receipt
from .http import Request, Response
from .runtime import Subscription

Access = Literal["owner", "token", "public"]
Serve = TypeVar("Serve", bound=Callable[[Request], Response])
Send = TypeVar("Send", bound=Callable[[Delivery], Receipt | None])
SendStream = TypeVar("SendStream", bound=Callable[[Delivery, Subscription], Receipt | None])
Run = TypeVar("Run", bound=Callable[[], None])
Check = TypeVar("Check", bound=Callable[[], Health])
Function = TypeVar("Function", bound=Callable[..., Any])

_STATUSES = {"invalid": 400, "denied": 403, "not-found": 404, "quota": 429, "unavailable": 503}


class _Route(NamedTuple):
    access: Access
    by_method: dict[str, Callable[[Request], Response]]


class Connector:
    """Made by `Addon.connector`. Its decorators mark the functions that the host calls."""

    def __init__(self, surface: Mapping[str, object], capabilities: Capabilities | None) -> None:
        self._surface = surface
        self._capabilities = capabilities
        self._routes: dict[str, _Route] = {}
        self._functions: dict[str, Callable[..., Any]] = {}

    def route(
        self, path: str, *, methods: Sequence[str] = ("GET",), access: Access = "token"
    ) -> Callable[[Serve], Serve]:
        """Answers requests to a path and to those below it, once the host has authenticated the caller.

        `token` admits this connector's own tokens, and the owner's.
        """

        def add(function: Serve) -> Serve:
            require_synchronous(function)
            route = self._routes.setdefault(path, _Route(access, {}))
            if route.access != access:
                raise DeclarationError(f"{path} cannot have both the access {route.access} and {access}")
            for method in map(str.upper, [methods] if isinstance(methods, str) else methods):
                if method in route.by_method:
                    raise DeclarationError(f"two functions answer {method} {path}")
                route.by_method[method] = function
            return function

        return add

    def send(self, function: Send) -> Send:
        """Delivers a finished message. The host tries again after any failure but `rejected`."""
        return self._mark("sender", function)

    def send_stream(self, function: SendStream) -> SendStream:
        """Shows a reply as it is written, until the event `deliver`, which it delivers."""
        return self._mark("streamer", function)

    def run(self, function: Run) -> Run:
        """Polls or holds a socket, and calls `runtime.dispatch`."""
        return self._mark("receiver", function)

    def health(self, function: Check) -> Check:
        """Gives the connector's own view of its health."""
        return self._mark("health", function)

    def serve(self, request: Request) -> Response:
        """Answers a request with the route that fits it best, as the host does."""
        fitting = [path for path in self._routes if f"{request.path}/".startswith(f"{path.rstrip('/')}/")]
        if not fitting:
            return Response(404, json={"error": "There is nothing here."})
        by_method = self._routes[max(fitting, key=len)].by_method
        if request.method not in by_method:
            allowed = ", ".join(by_method)
            return Response(405, json={"error": f"Use {allowed}."}, headers={"allow": allowed})
        try:
            return by_method[request.method](request)
        except (Failure, OSError) as error:
            failure = failure_of(error)
            return Response(_STATUSES.get(failure.code, 500), json={"error": failure.message})

    def _mark(self, export: str, function: Function) -> Function:
        require_synchronous(function)
        if export in self._functions:
            raise DeclarationError(
                f"{self._functions[export].__name__} already does what {function.__name__} is for"
            )
        self._functions[export] = function
        return function

    def _exports(self) -> set[str]:
        if "sender" not in self._functions:
            raise DeclarationError("the connector cannot deliver. Mark a function with @connector.send")
        return {*self._functions, "health", *["incoming-handler"] * bool(self._routes)}
