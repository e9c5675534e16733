"""Elements that know their parent and their namespace declarations."""

import re
from collections.abc import Iterable, Iterator, Mapping
from operator import attrgetter, indexOf
from typing import Any, cast
from xml.etree import ElementPath

XML_NAMESPACE = "http://www.w3.org/XML/1998/namespace"
Namespaces = dict[str | None, str]

#: The prefix that each namespace was first seen with, for where one must be declared anew.
usual_prefixes = {"http://www.w3.org/2001/XMLSchema-instance": "xsi"}

_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_is_plain_tag = re.compile(r"(\{[^}*]+\})?\w[\w.-]*").fullmatch
_tag_of = attrgetter("tag")


def checked(text: object) -> str:
    if isinstance(text, bytes):
        text = text.decode("ascii")
    if not isinstance(text, str):
        raise TypeError(f"Argument must be bytes or unicode, got '{type(text).__name__}'")
    if _FORBIDDEN.search(text):
        raise ValueError(
            "All strings must be XML compatible: Unicode or ASCII, no NULL bytes or control characters"
        )
    return text


def split_name(name: str) -> tuple[str, str]:
    """Splits `{namespace}local`."""
    namespace, _, local = name.rpartition("}")
    return namespace[1:], local


def free_prefix(namespace: str, scope: Namespaces) -> str:
    choices = (usual_prefixes.get(namespace), *(f"ns{number}" for number in range(len(scope) + 1)))
    return next(prefix for prefix in choices if prefix and prefix not in scope)


def _with_tags(elements: Iterable["_Element"], *tags: Any) -> Iterator["_Element"]:
    wanted = {one for tag in tags if tag for one in (tag if isinstance(tag, list | tuple | set) else [tag])}
    if not any("*" in str(tag) for tag in wanted):
        return (element for element in elements if not wanted or element.tag in wanted)

    def spellings(tag: Any) -> set[str]:
        namespace, local = split_name(tag)
        return {tag, "*", "{*}*", f"{{*}}{local}", f"{{{namespace}}}*"}

    return (one for one in elements if isinstance(one.tag, str) and wanted & spellings(one.tag))


class _Element:
    """The fields have a prefix because subclasses take the plain names, `text` included, for their own."""

    def __init__(self, tag: Any, attributes: dict[str, str], declared: Namespaces, parser: Any) -> None:
        self.tag = tag
        self.attrib = attributes
        self.node_text: str | None = None
        self.node_tail: str | None = None
        self.node_children: list[_Element] = []
        self.node_parent: _Element | None = None
        self.node_declared = declared
        self.node_parser = parser

    def __repr__(self) -> str:
        return f"<Element {self.tag} at {id(self):#x}>"

    @property
    def text(self) -> str | None:
        return self.node_text

    @text.setter
    def text(self, value: str | None) -> None:
        self.node_text = None if value is None else checked(value)

    @property
    def tail(self) -> str | None:
        return self.node_tail

    @tail.setter
    def tail(self, value: str | None) -> None:
        self.node_tail = None if value is None else checked(value)

    @property
    def nsmap(self) -> Namespaces:
        inherited = {} if self.node_parent is None else self.node_parent.nsmap
        return {**inherited, **self.node_declared}

    @property
    def prefix(self) -> str | None:
        namespace = split_name(self.tag)[0]
        known = (prefix for prefix, other in self.nsmap.items() if other == namespace)
        return next(known, usual_prefixes.get(namespace))

    def get(self, key: str, default: Any = None) -> Any:
        return self.attrib.get(key, default)

    def set(self, key: str, value: str) -> None:
        namespace, local = split_name(key)
        if not _is_plain_tag(local):
            raise ValueError(f"Invalid attribute name {key!r}")
        self.attrib[key] = checked(value)
        if namespace not in ("", XML_NAMESPACE) and namespace not in (scope := self.nsmap).values():
            self.node_declared[free_prefix(namespace, scope)] = namespace

    def keys(self) -> list[str]:
        return list(self.attrib)

    def values(self) -> list[str]:
        return list(self.attrib.values())

    def items(self) -> list[tuple[str, str]]:
        return list(self.attrib.items())

    def __len__(self) -> int:
        return len(self.node_children)

    def __iter__(self) -> Iterator["_Element"]:
        return iter(self.node_children[:])

    def __getitem__(self, index: Any) -> Any:
        return self.node_children[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        if not isinstance(index, slice):
            self.replace(self[index], value)
            return
        if index.step not in (None, 1):
            raise NotImplementedError("a slice with a step cannot be assigned to")
        start, elements = index.indices(len(self))[0], list(value)
        del self[index]
        for offset, element in enumerate(elements):
            _Element.insert(self, start + offset, element)

    def __delitem__(self, index: Any) -> None:
        for child in self[index] if isinstance(index, slice) else [self[index]]:
            child._detach()

    def __deepcopy__(self, memo: object = None) -> "_Element":
        copy = type(self)(self.tag, dict(self.attrib), dict(self.node_declared), self.node_parser)
        copy.node_text, copy.node_tail = self.node_text, self.node_tail
        copy.node_children = [child.__deepcopy__() for child in self.node_children]
        for child in copy.node_children:
            child.node_parent = copy
        return copy

    __copy__ = __deepcopy__

    def _detach(self) -> None:
        if self.node_parent is not None:
            self.node_parent.node_children.remove(self)
            self.node_parent = None

    def _adopt(self, element: "_Element", neighbour: "_Element | None", offset: int = 0) -> None:
        """Puts `element` `offset` places after where `neighbour` is, or else last."""
        if not isinstance(element, _Element):
            raise TypeError(f"expected an element, got {type(element).__name__}")
        if element is self or element.node_children and element in self.iterancestors():
            raise ValueError("cannot append parent to itself")
        if element is not neighbour:
            element._detach()
            children = self.node_children
            children.insert(
                len(children) if neighbour is None else children.index(neighbour) + offset, element
            )
            element.node_parent = self
            if own := element.node_declared:
                inherited = self.nsmap.values()
                element.node_declared = {prefix: uri for prefix, uri in own.items() if uri not in inherited}

    def _parent_for_sibling(self) -> "_Element":
        if self.node_parent is None:
            raise TypeError("Only processing instructions and comments can be siblings of the root element")
        return self.node_parent

    def append(self, element: "_Element") -> None:
        self._adopt(element, None)

    def extend(self, elements: Iterable["_Element"]) -> None:
        for element in list(elements):
            self._adopt(element, None)

    def insert(self, index: int, element: "_Element") -> None:
        self._adopt(element, self[index] if -len(self) <= index < len(self) else None)

    def addprevious(self, element: "_Element") -> None:
        self._parent_for_sibling()._adopt(element, self)

    def addnext(self, element: "_Element") -> None:
        self._parent_for_sibling()._adopt(element, self, 1)

    def remove(self, element: "_Element") -> None:
        if element.node_parent is not self:
            raise ValueError("Element is not a child of this node.")
        element._detach()

    def replace(self, old_element: "_Element", new_element: "_Element") -> None:
        if old_element is not new_element:
            self._adopt(new_element, old_element)
            old_element._detach()

    def clear(self, keep_tail: bool = False) -> None:
        del self[:]
        self.attrib.clear()
        self.node_text, self.node_tail = None, self.node_tail if keep_tail else None

    def index(self, child: "_Element") -> int:
        return self.node_children.index(child)

    def makeelement(self, tag: str, attrib: Any = None, nsmap: Any = None, **extra: str) -> Any:
        return self.node_parser.makeelement(tag, attrib, nsmap, **extra)

    def getparent(self) -> "_Element | None":
        return self.node_parent

    def getchildren(self) -> list["_Element"]:
        return self.node_children[:]

    def getnext(self) -> "_Element | None":
        return next(self.itersiblings(), None)

    def getprevious(self) -> "_Element | None":
        return next(self.itersiblings(preceding=True), None)

    def itersiblings(self, tag: Any = None, *tags: Any, preceding: bool = False) -> Iterator["_Element"]:
        siblings = [self] if self.node_parent is None else self.node_parent.node_children
        position = siblings.index(self)
        return _with_tags(
            reversed(siblings[:position]) if preceding else siblings[position + 1 :], tag, *tags
        )

    def iterancestors(self, tag: Any = None, *tags: Any) -> Iterator["_Element"]:
        ancestors, element = [], self.node_parent
        while element is not None:
            ancestors.append(element)
            element = element.node_parent
        return _with_tags(ancestors, tag, *tags)

    def iterchildren(self, tag: Any = None, *tags: Any, reversed: bool = False) -> Iterator["_Element"]:
        return _with_tags(self.node_children[:: -1 if reversed else 1], tag, *tags)

    def subtree(self) -> list["_Element"]:
        """This element and its descendants, in the order of the document."""
        found, pending = [], [self]
        while pending:
            found.append(element := pending.pop())
            pending += element.node_children[::-1]
        return found

    def iter(self, tag: Any = None, *tags: Any) -> Iterator["_Element"]:
        return _with_tags(self.subtree(), tag, *tags)

    def iterdescendants(self, tag: Any = None, *tags: Any) -> Iterator["_Element"]:
        return _with_tags(self.subtree()[1:], tag, *tags)

    def itertext(self) -> Iterator[str]:
        if self.node_text and isinstance(self.tag, str):
            yield self.node_text
        for child in self.node_children:
            yield from child.itertext()
            if child.node_tail:
                yield child.node_tail

    def iterfind(self, path: str, namespaces: Mapping[Any, str] | None = None) -> Iterator[Any]:
        prefixes = {prefix or "": uri for prefix, uri in (namespaces or {}).items()}
        yield from cast(Any, ElementPath).iterfind(self, path, prefixes)

    def find(self, path: str, namespaces: Mapping[Any, str] | None = None) -> Any:
        if namespaces or not _is_plain_tag(path):
            return next(self.iterfind(path, namespaces), None)
        try:
            return self.node_children[indexOf(map(_tag_of, self.node_children), path)]
        except ValueError:
            return None

    def findall(self, path: str, namespaces: Mapping[Any, str] | None = None) -> list[Any]:
        if namespaces or not _is_plain_tag(path):
            return list(self.iterfind(path, namespaces))
        return [child for child in self.node_children if child.tag == path]

    def findtext(self, path: str, default: Any = None, namespaces: Mapping[Any, str] | None = None) -> Any:
        found = self.find(path, namespaces)
        return default if found is None else found.node_text or ""

    def xpath(self, path: str, *, namespaces: Mapping[str, str] | None = None) -> Any:
        from .xpath import XPath

        return XPath(path, namespaces=namespaces)(self)
