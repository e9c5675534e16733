"""From a type annotation: its JSON Schema, and the way from JSON to a value of it."""

import dataclasses
import datetime
import enum
import json
import types
import typing
from collections import abc
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple
from uuid import UUID

from . import _docstring
from ._failure import DeclarationError, Failure
from ._json import plain

_SCALARS: dict[object, str] = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    type(None): "null",
}
_PARSED: dict[object, tuple[Callable[[str], object], dict[str, str], str]] = {
    Path: (Path, {}, "a path"),
    UUID: (UUID, {"format": "uuid"}, "a UUID"),
    datetime.date: (datetime.date.fromisoformat, {"format": "date"}, "a date such as 2030-01-31"),
    datetime.datetime: (
        datetime.datetime.fromisoformat,
        {"format": "date-time"},
        "a time such as 2030-01-31T09:00:00Z",
    ),
}
_ARRAYS: dict[object, Callable[[list[Any]], object]] = {
    **dict.fromkeys((list, abc.Sequence, abc.Collection, abc.Iterable), list),
    **dict.fromkeys((set, abc.Set), set),
    frozenset: frozenset,
    tuple: tuple,
}

NO_DEFAULT: Any = object()


class Shape(NamedTuple):
    schema: dict[str, Any]
    #: Takes JSON and its name for a message, and raises the failure `invalid` if it does not fit.
    read: Callable[[Any, str], Any]


class Member(NamedTuple):
    annotation: object
    required: bool
    default: object = NO_DEFAULT


def _misfit(where: str, expected: str, value: object) -> Failure:
    shown = json.dumps(value, ensure_ascii=False, default=repr)
    return Failure(f"{where} must be {expected}, not {shown[:80]}.", "invalid")


def shape_of(annotation: Any, within: tuple[object, ...] = ()) -> Shape:
    """`within` has the types that contain this one."""
    if annotation in within:
        raise DeclarationError(f"{_name(annotation)} contains itself. Take a flat list instead")
    within = (*within, annotation)
    annotation = type(None) if annotation is None else annotation
    origin, arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)

    if origin is Annotated:
        return _annotated(shape_of(arguments[0], within), arguments[1:])
    if origin in (typing.Required, typing.NotRequired):
        return shape_of(arguments[0], within)
    if isinstance(annotation, typing.NewType):
        return shape_of(annotation.__supertype__, within)
    if type(annotation).__name__ == "TypeAliasType":
        return shape_of(annotation.__value__, within)
    if annotation in (Any, object):
        return Shape({}, lambda value, _: value)
    if origin in (typing.Union, types.UnionType):
        return _union([shape_of(argument, within) for argument in arguments])
    if origin is Literal:
        return _choice(arguments)
    if isinstance(annotation, enum.EnumType):
        return _choice(tuple(annotation))
    if origin in _SCALARS:
        return _scalar(origin)
    if origin in _PARSED:
        return _parsed(*_PARSED[origin])
    if origin is tuple and arguments and arguments[-1] is not Ellipsis:
        return _tuple([shape_of(argument, within) for argument in arguments])
    if origin in _ARRAYS:
        return _array(shape_of(arguments[0] if arguments else Any, within), _ARRAYS[origin])
    if origin in (dict, abc.Mapping) and (not arguments or arguments[0] is str):
        return _mapping(shape_of(arguments[1] if arguments else Any, within))
    if typing.is_typeddict(annotation) or dataclasses.is_dataclass(annotation):
        return _class(annotation, within)
    raise DeclarationError(
        f"{_name(annotation)} has no form in JSON. Use text, numbers, literals, enums, lists, "
        "dicts with str keys, dataclasses or TypedDicts"
    )


def _name(annotation: object) -> str:
    return annotation.__name__ if isinstance(annotation, type) else repr(annotation)


def _annotated(shape: Shape, notes: tuple[object, ...]) -> Shape:
    schema = dict(shape.schema)
    for note in notes:
        if isinstance(note, str):
            schema["description"] = note
        elif isinstance(note, Mapping):
            schema.update(note)
    return Shape(schema, shape.read)


def _scalar(kind: type) -> Shape:
    name = _SCALARS[kind]
    expected = {"integer": "an integer", "null": "null"}.get(name, f"a {name}")

    def read(value: Any, where: str) -> Any:
        if type(value) is kind:
            return value
        # JSON has one kind of number.
        is_whole = kind is int and type(value) is float and value.is_integer()
        if is_whole or (kind is float and type(value) is int and value.bit_length() < 1024):
            return kind(value)
        raise _misfit(where, expected, value)

    return Shape({"type": name}, read)


def _parsed(parse: Callable[[str], object], keywords: dict[str, str], expected: str) -> Shape:
    def read(value: Any, where: str) -> object:
        try:
            if isinstance(value, str):
                return parse(value)
        except ValueError:
            pass
        raise _misfit(where, expected, value)

    return Shape({"type": "string", **keywords}, read)


def _choice(choices: tuple[object, ...]) -> Shape:
    values = [plain(choice) for choice in choices]
    kinds = {_SCALARS.get(type(value)) for value in values} - {None}

    def read(value: Any, where: str) -> object:
        for choice, known in zip(choices, values, strict=True):
            if value == known and isinstance(value, bool) == isinstance(known, bool):
                return choice
        raise _misfit(where, f"one of {json.dumps(values, ensure_ascii=False)}", value)

    return Shape({**({"type": kinds.pop()} if len(kinds) == 1 else {}), "enum": values}, read)


def _union(shapes: list[Shape]) -> Shape:
    def read(value: Any, where: str) -> Any:
        failures = []
        for shape in shapes:
            try:
                return shape.read(value, where)
            except Failure as failure:
                if shape.schema != {"type": "null"}:
                    failures.append(failure.message)
        raise Failure(" Or: ".join(failures), "invalid")

    return Shape({"anyOf": [shape.schema for shape in shapes]}, read)


def _array(item: Shape, make: Callable[[list[Any]], object]) -> Shape:
    def read(value: Any, where: str) -> object:
        if not isinstance(value, list):
            raise _misfit(where, "an array", value)
        items = [item.read(one, f"{where}[{index}]") for index, one in enumerate(value)]
        try:
            return make(items)
        except TypeError:
            raise _misfit(where, "an array of values that a set can hold", value) from None

    return Shape({"type": "array", "items": item.schema}, read)


def _tuple(items: list[Shape]) -> Shape:
    def read(value: Any, where: str) -> object:
        if not isinstance(value, list) or len(value) != len(items):
            raise _misfit(where, f"an array of {len(items)}", value)
        return tuple(item.read(value[index], f"{where}[{index}]") for index, item in enumerate(items))

    schemas = [item.schema for item in items]
    # Some providers refuse an array without `items`.
    is_even = all(schema == schemas[0] for schema in schemas)
    members = {"items": schemas[0]} if is_even else {"prefixItems": schemas, "items": {}}
    return Shape({"type": "array", **members, "minItems": len(items), "maxItems": len(items)}, read)


def _mapping(item: Shape) -> Shape:
    def read(value: Any, where: str) -> object:
        if not isinstance(value, dict):
            raise _misfit(where, "an object", value)
        return {key: item.read(one, f"{where}.{key}") for key, one in value.items()}

    return Shape({"type": "object", "additionalProperties": item.schema}, read)


def _class(kind: Any, within: tuple[object, ...]) -> Shape:
    hints = typing.get_type_hints(kind, include_extras=True)
    if typing.is_typeddict(kind):
        members = {name: Member(hint, _is_required(kind, name, hint)) for name, hint in hints.items()}
    else:
        members = {
            field.name: _field(field, hints[field.name]) for field in dataclasses.fields(kind) if field.init
        }
    shape = record(members, _docstring.parse(kind.__doc__)[1], within)

    def read(value: Any, where: str) -> object:
        fields = shape.read(value, where)
        try:
            return kind(**fields)
        except ValueError as error:
            raise Failure(f"{where}: {error}", "invalid") from None

    return Shape(shape.schema, read)


def _is_required(kind: Any, name: str, hint: object) -> bool:
    """`__required_keys__` misses the marks in annotations that are strings."""
    origin = typing.get_origin(hint)
    return origin is typing.Required or (origin is not typing.NotRequired and name in kind.__required_keys__)


def _field(field: dataclasses.Field[Any], hint: object) -> Member:
    if field.default is not dataclasses.MISSING:
        return Member(hint, required=False, default=field.default)
    return Member(hint, required=field.default_factory is dataclasses.MISSING)


def record(members: dict[str, Member], about: dict[str, str], within: tuple[object, ...] = ()) -> Shape:
    """An object with these members and no others, which is read into a dict."""
    shapes, properties = {}, {}
    for name, member in members.items():
        try:
            shapes[name] = shape_of(member.annotation, within)
        except DeclarationError as error:
            raise DeclarationError(f"{name}: {error}") from None
        properties[name] = {
            **({"description": about[name]} if about.get(name) else {}),
            **shapes[name].schema,
        }
        if member.default is not NO_DEFAULT and member.default is not None:
            properties[name]["default"] = plain(member.default)
    required = [name for name, member in members.items() if member.required]

    def read(value: Any, where: str) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise _misfit(where or "The arguments", "an object", value)
        prefix = f"{where}." if where else ""
        for name in required:
            if name not in value:
                raise Failure(f"{prefix}{name} is missing.", "invalid")
        for name in value:
            if name not in shapes:
                known = ", ".join(shapes) or "none"
                raise Failure(f"{prefix}{name} is unknown. Those known are: {known}.", "invalid")
        return {name: shapes[name].read(one, prefix + name) for name, one in value.items()}

    schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
    return Shape(schema, read)
