"""Splits a docstring in Google's, NumPy's or Sphinx's style into its description and its parameters'."""

import inspect
import re

_NAMES = "Args|Arguments|Parameters|Attributes"
_GOOGLE = re.compile(rf"^(?:{_NAMES}): *\n((?:[ \t]+.*\n|\n)+)", re.MULTILINE)
_NUMPY = re.compile(rf"^(?:{_NAMES}) *\n-{{3,}} *\n((?:(?!.+\n-{{3,}}).*\n)+)", re.MULTILINE)
_SPHINX = re.compile(r"^:(param|type) +(?:[^:\n]* )?(\w+):(.*\n(?:[ \t]+.*\n)*)", re.MULTILINE)

_GOOGLE_ENTRY = re.compile(r"^(\w+)(?: *\(.*?\))? *:(.*\n(?:[ \t]+.*\n)*)", re.MULTILINE)
_NUMPY_ENTRY = re.compile(r"^(\w+)(?: *:.*)?\n((?:[ \t]+.*\n)+)", re.MULTILINE)


def parse(docstring: str | None) -> tuple[str, dict[str, str]]:
    text = inspect.cleandoc(docstring or "") + "\n"
    entries = [(name, about) for kind, name, about in _SPHINX.findall(text) if kind == "param"]
    for section, entry in ((_GOOGLE, _GOOGLE_ENTRY), (_NUMPY, _NUMPY_ENTRY)):
        for body in section.findall(text):
            entries += entry.findall(inspect.cleandoc("\n" + body) + "\n")
        text = section.sub("", text)
    return _SPHINX.sub("", text).strip(), {name: " ".join(about.split()) for name, about in entries}
