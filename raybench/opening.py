"""How work on a study begins: its images are listed, its folder is claimed, and both are prepared."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console

from raybench.data.dataset import Dataset
from raybench.data.inputs import Inputs, list_inputs
from raybench.data.phantoms import phantoms_in
from raybench.data.pools import read_pools
from raybench.data.prepare import prepare
from raybench.data.scanning import Masks
from raybench.data.settings import PHANTOMS
from raybench.output import Output
from raybench.segment.masking import Drawn, Masking, masking_for
from raybench.stages.experiment import Experiment
from raybench.study.fit import fit
from raybench.study.resolve import resolve
from raybench.study.schema import Study
from raybench.work.progress import Progress
from raybench.work.venue import Venue


@dataclass(frozen=True)
class Opened:
    study: Study
    fitted: list[str]
    """What was chosen for the data and the hardware."""
    inputs: Inputs
    output: Output
    progress: Progress

    def masking(self) -> Masking | None:
        return masking_for(self.inputs, self.study, self.output.local_store, self.progress)

    def prepared(self, drawn: Drawn | None) -> tuple[Dataset, Experiment]:
        """The images audited, split and packed, and the study resolved on them."""
        study, store, masks = self.study, self.output.local_store, drawn.masks if drawn else Masks()
        dataset = prepare(self.inputs, study.data, study.bases, masks, store, self.progress)
        resolved = resolve(study, dataset)
        pools = read_pools(resolved, dataset, store, self.progress)
        return dataset, Experiment(resolved, dataset.classes, dataset.materials, pools)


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
