"""Writing the page, the figures and the tables into a folder."""

from __future__ import annotations

from pathlib import Path

from raybench.output import replace
from raybench.report.html import render
from raybench.results import Results


def write_report(results: Results, folder: Path, share: bool = False) -> None:
    replace(folder / "report.html", render(results).encode())
