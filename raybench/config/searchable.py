"""Settings in which a grid or a range can stand in for a value."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from pydantic import (
    ModelWrapValidatorHandler,
    PrivateAttr,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from raybench.config.settings import Settings


@dataclass(frozen=True)
class Dimension:
    """What a search may choose for one setting."""

    values: tuple[Any, ...]
    """All of a grid, or the two ends of a range."""
    form: str = "grid"
    """`grid`, `range` for any number, or `integers`."""
    log: bool = False

    def written(self) -> dict[str, Any]:
        return {self.form: list(self.values)} | ({"log": True} if self.log else {})


def grid_size(dimensions: Mapping[str, Dimension]) -> float:
    """Infinite if there is a range among them."""
    return math.prod(len(each.values) if each.form == "grid" else math.inf for each in dimensions.values())


class Searchable(Settings):
    """A searched setting holds its first value until `at` gives it another."""

    unsearchable: ClassVar[tuple[str, ...] | None] = ()
    """The settings that take one value only, or None if all do."""
    _searched: dict[str, Dimension] = PrivateAttr({})

    @property
    def searched(self) -> dict[str, Dimension]:
        return self._searched

    def at(self, values: dict[str, Any]) -> Self:
        """These settings at one point of their search."""
        return self._with(values, {})

    def overridden(self, other: Searchable) -> Self:
        """These settings, but for those that were given in `other`."""
        given = other.model_fields_set & set(type(self).model_fields)
        kept = {name: dimension for name, dimension in self.searched.items() if name not in given}
        return self._with({name: getattr(other, name) for name in given}, kept | other.searched)

    def _with(self, values: dict[str, Any], searched: dict[str, Dimension]) -> Self:
        changed = self.model_copy(update=values)
        changed._searched = searched
        return changed

    @model_validator(mode="wrap")
    @classmethod
    def _find_dimensions(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(given, dict):
            return validate(given)
        # In the order of the fields, so that a search does not depend on how its file is arranged.
        written = {name: _parse(name, given[name]) for name in cls.model_fields if isinstance(given.get(name), dict)}
        if refused := [name for name in written if cls.unsearchable is None or name in cls.unsearchable]:
            raise ValueError(f"'{refused[0]}' takes one value, and cannot be searched")
        first = given | {name: dimension.values[0] for name, dimension in written.items()}
        searched = {}
        for name, dimension in written.items():
            values = (getattr(validate(first | {name: value}), name) for value in dimension.values)
            searched[name] = _checked(name, tuple(dict.fromkeys(values)), dimension)
        settings = validate(first)
        settings._searched = searched
        return settings

    @model_serializer(mode="wrap")
    def _write_dimensions(self, write: SerializerFunctionWrapHandler) -> Any:
        written = write(self)
        return written | {name: each.written() for name, each in self.searched.items() if name in written}


def _parse(name: str, given: dict[str, Any]) -> Dimension:
    log = str(given.get("log", False)).lower()
    match [item for item in given.items() if item[0] != "log"]:
        case [("grid", [_, *_] as values)] if "log" not in given:
            return Dimension(tuple(values))
        case [("range" | "integers" as form, [_, _] as ends)] if log in ("true", "false"):
            return Dimension(tuple(ends), form, log == "true")
    raise ValueError(
        f"write '{name}' as one value, as {{grid: [first, second, ...]}}, as {{range: [low, high]}} "
        "or as {integers: [low, high]}; the last two may add `log: true`"
    )


def _checked(name: str, values: tuple[Any, ...], written: Dimension) -> Dimension:
    """`written` with its values as the setting has converted them."""
    if written.form == "grid":
        return Dimension(values)
    low, high = values[0], values[-1]
    if type(low) not in (int, float) or not low < high or (written.log and low <= 0):
        raise ValueError(f"the range of '{name}' must run from a number{' above 0' * written.log} to a higher one")
    if written.form == "range" and isinstance(low, float):
        return Dimension(values, "range", written.log)
    if low != int(low) or high != int(high):
        raise ValueError(f"the `integers` of '{name}' must run between whole numbers")
    return Dimension(values, "integers", written.log)
