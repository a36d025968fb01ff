"""A source as the study file gives it: one setting of its parameters, or a grid of them to search."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import product
from typing import Any

from raybench.errors import suggest
from raybench.sources import KINDS
from raybench.sources.source import Generator, Source

MOST_POINTS = 10_000


@dataclass(frozen=True)
class Space:
    points: tuple[Source, ...]
    searched: tuple[str, ...] = ()
    """The parameters that were given as grids."""

    @staticmethod
    def parse(given: Any) -> Space:
        if not isinstance(given, dict) or "kind" not in given:
            raise ValueError(f"a source needs a `kind`: {', '.join(KINDS)}")
        kind = KINDS.get(str(given["kind"]))
        if kind is None:
            raise ValueError(f"unknown kind '{given['kind']}'; {suggest(str(given['kind']), KINDS)}")
        grids = {name: _grid(name, value) for name, value in given.items() if isinstance(value, dict)}
        if grids and issubclass(kind, Generator):
            raise ValueError("a generator cannot have a grid; make each setting a source of its own")
        if math.prod(map(len, grids.values())) > MOST_POINTS:
            raise ValueError(f"the grid has more than {MOST_POINTS:,} points")
        settings = (given | dict(zip(grids, values, strict=True)) for values in product(*grids.values()))
        return Space(tuple(dict.fromkeys(kind.model_validate(point) for point in settings)), tuple(grids))

    def written(self) -> dict[str, Any]:
        """The inverse of `parse`, with defaults filled in."""
        values = {name: dict.fromkeys(getattr(point, name) for point in self.points) for name in self.searched}
        first = self.points[0].model_dump(mode="json")
        return {"kind": first["kind"]} | first | {name: {"grid": list(grid)} for name, grid in values.items()}


def _grid(name: str, given: dict[str, Any]) -> list[Any]:
    if list(given) != ["grid"] or not isinstance(given["grid"], list) or not given["grid"]:
        raise ValueError(f"write '{name}' as one value, or as {{grid: [first, second, ...]}}")
    return given["grid"]
