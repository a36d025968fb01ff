"""The units of work on classifiers. None that trains is given the test images."""

from __future__ import annotations

import math
import platform
import time
from dataclasses import dataclass, field
from functools import partial

from raybench.classify.settings import Backbone, Train
from raybench.data.pack import Pack
from raybench.errors import DivergedError
from raybench.sources.supply import Supply
from raybench.store import make_key
from raybench.unit import UNKEYED, Unit, Worker


@dataclass(frozen=True)
class Course:
    """All that decides how a classifier's training goes, except where it stops."""

    backbone: Backbone
    train: Train
    real: Pack
    supplies: tuple[Supply, ...]
    val: Pack
    metric: str
    positive: int | None
    seed: int

    @property
    def steps(self) -> int:
        """Steps per epoch."""
        return steps_per_epoch(self.train, sum(self.real.counts), sum(sum(s.counts) for s in self.supplies))

    @property
    def key(self) -> str:
        return make_key("course", self)

    def keyed(self) -> dict[str, object]:
        train = self.train.model_dump(exclude={"epochs", "effort", "min_steps"})  # these act through `steps`
        return vars(self) | {"train": train, "steps": self.steps, "version": Run.version}


def steps_per_epoch(train: Train, real: int, added: int) -> int:
    images = real if train.effort == "equal" else real + added
    return max(math.ceil(images / train.batch_size), math.ceil(train.min_steps / train.epochs))


@dataclass(frozen=True)
class Trial(Unit):
    """One setting of a search, trained up to the end of a round. The next round continues from there."""

    stage = "trial"
    course: Course
    epochs: int
    continues: bool = field(metadata=UNKEYED)

    def run(self, worker: Worker) -> None:
        from raybench.classify.training import Training

        training = Training(self.course, self.epochs, worker, keep_best=False)
        facts = training.finish(partial(worker.report, self))
        if self.continues:
            training.save()
        worker.store.write(self.key, facts)


@dataclass(frozen=True)
class Run(Unit):
    """One seed of a model in a scenario. It stores its best epoch's weights and validation probabilities."""

    stage = "run"
    urgency = 0
    course: Course
    epochs: int

    def run(self, worker: Worker) -> None:
        from raybench.classify.training import Training

        start = time.perf_counter()
        training = Training(self.course, self.epochs, worker, keep_best=True)
        facts = training.finish(partial(worker.report, self))
        facts |= {"seconds": time.perf_counter() - start, "device": worker.device.name, "host": platform.node()}
        arrays = {"probabilities": training.best_probabilities.numpy()}
        worker.store.write(self.key, facts, arrays, training.best_weights)
        worker.store.drop_checkpoint(self.course.key)


@dataclass(frozen=True)
class Prediction(Unit):
    """A finished run's probabilities for test images."""

    stage = "prediction"
    trained: Run
    images: Pack

    def run(self, worker: Worker) -> None:
        from raybench.classify.network import Classifier, infer, place

        course = self.trained.course
        blank = Backbone(name=course.backbone.name, weights="none")
        network = Classifier(blank, course.train.head, course.real.size, len(course.real.counts))
        network.load_state_dict(worker.store.weights(self.trained.key))
        place(network, worker.device)
        logits = infer(network, self.images.open(worker.store).pixels, worker.device)
        if not logits.isfinite().all():
            raise DivergedError("the classifier's outputs for test images are not numbers")
        worker.store.write(self.key, {}, {"probabilities": logits.softmax(1).numpy()})
