"""Replaces functions of other modules."""

import functools
import sys
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

from . import importer

Function = Callable[..., Any]


class _BuiltIn(staticmethod[..., Any]):
    """Like a built-in function, it does not bind when it is put in a class, and is pickled by its name."""

    def __init__(self, module: ModuleType, name: str, function: Function) -> None:
        super().__init__(function)
        vars(self).update(__module__=module.__name__, __name__=name, __qualname__=name)

    def __reduce__(self) -> str:
        return self.__name__

    def __repr__(self) -> str:
        return f"<built-in function {self.__name__}>"


def put(owner: object, name: str, function: Function) -> None:
    setattr(owner, name, _BuiltIn(owner, name, function) if isinstance(owner, ModuleType) else function)


def replaces(owner: object, *names: str) -> Callable[[Function], Function]:
    """Puts the decorated function in place of each of `names`. Its first argument is what it replaces."""

    def decorate(function: Function) -> Function:
        for name in names:
            original = getattr(owner, name)
            (setattr if isinstance(original, FunctionType) else put)(owner, name, _wrap(function, original))
        return function

    return decorate


def _wrap(function: Function, original: Function) -> Function:
    @functools.wraps(original)
    def replacement(*arguments: Any, **options: Any) -> Any:
        return function(original, *arguments, **options)

    return replacement


def adapts(module: str) -> Callable[[Function], Function]:
    """Calls the decorated function with that module, whenever it has been run."""

    def decorate(function: Function) -> Function:
        importer.adapters[module] = function
        if module in sys.modules:
            function(sys.modules[module])
        return function

    return decorate
