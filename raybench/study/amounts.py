"""How many images a scenario asks of a source."""

import re
from collections.abc import Sequence

_AMOUNT = re.compile(r"(?P<balance>balance)?\s*(?:(?P<times>\d{1,9}(?:\.\d{1,17})?)\s*[x×])?|(?P<each>\d{1,12})")


def checked(amount: str) -> str:
    if not amount or not _AMOUNT.fullmatch(amount):
        raise ValueError(f"'{amount:.40}' is not an amount; write 'balance', 'balance 2x', '11x' or '2000'")
    return " ".join(amount.split())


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
