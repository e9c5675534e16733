"""The `skill` world: a tool with instructions."""

from tool import Manifest, Tools
from wit_world import exports

__all__ = ["Instructions", "Manifest", "Tools"]


class Instructions(exports.Instructions):
    def body(self) -> str:
        return "Call `count` to count."
