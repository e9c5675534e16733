"""What the operator configured. It needs no grant."""

import json
from typing import Any, cast

from ._host import interface
from .documents import Context


def settings() -> dict[str, Any]:
    """The settings as they were given. `Addon.setting` gives one checked and typed."""
    return cast("dict[str, Any]", json.loads(interface("config").settings()))


def context() -> Context:
    """The instance, the time zone, the mounts, and which secrets are set."""
    return cast("Context", json.loads(interface("config").context()))
