"""The images that one source adds to a training set."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from raybench.seeds import derive
from raybench.sources.source import Sampler
from raybench.storage.pack import Images, Pack
from raybench.storage.store import Json
from raybench.storage.task import Done, Task, TaskContext

EXAMPLES_PER_CLASS = 10


@dataclass(frozen=True)
class AddedImages:
    source: Sampler
    counts: tuple[int, ...]
    """Images per class."""

    def keyed(self) -> Json:
        return {"source": self.source, "counts": self.counts}

    def draw(self, real: Images, seed: int, context: TaskContext) -> Images:
        labels = np.repeat(np.arange(len(self.counts)), self.counts)
        return Images(self.source.sample(labels, seed, real, context), labels)


@dataclass(frozen=True)
class Examples(Task[Done]):
    """A few of a source's images, for the report."""

    stage = "examples"
    added: AddedImages
    real: Pack

    def inputs(self) -> Json:
        return {"supply": self.added, "real": self.real}

    def run(self, context: TaskContext) -> None:
        images = self.added.draw(self.real.open(context.store), derive("examples"), context)
        self.save(context, Done(), {"pixels": images.pixels, "labels": images.labels})
