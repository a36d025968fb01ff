"""The errors that are shown to users, and the wording they share."""

import sys
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from traceback import walk_tb

PLUGIN_MODULE = "raybench_plugin_"
"""How the name of a plug-in's module begins."""


class InputError(Exception):
    """The study, the data or an argument cannot be used. The message names the cause."""


class DivergedError(Exception):
    """Training produced a value that is not a finite number."""


class EngineError(Exception):
    """Work cannot go on: Ray has stopped or cannot be reached, or the disk is full."""


class IncompleteError(Exception):
    """Some of a sweep's work failed. The results of the rest are written, and name the failures."""


def first_line(error: BaseException) -> str:
    """An error in one line. One that arose in a plug-in begins with its file, line and type."""
    message = str(error.msg if isinstance(error, SyntaxError) else error).strip().partition("\n")[0][:300]
    if location := plugin_line(error):
        return f"{location}: {type(error).__name__}: {message}".removesuffix(": ")
    return message or type(error).__name__


def plugin_line(error: BaseException) -> str | None:
    """The last line of a plug-in that `error` passed through, such as `mine.py, line 12`."""
    if isinstance(error, SyntaxError) and error.lineno:
        return f"{error.filename}, line {error.lineno}"
    for frame, line in reversed(list(walk_tb(error.__traceback__))):
        if frame.f_globals.get("__name__", "").startswith(PLUGIN_MODULE):
            return f"{frame.f_code.co_filename}, line {line}"
    return None


def suggest(given: str, choices: Iterable[str]) -> str:
    """Point from a mistyped name to the nearest valid one, or else to all of them."""
    names = list(choices)
    nearest = get_close_matches(given, names, n=1)
    return f"did you mean '{nearest[0]}'?" if nearest else f"the choices are: {some(names) or 'none'}"


def some(items: Sequence[str], limit: int = 20, separator: str = ", ") -> str:
    """List the first few items and count the rest."""
    rest = [f"and {len(items) - limit} more"] if len(items) > limit else []
    return separator.join([*items[:limit], *rest])


def check_platform() -> None:
    if sys.platform == "win32":
        raise InputError("Windows is supported only inside WSL 2: run `wsl --install`, and install raybench there")
