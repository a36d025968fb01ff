"""How work on a study begins: its images are listed, its results folder is claimed, and it is fitted."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from rich.console import Console

from raybench.data.inputs import Inputs, list_inputs
from raybench.data.phantoms import phantoms_in
from raybench.data.settings import PHANTOMS
from raybench.output import Output
from raybench.progress import Progress
from raybench.study.fit import fit
from raybench.study.schema import Study
from raybench.venue import Venue


class Opened(NamedTuple):
    study: Study
    fitted: list[str]
    """What was chosen for the data and the hardware."""
    inputs: Inputs
    output: Output
    progress: Progress


@contextmanager
def opened(study: Study, venue: Venue, out: str | Path | None, doing: str, quiet: bool) -> Iterator[Opened]:
    output, data = Output.choose(out, study.name, venue.storage), study.data
    inputs = None if data.path == PHANTOMS else list_inputs(data, Path(data.path), ignore=output.folder)
    with output.claimed(), Progress(output.store, Console(stderr=True, quiet=quiet)) as progress:
        progress.say(f"{doing} '{study.name}' on {venue.title}. Data: {data.path}. {output}")
        inputs = inputs or list_inputs(data, phantoms_in(output.folder))
        study, fitted = fit(study, inputs, venue.has_gpu()) if study.fit else (study, [])
        if fitted:
            progress.say("\n  ".join(fitted))
        yield Opened(study, fitted, inputs, output, progress)
