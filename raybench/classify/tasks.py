"""The tasks on classifiers. None that trains is given the test images."""

from __future__ import annotations

import platform
import time
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from raybench.classify.spec import TrainingResult, TrainingSpec
from raybench.errors import DivergedError
from raybench.storage.pack import Pack
from raybench.storage.store import Json, Store
from raybench.storage.task import INFERENCE, Cost, Done, Task, TaskContext

if TYPE_CHECKING:
    from raybench.classify.network import Classifier
    from raybench.classify.training import Training

PROBE_STEPS = 1000


@dataclass(frozen=True)
class Fit(Task[TrainingResult]):
    """Training a classifier up to an epoch."""

    spec: TrainingSpec
    epochs: int
    start: int = field(default=0, kw_only=True)
    """The epochs that an earlier task has trained."""

    def inputs(self) -> Json:
        return {"course": self.spec, "epochs": self.epochs}

    def cost(self) -> Cost:
        epoch = self.spec.steps * self.spec.train.batch_size + sum(self.spec.val.counts) * INFERENCE
        return self.spec.cost((self.epochs - self.start) * epoch)

    def probe(self) -> Run:
        return Run(replace(self.spec, added=(), added_only=False, steps=PROBE_STEPS), epochs=1)

    def parameters(self) -> dict[str, str | float]:
        spec = self.spec
        parameters = {"model": spec.backbone.name, **dict(spec.train), "epochs": self.epochs, "steps": spec.steps}
        for added in spec.added:
            parameters |= added.source.parameters()
        parameters["added"] = sum(sum(added.counts) for added in spec.added)
        return {name: value for name, value in parameters.items() if isinstance(value, str | int | float)}

    def scores(self, store: Store) -> list[dict[str, float]]:
        return [asdict(epoch) for epoch in (self.result(store) or TrainingResult()).epochs]

    def _train(self, context: TaskContext, keep_best: bool) -> tuple[Training, TrainingResult]:
        from raybench.classify.training import Training

        start = time.perf_counter()
        training = Training(self.spec, self.epochs, context, keep_best)
        result = training.finish(partial(context.report, self))
        seconds = time.perf_counter() - start
        return training, replace(result, seconds=seconds, device=context.device.name, host=platform.node())


@dataclass(frozen=True)
class Trial(Fit):
    """One setting of a search, trained up to the end of a round."""

    stage = "trial"
    continues: bool
    """Whether another round may follow, which needs its checkpoint."""

    def run(self, context: TaskContext) -> None:
        training, result = self._train(context, keep_best=False)
        if self.continues:
            training.save()
        self.save(context, result)


@dataclass(frozen=True)
class Run(Fit):
    """One seed of a model in a scenario. It stores the kept epoch's weights and validation probabilities."""

    stage = "run"
    priority = 0

    def run(self, context: TaskContext) -> None:
        training, result = self._train(context, keep_best=True)
        self.save(context, result, {"probabilities": training.best_probabilities.numpy()}, training.best_weights)
        context.store.drop_checkpoint(self.spec.key)

    def network(self, context: TaskContext) -> Classifier:
        """As it was stored."""
        from raybench.classify.network import restore

        spec, weights = self.spec, context.store.weights(self.key)
        classes = len(spec.real.counts)
        return restore(spec.backbone.name, spec.train.head, spec.real.size, classes, weights, context.device)


@dataclass(frozen=True)
class Prediction(Task[Done]):
    """A finished run's probabilities for test images."""

    stage = "prediction"
    trained: Run
    images: Pack

    def inputs(self) -> Json:
        return {"trained": self.trained, "images": self.images}

    def cost(self) -> Cost:
        return self.trained.spec.cost(sum(self.images.counts) * INFERENCE)

    def probe(self) -> Run:
        return self.trained.probe()

    def run(self, context: TaskContext) -> None:
        from raybench.nn.inference import infer

        logits = infer(self.trained.network(context), self.images.open(context.store).pixels, context.device)
        if not logits.isfinite().all():
            raise DivergedError("the classifier's outputs for test images are not numbers")
        self.save(context, Done(), {"probabilities": logits.softmax(1).numpy()})


@dataclass(frozen=True)
class SaliencyResult:
    rows: list[str] = field(default_factory=list)
    """The arrays of maps that it stored: of `right` and of `wrong` predictions."""
    images: int = 0
    """How many had a mask. `inside` is the fraction of their saliency in it, and `area` that of their pixels."""
    inside: float = 0
    area: float = 0


@dataclass(frozen=True)
class Saliency(Task[SaliencyResult]):
    """Where a finished run looks."""

    MAX_IMAGES: ClassVar[int] = 100
    SHOWN: ClassVar[int] = 10
    stage = "attention"
    priority = 0
    trained: Run
    images: Pack
    masks: Pack | None
    method: Literal["gradient", "grad-cam"]

    def inputs(self) -> Json:
        return {"trained": self.trained, "images": self.images, "masks": self.masks, "method": self.method}

    def cost(self) -> Cost:
        return self.trained.spec.cost(min(self.MAX_IMAGES, sum(self.images.counts)))

    def probe(self) -> Run:
        return self.trained.probe()

    def run(self, context: TaskContext) -> None:
        from raybench.classify.saliency import attention, fraction_inside, overlay

        images = self.images.open(context.store)
        chosen = _spread(np.arange(len(images.labels)), self.MAX_IMAGES)
        pixels = images.pixels[chosen]
        maps, predicted = attention(self.trained.network(context), pixels, self.method, context.device)
        right = predicted == images.labels[chosen]
        rows = {name: _spread(np.flatnonzero(at), self.SHOWN) for name, at in (("right", right), ("wrong", ~right))}
        shown = {name: overlay(pixels[at], maps[at], self.method) for name, at in rows.items() if len(at)}
        result = SaliencyResult(list(shown))
        if self.masks:
            masks = self.masks.open(context.store).pixels[chosen, :, :, 0] > 0
            inside = fraction_inside(maps, masks)
            if (known := np.isfinite(inside) & masks.any((1, 2))).any():
                result = SaliencyResult(list(shown), int(known.sum()), float(inside[known].mean()), masks[known].mean())
        self.save(context, result, shown)


def _spread(indices: np.ndarray, count: int) -> np.ndarray:
    """Evenly spaced, so that every class has its share."""
    return indices.take(np.linspace(0, len(indices) - 1, min(count, len(indices))).round().astype(int))
