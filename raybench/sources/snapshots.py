"""Training a generator, and the snapshots that it leaves along the way."""

from __future__ import annotations

import math
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from raybench.errors import DivergedError
from raybench.sources.source import Generator, Trainer
from raybench.storage.pack import Images, Pack
from raybench.storage.store import Json, Store, make_key
from raybench.storage.task import UNKEYED, ParallelTask, TaskContext

if TYPE_CHECKING:
    from raybench.hardware.device import Device

STEPS_BETWEEN_CHECKS = 64


@dataclass(frozen=True)
class Snapshot:
    """A generator's weights after so many steps."""

    generator: Generator
    images: Pack
    labels: tuple[int, ...]
    """The classes that it learns."""
    steps: int

    @property
    def key(self) -> str:
        return make_key("snapshot", [GeneratorTraining.version, *vars(self).values()])

    def keyed(self) -> str:
        return self.key

    @property
    def kimg(self) -> float:
        return self.steps * self.generator.batch_size / 1000

    def sample(self, labels: np.ndarray, seed: int, store: Store, device: Device) -> np.ndarray:
        own_labels = np.searchsorted(self.labels, labels)
        return self.generator.sample(store.weights(self.key), own_labels, self.images.size, seed, device)


@dataclass(frozen=True)
class GeneratorTraining(ParallelTask):
    """A training run, or its first part. It is finished when all its snapshots are stored."""

    stage = "generator"
    snapshots: tuple[Snapshot, ...]
    continues: bool = field(default=False, metadata=UNKEYED)
    """Whether a longer one may follow, which needs the last checkpoint."""

    @staticmethod
    def plan(generator: Generator, images: Pack, labels: tuple[int, ...]) -> GeneratorTraining:
        total = generator.kimg * 1000 / generator.batch_size
        steps = {math.ceil(total * (n + 1) / generator.snapshots) for n in range(generator.snapshots)}
        return GeneratorTraining(tuple(Snapshot(generator, images, labels, step) for step in sorted(steps)))

    def result(self, store: Store) -> Json | None:
        return store.find(self.snapshots[-1].key) if all(store.has(s.key) for s in self.snapshots) else None

    def workers(self, gpus: int) -> int:
        generator = self.snapshots[0].generator
        if generator.workers:
            return generator.workers
        for workers in range(gpus, 1, -1):  # the most that can share a batch
            with suppress(ValueError):
                generator.model_validate(generator.model_dump() | {"workers": workers})
                return workers
        return 1

    def run(self, worker: TaskContext) -> None:
        store, last = worker.store, self.snapshots[-1]
        missing = [snapshot for snapshot in self.snapshots if not store.has(snapshot.key)]
        checkpoint = replace(last, steps=0).key
        trainer = self._trainer(worker)
        state = store.checkpoint(checkpoint)
        if state and missing and state.pop("checkpoint_steps") < missing[0].steps:
            trainer.restore(state)
        start, resumed = time.perf_counter(), trainer.steps
        for snapshot in missing:
            while trainer.steps < snapshot.steps:
                trainer.step()
                worker.report(self, trainer.steps / last.steps)
                if trainer.steps % STEPS_BETWEEN_CHECKS == 0:
                    _sound_facts(trainer)
                # At a snapshot's step, a checkpoint could not be resumed until that snapshot is stored.
                if worker.rank == 0 and trainer.steps < snapshot.steps and worker.checkpoints.due():
                    self._save(trainer, store, checkpoint)
            facts = _sound_facts(trainer) | {"workers": worker.size}
            pace = (time.perf_counter() - start) / (trainer.steps - resumed)  # also taken for the steps resumed from
            facts["seconds"] = pace * trainer.steps * worker.size
            if worker.rank == 0:
                store.write(snapshot.key, facts, weights=trainer.snapshot())
        if worker.rank == 0 and self.continues and missing:
            self._save(trainer, store, checkpoint)
        elif worker.rank == 0:
            store.drop_checkpoint(checkpoint)

    def _trainer(self, worker: TaskContext) -> Trainer:
        first = self.snapshots[0]
        real = first.images.open(worker.store)
        wanted = np.isin(real.labels, first.labels)
        images = Images(real.pixels[wanted], np.searchsorted(first.labels, real.labels[wanted]))
        return first.generator.trainer(images, len(first.labels), worker.device)

    @staticmethod
    def _save(trainer: Trainer, store: Store, checkpoint: str) -> None:
        import torch

        store.save_checkpoint(checkpoint, trainer.state() | {"checkpoint_steps": torch.tensor(trainer.steps)})


def _sound_facts(trainer: Trainer) -> Json:
    facts = trainer.facts()
    for name, value in facts.items():
        if not math.isfinite(value):
            raise DivergedError(f"the generator's {name} is {value} after {trainer.steps} steps")
    return facts
