import json
import typing
from pathlib import Path

import pytest

from alice_sdk import Addon, Failure, config, documents, http, store
from alice_sdk._failure import DeclarationError

SCHEMAS = Path(__file__).parents[3] / "wit/schema"


def test_settings_are_declared_and_read_with_their_types(monkeypatch):
    addon = Addon()
    settings = [
        addon.setting("zip", "A."),
        addon.setting("cups", "B.", default=2),
        addon.setting("teas", "C.", type=list[str], default=None),
    ]
    assert addon._manifest({})["settings"] == [
        {"name": "zip", "description": "A.", "required": True},
        {"name": "cups", "description": "B.", "required": False, "default": 2},
        {"name": "teas", "description": "C.", "required": False},
    ]
    given = {"zip": 75001}
    monkeypatch.setattr(config, "settings", lambda: given)
    assert [setting.get() for setting in settings] == ["75001", 2, None]

    given = {"cups": "many"}
    with pytest.raises(Failure, match="Give this addon its setting zip"):
        settings[0].get()
    with pytest.raises(Failure, match="setting cups must be an integer"):
        settings[1].get()


def test_the_host_is_out_of_reach_in_a_test():
    with pytest.raises(RuntimeError, match="monkeypatch"):
        store.get("a")


def connected():
    addon = Addon(capabilities={"store": True})
    connector = addon.connector()
    connector.route("/a")(lambda _: http.Response(200, "a"))
    connector.route("/a/b", methods=["post"])(lambda request: http.Response(201, json=request.json()))
    return addon, connector


def test_beside_tools_a_connector_requests_for_itself():
    addon, _ = connected()
    assert addon._manifest({})["capabilities"] == {"store": True, "routes": ["/a", "/a/b"]}

    @addon.tool
    def brew():
        """Brews."""

    manifest = addon._manifest({})
    assert manifest["capabilities"] == {"store": True}
    assert manifest["connector"]["capabilities"] == {"routes": ["/a", "/a/b"]}


def test_exports_follow_from_what_is_declared():
    with pytest.raises(DeclarationError, match="no tool"):
        Addon()._exports()
    assert Addon(instructions="Brew.")._exports() == ["instructions"]
    addon, connector = connected()
    with pytest.raises(DeclarationError, match=r"connector\.send"):
        addon._exports()
    connector.send(print)
    assert addon._exports() == ["health", "incoming-handler", "sender"]


@pytest.mark.parametrize(
    ("method", "url", "body", "status"),
    [
        ("GET", "/a?b", "", 200),
        ("GET", "/a/bc", "", 200),
        ("GET", "/ab", "", 404),
        ("GET", "/a/b", "", 405),
        ("POST", "/a/b/c", "{}", 201),
        ("POST", "/a/b", "{", 400),
        ("POST", "/a/b", b"\xff", 400),
        pytest.param("POST", "/a/b", "[" * 100_000, 400, id="deep"),
    ],
)
def test_a_request_goes_to_the_longest_route(method, url, body, status):
    assert connected()[1].serve(http.Request(method, url, body)).status == status


def published():
    """Each object in wit/schema/, by the name of its type."""
    for file in SCHEMAS.glob("*.json"):
        schema = json.loads(file.read_text())
        yield file.stem.title().replace("-", ""), schema
        yield from schema.get("$defs", {}).items()


@pytest.mark.parametrize(
    "name", [name for name, kind in vars(documents).items() if typing.is_typeddict(kind)]
)
def test_a_document_has_the_keys_of_its_schema(name):
    kind, schema = getattr(documents, name), dict(published())[name]
    keys = {key for part in (schema, *schema.get("oneOf", ())) for key in part["properties"]}
    assert set(kind.__annotations__) == keys
    assert kind.__required_keys__ == set(schema.get("oneOf", [schema])[0].get("required", ())) - {"record"}
