"""The tasks of work on classifiers. None that trains is given the test images."""

from __future__ import annotations

import math
import platform
import time
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from raybench.augment.settings import Transform
from raybench.classify.settings import Train
from raybench.errors import DivergedError
from raybench.nn.settings import Backbone, patched_size
from raybench.sources.added import AddedImages
from raybench.storage.pack import Pack
from raybench.storage.store import Json, make_key
from raybench.storage.task import UNKEYED, Task, TaskContext

if TYPE_CHECKING:
    from raybench.classify.network import Classifier


@dataclass(frozen=True)
class TrainingSpec:
    """All that decides how a classifier's training goes, except where it stops."""

    backbone: Backbone
    train: Train
    real: Pack
    supplies: tuple[AddedImages, ...]
    val: Pack
    metric: str
    positive: int | None
    seed: int
    steps: int
    """Steps per epoch."""
    transform: Transform | None = None

    @property
    def key(self) -> str:
        return make_key("course", self)

    def keyed(self) -> dict[str, object]:
        """An option that is off is left out, so that adding options leaves stored work valid."""
        inputs = vars(self) | {"version": Run.version}
        if (side := patched_size(self.backbone.name, self.real.size)) != self.real.size:
            inputs["enlarged_to"] = side
        return {name: value for name, value in inputs.items() if name != "transform" or value}


def steps_per_epoch(train: Train, whole: int, own: int) -> int:
    """From the images in the whole real training set, and those in a scenario's own, added ones included."""
    images = whole if train.effort == "equal" else own
    return max(math.ceil(images / train.batch_size), math.ceil(train.min_steps / train.epochs))


@dataclass(frozen=True)
class Trial(Task):
    """One setting of a search, trained up to the end of a round. The next round continues from there."""

    stage = "trial"
    course: TrainingSpec
    epochs: int
    continues: bool = field(metadata=UNKEYED)

    def run(self, worker: TaskContext) -> None:
        from raybench.classify.training import Training

        start = time.perf_counter()
        training = Training(self.course, self.epochs, worker, keep_best=False)
        facts = training.finish(partial(worker.report, self)) | {"seconds": time.perf_counter() - start}
        if self.continues:
            training.save()
        worker.store.write(self.key, facts)


@dataclass(frozen=True)
class Run(Task):
    """One seed of a model in a scenario. It stores its best epoch's weights and validation probabilities."""

    stage = "run"
    priority = 0
    course: TrainingSpec
    epochs: int

    def run(self, worker: TaskContext) -> None:
        from raybench.classify.training import Training

        start = time.perf_counter()
        training = Training(self.course, self.epochs, worker, keep_best=True)
        facts = training.finish(partial(worker.report, self))
        facts |= {"seconds": time.perf_counter() - start, "device": worker.device.name, "host": platform.node()}
        arrays = {"probabilities": training.best_probabilities.numpy()}
        worker.store.write(self.key, facts, arrays, training.best_weights)
        worker.store.drop_checkpoint(self.course.key)

    def network(self, worker: TaskContext) -> Classifier:
        """As it was stored."""
        from raybench.classify.network import restore

        course, weights = self.course, worker.store.weights(self.key)
        shape = course.train.head, course.real.size, len(course.real.counts)
        return restore(course.backbone.name, *shape, weights, worker.device)


@dataclass(frozen=True)
class Prediction(Task):
    """A finished run's probabilities for test images."""

    stage = "prediction"
    trained: Run
    images: Pack

    def run(self, worker: TaskContext) -> None:
        from raybench.nn.inference import infer

        logits = infer(self.trained.network(worker), self.images.open(worker.store).pixels, worker.device)
        if not logits.isfinite().all():
            raise DivergedError("the classifier's outputs for test images are not numbers")
        worker.store.write(self.key, {}, {"probabilities": logits.softmax(1).numpy()})


@dataclass(frozen=True)
class Saliency(Task):
    """Where a finished run looks: some maps of `right` and `wrong` predictions, and the share inside the masks."""

    MOST: ClassVar[int] = 100
    SHOWN: ClassVar[int] = 10
    stage = "attention"
    priority = 0
    trained: Run
    images: Pack
    masks: Pack | None
    method: Literal["gradient", "grad-cam"]

    def run(self, worker: TaskContext) -> None:
        from raybench.classify.saliency import attention, overlay, share_inside

        images = self.images.open(worker.store)
        chosen = _spread(np.arange(len(images.labels)), self.MOST)
        pixels = images.pixels[chosen]
        maps, predicted = attention(self.trained.network(worker), pixels, self.method, worker.device)
        right = predicted == images.labels[chosen]
        rows = {name: _spread(np.flatnonzero(at), self.SHOWN) for name, at in (("right", right), ("wrong", ~right))}
        shown = {name: overlay(pixels[at], maps[at], self.method) for name, at in rows.items() if len(at)}
        facts: Json = {"rows": list(shown)}
        if self.masks:
            masks = self.masks.open(worker.store).pixels[chosen, :, :, 0] > 0
            shares = share_inside(maps, masks)
            if (known := np.isfinite(shares) & masks.any((1, 2))).any():
                facts |= {
                    "images": int(known.sum()),
                    "inside": float(shares[known].mean()),
                    "area": masks[known].mean(),
                }
        worker.store.write(self.key, facts, shown)


def _spread(places: np.ndarray, most: int) -> np.ndarray:
    """Evenly spaced, so that every class has its share."""
    return places.take(np.linspace(0, len(places) - 1, min(most, len(places))).round().astype(int))
