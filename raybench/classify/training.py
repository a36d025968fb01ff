"""The training loop: epochs of a fixed number of steps, each validated, of which the last or the best is kept."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import asdict
from itertools import repeat

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from raybench.classify.check import classifier_check
from raybench.classify.network import initialise
from raybench.classify.spec import Epoch, TrainingResult, TrainingSpec
from raybench.classify.step import ClassifierTrainer
from raybench.errors import DivergedError
from raybench.nn.batches import batches
from raybench.nn.inference import infer
from raybench.nn.speedups import checked
from raybench.seeds import derive
from raybench.stats.metrics import score
from raybench.storage.task import TaskContext

WARM_UP = 0.1
"""The fraction of a run over which a schedule raises the learning rate."""


class Training:
    """Trains a classifier up to `epochs`, resuming from the spec's checkpoint unless that is further on."""

    def __init__(self, spec: TrainingSpec, epochs: int, context: TaskContext, keep_best: bool) -> None:
        self.spec = spec
        self.epochs = epochs
        self.context = context
        self.keep_best = keep_best
        real = spec.real.open(context.store)
        self.val = spec.val.open(context.store)
        added = [each.draw(real, derive(spec.seed, n), context) for n, each in enumerate(spec.added)]
        check = classifier_check(spec.backbone, spec.train, real, len(spec.real.counts))
        context.device = checked(context.device, check, context.store, context.say)
        torch.manual_seed(derive(spec.seed, "weights"))
        self.network = initialise(spec.backbone, spec.train, spec.real.size, len(spec.real.counts))
        self.parts = added if spec.added_only else [real, *added]
        self.trainer = ClassifierTrainer(
            self.network, spec.train, self.parts, context.device, fed=spec.transform is not None
        )
        self.history: list[Epoch] = []
        self.best_weights: dict[str, Tensor] = {}
        self.best_probabilities = torch.empty(0)
        self._resume()

    @property
    def best(self) -> int:
        """The index of the epoch with the highest score, and among those the lowest loss."""
        return max(range(len(self.history)), key=lambda n: (self.history[n].val_score, -self.history[n].val_loss))

    @property
    def kept(self) -> int:
        """The index of the epoch that stands for the run so far."""
        return self.best if self.spec.train.keep == "best" else len(self.history) - 1

    @property
    def finished(self) -> bool:
        """The history alone decides this, so that a run stops at the same epoch however often it is resumed."""
        done = len(self.history)
        patience = self.spec.train.patience
        return done >= self.epochs or (patience is not None and done > patience and done - 1 - self.best >= patience)

    def finish(self, report: Callable[[float], None]) -> TrainingResult:
        with closing(self._transformed()) as transformed:
            while not self.finished:
                self._epoch(transformed, report)
                if not self.finished and self.context.checkpoints.due():
                    self.save()
        kept = self.history[self.kept]
        return TrainingResult(self.history, self.kept + 1, kept.val_score, kept.val_loss, self.trainer.peak_lr)

    def _batches(self, epoch: int) -> np.ndarray:
        spec = self.spec
        return batches(spec.seed, len(self.trainer.labels), spec.train.batch_size, spec.steps, epoch)

    def _transformed(self) -> Generator[Tensor | None]:
        """The pixels for each step that is left, if there is a transform. They are made ahead across epochs."""
        spec = self.spec
        device = self.context.device
        if spec.transform is None:
            yield from repeat(None)
        else:
            from raybench.augment.loader import feed, processes_for

            orders = (
                (batch, derive(spec.seed, "transform", epoch, step))
                for epoch in range(len(self.history), self.epochs)
                for step, batch in enumerate(self._batches(epoch))
            )
            yield from feed(spec.transform, self.parts, orders, device, processes_for(device, self.context.cores))

    def _epoch(self, transformed: Iterator[Tensor | None], report: Callable[[float], None]) -> None:
        spec = self.spec
        trainer = self.trainer
        device = self.context.device
        done = len(self.history)
        torch.manual_seed(derive(spec.seed, "dropout", done))
        self.network.train()
        trainer.totals.zero_()
        lams = mixup_lams(spec.seed, spec.train.mixup, spec.steps, done)
        for step, batch in enumerate(device.put(self._batches(done))):
            report((done + step / spec.steps) / self.epochs)
            lr_factor = cosine(done * spec.steps + step, spec.train.epochs * spec.steps)
            trainer.step(batch, next(transformed), lams[step], lr_factor)
        train_loss, train_accuracy = (trainer.totals / spec.steps).tolist()

        labels = self.val.labels
        logits = infer(self.network, self.val.pixels, device)
        probabilities = logits.softmax(1)
        val_loss = cross_entropy(logits, torch.tensor(labels)).item()
        if not math.isfinite(train_loss + val_loss):
            raise DivergedError(f"the loss is {train_loss + val_loss} in epoch {done + 1}; try a lower lr")
        accuracy = score("accuracy", labels, probabilities.numpy())
        chosen = score(spec.metric, labels, probabilities.numpy(), spec.positive)
        self.history.append(Epoch(train_loss, train_accuracy, val_loss, accuracy, chosen))
        if self.keep_best and self.kept == done:
            self.best_probabilities = probabilities
            self.best_weights = {name: tensor.clone() for name, tensor in self.network.state_dict().items()}

    def save(self) -> None:
        history = torch.tensor([list(asdict(epoch).values()) for epoch in self.history], dtype=torch.float64)
        state = {"history": history, "probabilities": self.best_probabilities, **self.trainer.state()}
        state |= {f"best.{name}": tensor for name, tensor in self.best_weights.items()}
        self.context.store.save_checkpoint(self.spec.key, state)

    def _resume(self) -> None:
        state = self.context.store.checkpoint(self.spec.key)
        if state is None or len(state["history"]) > self.epochs:
            return
        for name, tensor in self.trainer.state().items():
            tensor.copy_(state[name])
        self.history = [Epoch(*values) for values in state["history"].tolist()]
        self.best_probabilities = state["probabilities"]
        self.best_weights = {n.removeprefix("best."): t for n, t in state.items() if n.startswith("best.")}


def cosine(step: int, steps: int) -> float:
    """The learning rate of a step, as a fraction of the peak: a linear warm-up, then half a cosine wave."""
    warm_up = int(WARM_UP * steps)
    if step < warm_up:
        return (step + 1) / warm_up
    return (1 + math.cos(math.pi * (step - warm_up) / (steps - warm_up))) / 2


def mixup_lams(seed: int, alpha: float | None, steps: int, epoch: int) -> np.ndarray:
    """[step]: how much of each blend is the image itself rather than its partner."""
    return np.random.default_rng(derive(seed, "mixup", epoch)).beta(alpha, alpha, steps) if alpha else np.ones(steps)
