"""`@raybench.source`: a source from a plain function."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

import numpy as np
from pydantic import create_model

from raybench.sources.source import Recipe

F = TypeVar("F", bound=Callable[..., np.ndarray])


class _Function(Recipe):
    function: ClassVar[Callable[..., np.ndarray]]

    def draw(self, real: np.ndarray, count: int, seed: int) -> np.ndarray:
        settings = {name: value for name, value in self if name != "kind"}
        return type(self).function(real, count, seed % 2**32, **settings)  # some generators take no larger seed


def source(kind: str) -> Callable[[F], F]:
    """Make `function(real, count, seed, ...)` in a plug-in a source of this `kind`.

    `real` is one class's training images, uint8 [n, size, size, channel], and it returns `count` images of that form.
    Its further arguments become settings, which can be searched.
    """
    if not isinstance(kind, str):
        raise TypeError('name the kind, as in @raybench.source("rolled")')

    def register(function: F) -> F:
        fields: dict[str, Any] = {"kind": (str, kind)}
        for argument in list(inspect.signature(function, eval_str=True).parameters.values())[3:]:
            if argument.name == "kind" or hasattr(_Function, argument.name):
                raise TypeError(f"a setting cannot be called '{argument.name}'")
            fields[argument.name] = _field(argument)
        settings = create_model(kind, __base__=_Function, __module__=function.__module__, **fields)
        settings.function = function
        settings.__qualname__ = f"{function.__qualname__}.source"  # where pickle finds it
        function.source = settings  # type: ignore[attr-defined]
        return function

    return register


def _field(argument: inspect.Parameter) -> tuple[Any, Any]:
    """Its type and default. A study file is read as text, so only the type can tell what `1` means."""
    if argument.annotation is not argument.empty:
        return argument.annotation, ... if argument.default is argument.empty else argument.default
    if type(argument.default) not in (bool, int, float, str):
        raise TypeError(f"give '{argument.name}' a type, as in `{argument.name}: float`")
    return type(argument.default), argument.default
