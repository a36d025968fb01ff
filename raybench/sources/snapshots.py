"""Training a generator, and the snapshots that it leaves along the way."""

from __future__ import annotations

import math
import time
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from raybench.errors import DivergedError
from raybench.sources.trained import TrainedSource, Trainer
from raybench.storage.pack import Images, Pack
from raybench.storage.store import Json, Store, make_key
from raybench.storage.task import Cost, ParallelTask, TaskContext

STEPS_BETWEEN_CHECKS = 64


@dataclass(frozen=True)
class Snapshot:
    """The `Sampler` of a generator's weights after so many steps."""

    generator: TrainedSource
    images: Pack
    labels: tuple[int, ...]
    """The classes that it learns."""
    steps: int

    @property
    def key(self) -> str:
        return make_key("snapshot", [GeneratorTraining.version, self.generator, self.images, self.labels, self.steps])

    def keyed(self) -> object:
        """All that decides its images, where `key` is that of its weights."""
        sampling = self.generator.model_dump(mode="json", include=set(self.generator.sampling))
        return [self.key, sampling] if sampling else self.key

    @property
    def kimg(self) -> float:
        return self.steps * self.generator.batch_size / 1000

    def parameters(self) -> dict[str, float]:
        return {f"{self.generator.kind}.kimg": self.kimg}

    def available(self, label: int, count: int) -> int:
        return count

    def sample(self, labels: np.ndarray, seed: int, real: Images, context: TaskContext) -> np.ndarray:
        weights, own_labels = context.store.weights(self.key), np.searchsorted(self.labels, labels)
        return self.generator.sample(weights, own_labels, self.images.size, seed, context.device)

    def training_images(self, store: Store) -> Images:
        """Those of the classes that it learns, labelled from 0."""
        real = self.images.open(store)
        wanted = np.isin(real.labels, self.labels)
        return Images(real.pixels[wanted], np.searchsorted(self.labels, real.labels[wanted]))

    def speed_up(self, context: TaskContext) -> None:
        """Switch on the speed-ups of the context's device that the generator passes the check for."""
        from raybench.nn.speedups import checked
        from raybench.sources.check import generator_check

        if context.device.automatic:
            check = generator_check(self.generator, self.training_images(context.store), len(self.labels), context.size)
            context.device = checked(context.device, check, context.store, context.say)


@dataclass(frozen=True)
class SnapshotResult:
    workers: int = 1
    seconds: float = math.nan
    """Of training until this snapshot, over all workers."""


@dataclass(frozen=True)
class GeneratorTraining(ParallelTask[SnapshotResult]):
    """A training run, or its first part. It is finished when all its snapshots are stored."""

    stage = "generator"
    snapshots: tuple[Snapshot, ...]
    continues: bool = False
    """Whether a longer one may follow, which needs the last checkpoint."""
    start: float = 0
    """The kimg that an earlier part has trained."""

    @staticmethod
    def plan(generator: TrainedSource, images: Pack, labels: tuple[int, ...]) -> GeneratorTraining:
        total = generator.kimg * 1000 / generator.batch_size
        steps = {math.ceil(total * (n + 1) / generator.snapshots) for n in range(generator.snapshots)}
        return GeneratorTraining(tuple(Snapshot(generator, images, labels, step) for step in sorted(steps)))

    def inputs(self) -> Json:
        return {"snapshots": [snapshot.key for snapshot in self.snapshots]}

    def result(self, store: Store) -> SnapshotResult | None:
        finished = all(store.has(snapshot.key) for snapshot in self.snapshots)
        return self.parsed(store.find(self.snapshots[-1].key)) if finished else None

    def cost(self) -> Cost:
        last = self.snapshots[-1]
        settings = make_key("", last.generator.model_copy(update={"seed": 0}))
        return Cost(1000 * (last.kimg - self.start), ("generator", settings), "generator")

    def probe(self) -> GeneratorTraining:
        return GeneratorTraining((replace(self.snapshots[0], steps=1_000_000),))

    def workers(self, gpus: int) -> int:
        generator = self.snapshots[0].generator
        if generator.workers:
            return generator.workers
        for workers in range(gpus, 1, -1):  # the most that can share a batch
            with suppress(ValueError):
                generator.model_validate(generator.model_dump() | {"workers": workers})
                return workers
        return 1

    def run(self, context: TaskContext) -> None:
        store, last = context.store, self.snapshots[-1]
        missing = [snapshot for snapshot in self.snapshots if not store.has(snapshot.key)]
        checkpoint = replace(last, steps=0).key
        last.speed_up(context)
        trainer = last.generator.trainer(last.training_images(store), len(last.labels), context.device)
        state = store.checkpoint(checkpoint)
        if state and missing and state.pop("checkpoint_steps") < missing[0].steps:
            trainer.restore(state)
        start, resumed = time.perf_counter(), trainer.steps
        for snapshot in missing:
            while trainer.steps < snapshot.steps:
                trainer.step()
                context.report(self, trainer.steps / last.steps)
                if trainer.steps % STEPS_BETWEEN_CHECKS == 0:
                    _finite_statistics(trainer)
                # At a snapshot's step, a checkpoint could not be resumed until that snapshot is stored.
                if context.rank == 0 and trainer.steps < snapshot.steps and context.checkpoints.due():
                    self._save(trainer, store, checkpoint)
            statistics = _finite_statistics(trainer) | {"workers": context.size}
            pace = (time.perf_counter() - start) / (trainer.steps - resumed)  # also taken for the steps resumed from
            statistics["seconds"] = pace * trainer.steps * context.size
            if context.rank == 0:
                store.write(snapshot.key, statistics, weights=trainer.snapshot())
        if context.rank == 0 and self.continues and missing:
            self._save(trainer, store, checkpoint)
        elif context.rank == 0:
            store.drop_checkpoint(checkpoint)

    @staticmethod
    def _save(trainer: Trainer, store: Store, checkpoint: str) -> None:
        import torch

        store.save_checkpoint(checkpoint, trainer.state() | {"checkpoint_steps": torch.tensor(trainer.steps)})


def _finite_statistics(trainer: Trainer) -> Json:
    statistics = trainer.statistics()
    for name, value in statistics.items():
        if not math.isfinite(value):
            raise DivergedError(f"the generator's {name} is {value} after {trainer.steps} steps")
    return statistics
