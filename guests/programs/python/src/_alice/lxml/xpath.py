"""XPath 1.0, without variables, multiplication and the rarer functions. What it lacks is an error.

The library elementpath indexes the whole document for each query, and python-docx makes one for each run.
"""

import math
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

from .tree import XML_NAMESPACE, _Element, split_name

#: Takes the context's node, position and size.
Expression = Callable[[Any, int, int], Any]
Step = Callable[[Any], list[Any]]

_TOKEN = re.compile(
    r"""\s*("[^"]*"|'[^']*'|\d+\.?\d*|::|//|\.\.|[!<>]=|[^\W\d][\w.-]*(?::(?:\*|[^\W\d][\w.-]*))?|\S)"""
)


class XPathEvalError(Exception):
    pass


class _Value(str):
    """An attribute's value or a text node."""

    tag = None
    node_children = ()
    node_parent: _Element
    #: Orders it among its parent's children.
    place: float

    def getparent(self) -> _Element:
        return self.node_parent


def _value(text: str, parent: _Element, place: float) -> _Value:
    value = _Value(text)
    value.node_parent, value.place = parent, place
    return value


def _document(node: Any) -> _Element:
    while node.node_parent is not None:
        node = node.node_parent
    if node.tag is None:
        return node  # type: ignore[no-any-return]
    document = _Element(None, {}, {}, None)
    document.node_children = [node]
    return document


def _texts(node: Any) -> list[Any]:
    if not isinstance(node, _Element):
        return []
    texts = [node.node_text, *(child.node_tail for child in node.node_children)]
    return [_value(text, node, index - 0.5) for index, text in enumerate(texts) if text]


def _ancestors(node: Any) -> list[Any]:
    return [] if node.node_parent is None else [node.node_parent, *node.node_parent.iterancestors()]


def _beside(node: Any, is_preceding: bool) -> Iterable[Any]:
    for ancestor in (node, *_ancestors(node)):
        for sibling in ancestor.itersiblings(preceding=is_preceding):
            yield from sibling.subtree()[:: -1 if is_preceding else 1]


#: Each gives the nearest node first.
_AXES: dict[str, Callable[[Any], Iterable[Any]]] = {
    "self": lambda node: [node],
    "child": lambda node: node.node_children,
    "parent": lambda node: _ancestors(node)[:1],
    "ancestor": _ancestors,
    "ancestor-or-self": lambda node: [node, *_ancestors(node)],
    "descendant": lambda node: node.subtree()[1:],
    "descendant-or-self": lambda node: node.subtree(),
    "following-sibling": lambda node: node.itersiblings(),
    "preceding-sibling": lambda node: node.itersiblings(preceding=True),
    "following": lambda node: _beside(node, False),
    "preceding": lambda node: _beside(node, True),
}


def _in_order(nodes: list[Any]) -> list[Any]:
    """Sorts them as in the document, and drops repeats."""
    if len(nodes) < 2:
        return nodes
    places: dict[int, tuple[float, ...]] = {}

    def place(node: Any) -> tuple[float, ...]:
        if (parent := node.node_parent) is None:
            return () if node.tag is None else (0,)
        if isinstance(node, _Value):
            return (*place(parent), node.place)
        if id(node) not in places:
            above = place(parent)
            places.update((id(child), (*above, index)) for index, child in enumerate(parent.node_children))
        return places[id(node)]

    by_place = {place(node): node for node in nodes}
    return [by_place[key] for key in sorted(by_place)]


def _string(value: Any) -> str:
    if isinstance(value, list):
        return _string(value[0]) if value else ""
    if isinstance(value, _Element):
        return "".join(value.itertext())
    return str(value) if isinstance(value, str) else str(value).lower().removesuffix(".0")


def _number(value: Any) -> float:
    try:
        return float(value if isinstance(value, bool | float) else _string(value))
    except ValueError:
        return math.nan


def _compare(test: Callable[[Any, Any], Any]) -> Callable[[Any, Any], bool]:
    def compare(left: Any, right: Any) -> bool:
        is_equality = test in (operator.eq, operator.ne)
        if is_equality and (isinstance(left, bool) or isinstance(right, bool)):
            return bool(test(bool(left), bool(right)))
        is_text = is_equality and not isinstance(left, float) and not isinstance(right, float)
        convert = _string if is_text else _number
        lefts, rights = (side if isinstance(side, list) else [side] for side in (left, right))
        return any(test(convert(one), convert(other)) for one in lefts for other in rights)

    return compare


def _local_name(nodes: list[Any]) -> str:
    return split_name(nodes[0].tag)[1] if nodes and isinstance(nodes[0].tag, str) else ""


#: From the loosest to the tightest.
_OPERATORS: list[dict[str, Callable[[Any, Any], Any]]] = [
    {"or": lambda left, right: bool(left or right)},
    {"and": lambda left, right: bool(left and right)},
    {"=": _compare(operator.eq), "!=": _compare(operator.ne)},
    {
        "<": _compare(operator.lt),
        "<=": _compare(operator.le),
        ">": _compare(operator.gt),
        ">=": _compare(operator.ge),
    },
    {"+": lambda a, b: _number(a) + _number(b), "-": lambda a, b: _number(a) - _number(b)},
    {"|": lambda left, right: _in_order(left + right) if left and right else left or right},
]

#: With no argument, each is given the context's node.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "boolean": bool,
    "concat": lambda *parts: "".join(map(_string, parts)),
    "contains": lambda text, part: _string(part) in _string(text),
    "count": lambda nodes: float(len(nodes)),
    "local-name": _local_name,
    "normalize-space": lambda text: re.sub("[ \t\r\n]+", " ", _string(text)).strip(" "),
    "not": operator.not_,
    "number": _number,
    "starts-with": lambda text, start: _string(text).startswith(_string(start)),
    "string": _string,
    "string-length": lambda text: float(len(_string(text))),
}


def _filter(nodes: list[Any], predicates: list[Expression]) -> list[Any]:
    for predicate in predicates:
        results = ((at, node, predicate(node, at, len(nodes))) for at, node in enumerate(nodes, start=1))
        nodes = [
            node for at, node, result in results if (result == at if isinstance(result, float) else result)
        ]
    return nodes


def _combine(function: Callable[..., Any], *operands: Expression) -> Expression:
    return lambda node, at, size: function(*[operand(node, at, size) for operand in operands])


class _Parser:
    def __init__(self, text: str, namespaces: Mapping[str, str]) -> None:
        self._text, self._namespaces = text, {"xml": XML_NAMESPACE, **namespaces}
        #: The next one is last. Two empty ones mark the end.
        self._tokens: list[str] = ["", "", *reversed(_TOKEN.findall(text))]

    def _error(self) -> XPathEvalError:
        return XPathEvalError(f"Invalid or unsupported expression: {self._text}")

    def _take(self, *wanted: str) -> str | None:
        return self._tokens.pop() if self._tokens[-1] in wanted else None

    def _expect(self, token: str) -> None:
        if self._take(token) is None:
            raise self._error()

    def whole(self) -> Expression:
        expression = self._expression()
        self._expect("")
        return expression

    def _expression(self, level: int = 0) -> Expression:
        if level == len(_OPERATORS):
            return self._path()
        left = self._expression(level + 1)
        while sign := self._take(*_OPERATORS[level]):
            left = _combine(_OPERATORS[level][sign], left, self._expression(level + 1))
        return left

    def _predicates(self) -> list[Expression]:
        predicates = []
        while self._take("["):
            predicates.append(self._expression())
            self._expect("]")
        return predicates

    def _call(self) -> Expression:
        name, _, arguments = self._tokens.pop(), self._tokens.pop(), []
        while not self._take(")"):
            arguments.append(self._expression())
            self._take(",")
        if name in ("position", "last"):
            return lambda node, at, size: float(at if name == "position" else size)
        if name not in _FUNCTIONS:
            raise self._error()
        return _combine(_FUNCTIONS[name], *arguments or [lambda node, at, size: [node]])

    def _path(self) -> Expression:
        token, steps = self._tokens[-1], []
        start: Expression
        if token[:1] in ("'", '"') or token[:1].isdigit():
            constant = float(token) if self._tokens.pop()[0].isdigit() else token[1:-1]
            return lambda node, at, size: constant
        if self._take("("):
            inner = self._expression()
            self._expect(")")
            predicates = self._predicates()
            start = _combine(lambda nodes: _filter(nodes, predicates), inner)
        elif self._tokens[-2] == "(" and token not in ("text", "node"):
            return self._call()
        elif token in ("/", "//"):
            start = lambda node, at, size: [_document(node)]  # noqa: E731
        else:
            start = lambda node, at, size: [node]  # noqa: E731
            steps.append(self._step())
        while separator := self._take("/", "//"):
            if separator == "//":
                steps.append(_Element.subtree)
            steps.append(self._step())

        def follow(node: Any, at: int, size: int) -> Any:
            nodes = start(node, at, size)
            for step in steps:
                nodes = (
                    step(nodes[0]) if len(nodes) == 1 else _in_order([n for one in nodes for n in step(one)])
                )
            return nodes

        return follow

    def _name_test(self) -> Callable[[Any], bool]:
        if not re.match(r"[\w*]", self._tokens[-1]):
            raise self._error()
        prefix, _, local = self._tokens.pop().rpartition(":")
        if prefix and prefix not in self._namespaces:
            raise XPathEvalError(f"Undefined namespace prefix: {prefix}")
        namespace = f"{{{self._namespaces[prefix]}}}" if prefix else ""
        if local == "*":
            return lambda name: isinstance(name, str) and name.startswith(namespace)
        wanted = namespace + local
        return lambda name: bool(name == wanted)

    def _selection(self, axis: str) -> Step:
        if axis != "attribute" and axis not in _AXES:
            raise self._error()
        if self._tokens[-2] == "(":
            kind = self._take("text", "node")
            self._expect("(")
            self._expect(")")
            if axis == "child":
                return (
                    _texts if kind == "text" else lambda node: _in_order([*_texts(node), *node.node_children])
                )
            if kind == "node" and axis in ("self", "parent"):
                return lambda node: list(_AXES[axis](node))
            raise self._error()
        test = self._name_test()
        if axis == "attribute":
            return lambda node: [
                _value(value, node, index - len(node.attrib) - 1)
                for index, (name, value) in enumerate(node.attrib.items())
                if test(name)
            ]
        along = _AXES[axis]
        return lambda node: [other for other in along(node) if test(other.tag)]

    def _step(self) -> Step:
        if dots := self._take(".", ".."):
            return lambda node: list(_AXES["self" if dots == "." else "parent"](node))
        axis = "attribute" if self._take("@") else "child"
        if self._tokens[-2] == "::":
            axis, _ = self._tokens.pop(), self._tokens.pop()
        select, predicates = self._selection(axis), self._predicates()
        direction = -1 if axis.startswith(("ancestor", "preceding")) else 1
        return lambda node: _filter(select(node), predicates)[::direction]


@cache
def _compile(path: str, namespaces: tuple[tuple[str, str], ...]) -> Expression:
    return _Parser(path, dict(namespaces)).whole()


class XPath:
    def __init__(
        self, path: str, *, namespaces: Mapping[str, str] | None = None, regexp: bool = False
    ) -> None:
        self._expression = _compile(path, tuple((namespaces or {}).items()))

    def __call__(self, element: _Element) -> Any:
        return self._expression(element, 1, 1)
