"""Parses and serialises XML, as `lxml.etree` does."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NoReturn
from xml.parsers import expat

from .tree import XML_NAMESPACE, Namespaces, _Element, free_prefix, split_name, usual_prefixes
from .xpath import XPath

__all__ = [
    "ElementBase",
    "ElementNamespaceClassLookup",
    "XMLParser",
    "XPath",
    "_Element",
    "fromstring",
    "tostring",
]

_SPACE = f"{{{XML_NAMESPACE}}}space"
_IN_TEXT = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"})
_IN_ATTRIBUTE = _IN_TEXT | str.maketrans({'"': "&quot;", "\n": "&#10;", "\t": "&#9;"})

#: The tags of a comment and of a processing instruction. Each gives the markup for the node's text.
_COMMENT, _INSTRUCTION = "<!--{}-->".format, "<?{}?>".format


class XMLSyntaxError(SyntaxError):
    pass


class ElementBase(_Element):
    pass


class ElementNamespaceClassLookup:
    def __init__(self) -> None:
        self._classes: dict[str, dict[str | None, type[_Element]]] = defaultdict(dict)

    def get_namespace(self, namespace: str | None) -> dict[str | None, type[_Element]]:
        return self._classes[namespace or ""]

    def class_of(self, tag: str) -> type[_Element]:
        namespace, local = split_name(tag)
        classes = self._classes[namespace]
        return classes.get(local) or classes.get(None, _Element)


class XMLParser:
    def __init__(self, *, remove_blank_text: bool = False, resolve_entities: bool = False) -> None:
        self.removes_blank_text = remove_blank_text
        self.lookup = ElementNamespaceClassLookup()

    def set_element_class_lookup(self, lookup: ElementNamespaceClassLookup) -> None:
        self.lookup = lookup

    def makeelement(
        self, tag: str, attrib: Mapping[str, str] | None = None, nsmap: Namespaces | None = None, **extra: str
    ) -> _Element:
        element = self.lookup.class_of(tag)(tag, {}, dict(nsmap or {}), self)
        for name, value in {**(attrib or {}), **extra}.items():
            element.set(name, value)
        return element


class _Builder:
    """Takes expat's events."""

    def __init__(self, parser: XMLParser) -> None:
        self._parser = parser
        self.document = self._open = _Element(None, {}, {}, parser)
        self._declared: Namespaces = {}
        self.pieces: list[str] = []

    def declare(self, prefix: str | None, namespace: str | None) -> None:
        self._declared[prefix] = namespace or ""
        if prefix and namespace:
            usual_prefixes.setdefault(namespace, prefix)

    def _is_ignorable(self, text: str, is_closing: bool) -> bool:
        """libxml2's rule for white space that only lays out the markup."""
        element = self._open
        if text.strip(" \t\r\n") or element.node_text or is_closing and not element.node_children:
            return False
        settings = (one.attrib[_SPACE] for one in (element, *element.iterancestors()) if _SPACE in one.attrib)
        return next(settings, None) != "preserve"

    def _place_text(self, is_closing: bool) -> None:
        text = "".join(self.pieces)
        self.pieces.clear()
        if self._parser.removes_blank_text and self._is_ignorable(text, is_closing):
            return
        if self._open.node_children:
            self._open.node_children[-1].node_tail = text
        else:
            self._open.node_text = text

    def _add(self, node: _Element) -> None:
        if self.pieces:
            self._place_text(is_closing=False)
        self._open.node_children.append(node)
        node.node_parent = self._open

    def start(self, name: str, attributes: dict[str, str]) -> None:
        tag = "{" + name if "}" in name else name
        named = {"{" + key if "}" in key else key: value for key, value in attributes.items()}
        element = self._parser.lookup.class_of(tag)(tag, named, self._declared, self._parser)
        self._declared = {}
        self._add(element)
        self._open = element

    def end(self, _: str) -> None:
        if self.pieces:
            self._place_text(is_closing=True)
        assert self._open.node_parent is not None
        self._open = self._open.node_parent

    def other(self, tag: object, text: str) -> None:
        node = _Element(tag, {}, {}, self._parser)
        node.node_text = text
        self._add(node)


def _refuse_entity(*_: object) -> NoReturn:
    raise XMLSyntaxError("the document declares an entity, which Office files may not")


def fromstring(text: str | bytes, parser: XMLParser | None = None) -> _Element:
    builder, reader = _Builder(parser or XMLParser()), expat.ParserCreate(namespace_separator="}")
    reader.buffer_text = True
    reader.StartNamespaceDeclHandler = builder.declare
    reader.StartElementHandler = builder.start
    reader.EndElementHandler = builder.end
    reader.CharacterDataHandler = builder.pieces.append
    reader.CommentHandler = lambda comment: builder.other(_COMMENT, comment)
    reader.ProcessingInstructionHandler = lambda target, data: builder.other(_INSTRUCTION, f"{target} {data}")
    reader.EntityDeclHandler = _refuse_entity
    try:
        reader.Parse(text, True)
    except expat.ExpatError as error:
        raise XMLSyntaxError(str(error)) from None
    root = next(builder.document.iterchildren("*"))
    root.node_parent = None
    return root


class _Scope:
    """The declarations in force, and the names that have been spelled with them."""

    def __init__(self, namespaces: Namespaces) -> None:
        self.namespaces = namespaces
        self._spelled: dict[tuple[str, bool], str] = {}

    def spell(self, name: str, is_attribute: bool) -> str | None:
        """`None` means that a declaration is lacking."""
        if known := self._spelled.get((name, is_attribute)):
            return known
        namespace, local = split_name(name)
        if not namespace:
            return local if is_attribute or not self.namespaces.get(None) else None
        for prefix, other in self.namespaces.items():
            if other == namespace and (prefix or not is_attribute):
                return self._spelled.setdefault(
                    (name, is_attribute), f"{prefix}:{local}" if prefix else local
                )
        return None


def _write(
    element: _Element, declared: Namespaces, scope: _Scope, indent: str | None, out: list[str]
) -> None:
    if not isinstance(element.tag, str):
        out.append(element.tag(element.node_text))
        return
    added = {prefix: uri for prefix, uri in declared.items() if scope.namespaces.get(prefix, "") != uri}
    if added:
        scope = _Scope(scope.namespaces | added)
    names: list[str] = []
    for name in (element.tag, *element.attrib):
        while (spelled := scope.spell(name, is_attribute=bool(names))) is None:
            namespace = split_name(name)[0]
            added[free_prefix(namespace, scope.namespaces) if namespace else None] = namespace
            scope = _Scope(scope.namespaces | added)
        names.append(spelled)
    out.append(f"<{names[0]}")
    for prefix, namespace in added.items():
        out.append(f' {f"xmlns:{prefix}" if prefix else "xmlns"}="{namespace.translate(_IN_ATTRIBUTE)}"')
    for name, value in zip(names[1:], element.attrib.values(), strict=True):
        out.append(f' {name}="{value.translate(_IN_ATTRIBUTE)}"')
    children = element.node_children
    if element.node_text is None and not children:
        out.append("/>")
        return
    out.append(">" + (element.node_text or "").translate(_IN_TEXT))
    if indent and (not children or element.node_text or any(child.node_tail for child in children)):
        indent = None
    for child in children:
        if indent:
            out.append(indent + "  ")
        _write(child, child.node_declared, scope, indent and indent + "  ", out)
        if child.node_tail:
            out.append(child.node_tail.translate(_IN_TEXT))
    out.append(f"{indent or ''}</{names[0]}>")


def tostring(
    element: _Element, *, encoding: Any = None, pretty_print: bool = False, standalone: bool | None = None
) -> str | bytes:
    out: list[str] = []
    _write(element, element.nsmap, _Scope({"xml": XML_NAMESPACE}), "\n" if pretty_print else None, out)
    text = "".join(out) + (element.node_tail or "").translate(_IN_TEXT) + "\n" * pretty_print
    if encoding in (str, "unicode"):
        return text
    encoding = encoding or "ASCII"
    if standalone is not None or encoding.upper() not in ("ASCII", "UTF-8"):
        alone = "" if standalone is None else f" standalone='{'yes' if standalone else 'no'}'"
        text = f"<?xml version='1.0' encoding='{encoding}'{alone}?>\n{text}"
    return text.encode(encoding, "xmlcharrefreplace")
