"""Write an addon for Alice: declare an `Addon` named `addon` in src/addon.py, and add to it."""

from . import (
    catalog,
    config,
    http,
    memory,
    metadata,
    notify,
    programs,
    repository,
    runtime,
    schedule,
    skills,
    store,
    websocket,
)
from ._addon import Addon
from ._connector import Connector
from ._failure import Failure
from ._output import File, Output
from ._setting import Setting

__all__ = [
    "Addon",
    "Connector",
    "Failure",
    "File",
    "Output",
    "Setting",
    "catalog",
    "config",
    "http",
    "memory",
    "metadata",
    "notify",
    "programs",
    "repository",
    "runtime",
    "schedule",
    "skills",
    "store",
    "websocket",
]
