"""The errors that are shown to users, and the wording they share."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class InputError(Exception):
    """The study, the data or an argument cannot be used. The message names the cause."""


class DivergedError(Exception):
    """Training produced a value that is not a finite number."""


class EngineError(Exception):
    """Work cannot go on: Ray has stopped or cannot be reached, or the disk is full."""


class IncompleteError(Exception):
    """Some of a sweep's work failed. The results of the rest are written, and name the failures."""


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:300] or type(error).__name__


def suggest(given: str, choices: Iterable[str]) -> str:
    """Point from a mistyped name to the nearest valid one, or else to all of them."""
    names = list(choices)
    nearest = get_close_matches(given, names, n=1)
    return f"did you mean '{nearest[0]}'?" if nearest else f"the choices are: {some(names) or 'none'}"


def some(items: Sequence[str], limit: int = 20, separator: str = ", ") -> str:
    """List the first few items and count the rest."""
    rest = [f"and {len(items) - limit} more"] if len(items) > limit else []
    return separator.join([*items[:limit], *rest])
