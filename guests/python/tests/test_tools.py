import enum
import json
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired, TypedDict

import pytest

from alice_sdk import Addon, Failure, File, Output
from alice_sdk._docstring import parse
from alice_sdk._failure import DeclarationError
from alice_sdk._json import encode


class Size(enum.Enum):
    SMALL = "s"
    LARGE = "l"


@dataclass
class Cup:
    """A cup.

    Attributes:
        size: How big.
    """

    size: Size = Size.SMALL
    extras: list[str] = field(default_factory=list)

    def __post_init__(self):
        if "salt" in self.extras:
            raise ValueError("no salt")


class Order(TypedDict):
    table: int
    note: "NotRequired[str]"


@dataclass
class Tree:
    children: "list[Tree]"


def taking(annotation):
    """An addon whose tool `take` keeps its one argument, and that tool's schema for it."""
    addon, taken = Addon(), []

    def take(value):
        """Takes it."""
        taken.append(value)

    take.__annotations__["value"] = annotation
    addon.tool(take)
    return addon, taken, addon._tools["take"].document["inputSchema"]["properties"]["value"]


def closed(properties, required):
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


TEXT, INTEGER = {"type": "string"}, {"type": "integer"}
SIZE = {**TEXT, "enum": ["s", "l"]}
CUP = {
    "size": {"description": "How big.", **SIZE, "default": "s"},
    "extras": {"type": "array", "items": TEXT},
}
PAIR = {"type": "array", "minItems": 2, "maxItems": 2}


@pytest.mark.parametrize(
    ("annotation", "schema", "given", "value"),
    [
        (str, TEXT, "a", "a"),
        (int, INTEGER, 2.0, 2),
        (float, {"type": "number"}, 2, 2.0),
        (bool, {"type": "boolean"}, True, True),
        (Any, {}, [1], [1]),
        (Path, TEXT, "a/b", Path("a/b")),
        (date, {**TEXT, "format": "date"}, "2030-01-31", date(2030, 1, 31)),
        (Size, SIZE, "l", Size.LARGE),
        (Literal[1, "a"], {"enum": [1, "a"]}, 1, 1),
        (int | None, {"anyOf": [INTEGER, {"type": "null"}]}, None, None),
        (set[str], {"type": "array", "items": TEXT}, ["a", "a"], {"a"}),
        (tuple[int, ...], {"type": "array", "items": INTEGER}, [1], (1,)),
        (tuple[int, int], {**PAIR, "items": INTEGER}, [1, 2], (1, 2)),
        (tuple[int, str], {**PAIR, "prefixItems": [INTEGER, TEXT], "items": {}}, [1, "a"], (1, "a")),
        (dict[str, Size], {"type": "object", "additionalProperties": SIZE}, {"a": "s"}, {"a": Size.SMALL}),
        (Annotated[int, "Cups.", {"minimum": 1}], {**INTEGER, "description": "Cups.", "minimum": 1}, 1, 1),
        (Cup, closed(CUP, []), {"size": "l"}, Cup(Size.LARGE)),
        (Order, closed({"table": INTEGER, "note": TEXT}, ["table"]), {"table": 1}, {"table": 1}),
    ],
)
def test_a_type_gives_its_schema_and_its_value(annotation, schema, given, value):
    addon, taken, made = taking(annotation)
    assert made == schema
    addon.call("take", {"value": given})
    assert (taken, type(taken[0])) == ([value], type(value))


@pytest.mark.parametrize(
    ("annotation", "given", "message"),
    [
        (int, True, "value must be an integer, not true"),
        (int, 1.5, "value must be an integer"),
        (float, 10**400, "value must be a number"),
        (Literal[1], True, "value must be one of [1]"),
        (date, "soon", "value must be a date"),
        (list[Cup], [{}, {"size": "xl"}], 'value[1].size must be one of ["s", "l"]'),
        (Cup, {"extras": ["salt"]}, "value: no salt"),
        (Cup, {"milk": 1}, "value.milk is unknown"),
        (Order, {}, "value.table is missing"),
        (set[Any], [[]], "that a set can hold"),
        (tuple[int, int], [1], "an array of 2"),
        (str | None, 1, "value must be a string, not 1."),
    ],
)
def test_an_argument_that_does_not_fit_is_a_failure_and_no_crash(annotation, given, message):
    addon, taken, _ = taking(annotation)
    with pytest.raises(Failure) as raised:
        addon.call("take", {"value": given})
    assert message in raised.value.message
    assert (raised.value.code, taken) == ("invalid", [])


@pytest.mark.parametrize(
    ("annotation", "message"),
    [(bytes, "bytes has no form"), (dict[int, str], "has no form"), (Tree, "children: Tree contains itself")],
)
def test_a_type_without_a_schema_is_refused(annotation, message):
    with pytest.raises(DeclarationError, match=f"the tool take, parameter value: .*{message}"):
        taking(annotation)


def undocumented(): ...


def untyped(name):
    """Does."""


def variadic(*names: str):
    """Does."""


async def asynchronous():
    """Does."""


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (undocumented, "docstring"),
        (untyped, "needs a type"),
        (variadic, "by name"),
        (asynchronous, "plain def"),
    ],
)
def test_a_function_that_cannot_be_a_tool_is_refused(function, message):
    with pytest.raises(DeclarationError, match=message):
        Addon().tool(function)


def test_a_tool_is_mutating_unless_it_says_so_and_its_name_is_its_own():
    def brew(tea: str, minutes: int = 3):
        """Brews."""

    addon = Addon()
    assert addon.tool(brew) is brew
    addon.tool(name="peek", read_only=True, offered_with=["key"])(brew)
    schema = closed({"tea": TEXT, "minutes": {**INTEGER, "default": 3}}, ["tea"])
    assert [tool.document for tool in addon._tools.values()] == [
        {
            "name": "brew",
            "description": "Brews.",
            "inputSchema": schema,
            "readOnly": False,
            "offeredWith": [],
        },
        {
            "name": "peek",
            "description": "Brews.",
            "inputSchema": schema,
            "readOnly": True,
            "offeredWith": ["key"],
        },
    ]
    with pytest.raises(DeclarationError, match="two tools are named brew"):
        addon.tool(brew)


@pytest.mark.parametrize(
    "section",
    [
        "Args:\n    tea (str): Which: green\n        or black.\n\n    cups: How many.\n",
        "Parameters\n----------\ntea : str\n    Which: green\n    or black.\ncups\n    How many.\n",
        ":param str tea: Which: green\n    or black.\n:param cups: How many.\n:type cups: int\n",
    ],
)
def test_each_style_of_docstring_describes_parameters(section):
    about = {"tea": "Which: green or black.", "cups": "How many."}
    assert parse(f"Brews.\n\nSlowly.\n\n{section}") == ("Brews.\n\nSlowly.", about)


@pytest.mark.parametrize(
    "rest", ["Args:\n    a: A.\n\nReturns:\n    Tea.", "Args\n----\na\n    A.\n\nReturns\n---\nTea."]
)
def test_other_sections_stay_in_the_description(rest):
    description, about = parse(f"Brews.\n\n{rest}")
    assert (description.split()[0], description.split()[-1], about) == ("Brews.", "Tea.", {"a": "A."})


def returning(work):
    addon = Addon()

    @addon.tool
    def give():
        """Gives."""
        return work()

    return json.loads(encode(addon.call("give", {})))


@pytest.mark.parametrize(
    ("result", "output"),
    [
        ("thé \ud83e", {"text": "thé ?"}),
        (None, {"text": "Done."}),
        (0, {"text": "0", "data": 0}),
        ([float("nan"), {10, 9}], {"text": "[null,[9,10]]", "data": [None, [9, 10]]}),
        (Cup(), {"text": '{"size":"s","extras":[]}', "data": {"size": "s", "extras": []}}),
        (date(2030, 1, 31), {"text": "2030-01-31"}),
        (
            Output("a", data=False, attachments=[File("b", "c/d", b"\xff")]),
            {"text": "a", "data": False, "attachments": [{"name": "b", "mediaType": "c/d", "data": "/w=="}]},
        ),
    ],
)
def test_a_result_becomes_an_output(result, output):
    assert returning(lambda: result) == output


def test_a_missing_file_is_a_failure_and_no_crash(tmp_path):
    with pytest.raises(Failure, match=r"none\.txt: there is no such file") as raised:
        returning((tmp_path / "none.txt").read_text)
    assert raised.value.code == "not-found"


def test_an_output_can_show_an_image_and_be_an_error():
    addon = Addon()

    @addon.tool
    def draw() -> Output:
        """Draws."""
        return Output("Smudged.", images=[File("a.png", "image/png", b"tea")], is_error=True)

    image = {"name": "a.png", "mediaType": "image/png", "data": "dGVh"}
    assert addon.call("draw", {}) == {"text": "Smudged.", "images": [image], "isError": True}
