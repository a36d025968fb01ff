"""How many images a scenario asks of a source."""

import re
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

_AMOUNT = re.compile(r"(?P<balance>balance)?\s*(?:(?P<times>\d{1,9}(?:\.\d{1,17})?)\s*[x×])?|(?P<each>\d{1,12})")


def _read(given: Any) -> tuple[str, ...]:
    grid = given["grid"] if isinstance(given, dict) and set(given) == {"grid"} else [given]
    if not isinstance(grid, list) or not grid:
        raise ValueError("write a grid of amounts as {grid: [0.5x, 1x, 4x]}")
    for amount in map(str, grid):
        if not amount or not _AMOUNT.fullmatch(amount):
            raise ValueError(f"'{amount:.40}' is not an amount; write 'balance', 'balance 2x', '11x' or '2000'")
    return tuple(dict.fromkeys(" ".join(str(amount).split()) for amount in grid))


def _written(grid: tuple[str, ...]) -> str | dict[str, list[str]]:
    return {"grid": list(grid)} if len(grid) > 1 else grid[0]


Amounts = Annotated[tuple[str, ...], PlainValidator(_read), PlainSerializer(_written)]
"""One amount, or a grid of them."""


def additions(amount: str, counts: Sequence[int]) -> tuple[int, ...]:
    """The images that `amount` adds to each class, given how many real ones each has."""
    parts = _AMOUNT.fullmatch(amount)
    assert parts
    if parts["each"]:
        return tuple(int(parts["each"]) for _ in counts)
    times = float(parts["times"] or 1)
    if parts["balance"]:
        return tuple(max(0, round(times * max(counts)) - count) for count in counts)
    return tuple(round(times * count) for count in counts)
