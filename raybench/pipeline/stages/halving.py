"""Successive halving in synchronous rounds, so that the winner does not depend on the order of trials."""

import math
from typing import NamedTuple

FACTOR = 3


class Round(NamedTuple):
    settings: int
    """How many of the best settings so far take part."""
    epochs: int
    """The epoch that they are trained up to."""


def rounds(settings: int, epochs: int, halving: bool) -> list[Round]:
    """27 settings and 9 epochs give (27, 1), (9, 3), (3, 9). Every round trains at least one more epoch."""
    fields = [settings]
    while halving and fields[-1] > FACTOR and len(fields) < epochs:
        fields.append(math.ceil(fields[-1] / FACTOR))
    last = len(fields) - 1
    return [Round(field, max(n + 1, round(epochs / FACTOR ** (last - n)))) for n, field in enumerate(fields)]
