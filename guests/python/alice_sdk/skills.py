"""The skill library. Grant: `skills`."""

import json
from collections.abc import Sequence
from typing import cast

from ._host import attempt, count, interface
from ._json import encode
from .documents import NewSkill, SkillFile, SkillSummary, ToolOutput


def search(query: str, limit: int = 10) -> list[SkillSummary]:
    """The best match first."""
    return cast("list[SkillSummary]", json.loads(attempt(interface("skills").search, query, count(limit))))


def read(name: str, path: str | None = None) -> SkillFile:
    """A skill's instructions, or its file at `path`."""
    return cast("SkillFile", json.loads(attempt(interface("skills").read, name, path)))


def run(name: str, arguments: Sequence[str] = ()) -> ToolOutput:
    """Runs a skill's script with this addon's `tools` grant."""
    return cast("ToolOutput", json.loads(attempt(interface("skills").run, name, list(arguments))))


def save(skill: NewSkill) -> str:
    """Runs the skill's check, stages the skill if it passes, and returns the check's output."""
    return str(attempt(interface("skills").save, encode(skill)))
