"""The progress of a running or stopped sweep."""

from __future__ import annotations

from rich.console import Console

from raybench.engine.progress import render
from raybench.engine.status import read_status
from raybench.errors import InputError
from raybench.results.output import Output


def main(out: str) -> None:
    if (status := read_status(Output.store_of(out, "latest"))) is None:
        raise InputError(f"no sweep has run in {out}")
    failures = f" ({len(status['failures'])} tasks)" if status["failures"] else ""
    Console().print(f"State: {status['state']}{failures}", render(status), highlight=False)
