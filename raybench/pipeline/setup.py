"""How work on a study begins: its images are listed, its folder is claimed, and its sizes are fitted."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console

from raybench.data.inputs import Inputs, list_inputs
from raybench.data.phantoms import phantoms_in
from raybench.data.settings import PHANTOMS
from raybench.engine.progress import Progress
from raybench.engine.target import ExecutionTarget
from raybench.results.output import Output
from raybench.study.files import input_files
from raybench.study.fit import fit
from raybench.study.schema import Study


@dataclass(frozen=True)
class SweepSetup:
    study: Study
    fitted: list[str]
    """What was chosen for the data and the hardware."""
    inputs: Inputs
    output: Output
    progress: Progress


@contextmanager
def set_up(
    study: Study, file: Path, target: ExecutionTarget, out: str | Path | None, doing: str, quiet: bool
) -> Iterator[SweepSetup]:
    output = Output.choose(out, study.name, target.storage, [file, *input_files(study)])
    data = study.data
    inputs = None if data.path == PHANTOMS else list_inputs(data, Path(data.path), ignore=output.folder)
    with output.claimed(), Progress(output.store, Console(stderr=True, quiet=quiet)) as progress:
        progress.say(f"{doing} '{study.name}' on {target.title}. Data: {data.path}. {output}")
        inputs = inputs or list_inputs(data, phantoms_in(output.folder))
        study, fitted = fit(study, inputs, target.has_gpu()) if study.fit else (study, [])
        if fitted:
            progress.say("\n  ".join(fitted))
        yield SweepSetup(study, fitted, inputs, output, progress)
