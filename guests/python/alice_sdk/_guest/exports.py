"""The component's exports, as the classes that componentize-py looks for."""

import json
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from .._addon import Addon
from .._failure import Failure, failure_of
from .._host import interface
from .._json import encode, well_formed
from ..http import _wasi
from ..runtime import Subscription
from .crash import crash

T = TypeVar("T")


def _as_result(failure: Failure) -> Any:
    record = interface("alice_addon_types").Failure(str(failure.code), well_formed(failure.message))
    raise interface("results").Err(record)


def _guard(work: Callable[[], T], failed: Callable[[Failure], T] = _as_result) -> T:
    """Runs the author's code. A failure goes to `failed`, and any other exception is a crash."""
    try:
        return work()
    except (Failure, OSError) as error:
        failure = failure_of(error)
    except BaseException as error:  # noqa: BLE001
        crash(error)
    return failed(failure)


def exports_of(addon: Addon, identity: Mapping[str, str]) -> dict[str, type]:
    """Has every export. The component's world says which of them count."""
    manifest = encode(addon._manifest(identity))
    tools = encode([tool.document for tool in addon._tools.values()])
    connector: Any = addon._connector

    def marked(export: str, *arguments: object) -> Any:
        return connector._functions[export](*arguments)

    class Manifest:
        def describe(self) -> str:
            return manifest

    class Tools:
        def list_tools(self) -> str:
            return tools

        def call(self, name: str, arguments: str) -> str:
            return _guard(lambda: encode(addon.call(name, json.loads(arguments))))

    class Instructions:
        def body(self) -> str:
            return well_formed(addon._instructions or "")

    class Sender:
        def send(self, delivery: str) -> str:
            return _guard(lambda: encode(marked("sender", json.loads(delivery)) or {}))

    class Streamer:
        def send_stream(self, target: str, reply: Any) -> str:
            return _guard(lambda: encode(marked("streamer", json.loads(target), Subscription(reply)) or {}))

    class Receiver:
        def run(self) -> None:
            _guard(lambda: marked("receiver"))

    class Health:
        def check(self) -> str:
            return _guard(
                lambda: encode(marked("health") if "health" in connector._functions else {"ok": True}),
                lambda failure: encode({"ok": False, "detail": failure.message}),
            )

    class IncomingHandler:
        def handle(self, request: Any, out: Any) -> None:
            _guard(lambda: _wasi.answer(request, out, connector.serve), crash)

    classes = (Manifest, Tools, Instructions, Sender, Streamer, Receiver, Health, IncomingHandler)
    return {one.__name__: one for one in classes}
