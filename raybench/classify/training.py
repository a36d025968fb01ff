"""The training loop: epochs of a fixed number of steps, each validated, of which the best is kept."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from raybench.classify.learner import Learner
from raybench.classify.network import Classifier, infer
from raybench.classify.units import Course
from raybench.errors import DivergedError
from raybench.seeds import derive
from raybench.stats.metrics import score
from raybench.store import Facts
from raybench.unit import Worker


@dataclass(frozen=True)
class Epoch:
    train_loss: float
    train_accuracy: float
    val_loss: float
    val_accuracy: float
    val_score: float


class Training:
    """A classifier following `course`, from its checkpoint if there is one that is not past `epochs`."""

    def __init__(self, course: Course, epochs: int, worker: Worker, keep_best: bool) -> None:
        self.course, self.epochs, self.worker, self.keep_best = course, epochs, worker, keep_best
        real, self.val = course.real.open(worker.store), course.val.open(worker.store)
        added = [supply.draw(real, derive(course.seed, n), worker) for n, supply in enumerate(course.supplies)]
        torch.manual_seed(derive(course.seed, "weights"))
        self.network = Classifier(course.backbone, course.train.head, course.real.size, len(course.real.counts))
        self.learner = Learner(self.network, course.train, [real, *added], worker.device)
        self.history: list[Epoch] = []
        self.best_weights: dict[str, Tensor] = {}
        self.best_probabilities = torch.empty(0)
        self._resume()

    @property
    def best(self) -> int:
        """The index of the epoch with the highest score, and among those the lowest loss."""
        return max(range(len(self.history)), key=lambda n: (self.history[n].val_score, -self.history[n].val_loss))

    def finish(self, report: Callable[[float], None]) -> Facts:
        while len(self.history) < self.epochs:
            self._epoch(report)
            if len(self.history) < self.epochs and self.worker.checkpoints.due():
                self.save()
        best = self.history[self.best]
        epochs = [asdict(epoch) for epoch in self.history]
        return {"epochs": epochs, "kept": self.best + 1, "score": best.val_score, "loss": best.val_loss}

    def _epoch(self, report: Callable[[float], None]) -> None:
        course, learner, device, done = self.course, self.learner, self.worker.device, len(self.history)
        torch.manual_seed(derive(course.seed, "dropout", done))
        self.network.train()
        learner.totals.zero_()
        order = batches(course.seed, len(learner.labels), course.train.batch_size, course.steps, done)
        for step, batch in enumerate(device.put(order)):
            report((done + step / course.steps) / self.epochs)
            learner.step(batch)
        train_loss, train_accuracy = (learner.totals / course.steps).tolist()

        logits, labels = infer(self.network, self.val.pixels, device), self.val.labels
        val_loss, probabilities = cross_entropy(logits, torch.tensor(labels)).item(), logits.softmax(1)
        if not math.isfinite(train_loss + val_loss):
            raise DivergedError(f"the loss is {train_loss + val_loss} in epoch {done + 1}; try a lower lr")
        accuracy = score("accuracy", labels, probabilities.numpy())
        chosen = score(course.metric, labels, probabilities.numpy(), course.positive)
        self.history.append(Epoch(train_loss, train_accuracy, val_loss, accuracy, chosen))
        if self.keep_best and self.best == done:
            self.best_probabilities = probabilities
            self.best_weights = {name: tensor.clone() for name, tensor in self.network.state_dict().items()}

    def save(self) -> None:
        history = torch.tensor([list(asdict(epoch).values()) for epoch in self.history], dtype=torch.float64)
        state = {"history": history, "probabilities": self.best_probabilities, **self.learner.state()}
        state |= {f"best.{name}": tensor for name, tensor in self.best_weights.items()}
        self.worker.store.save_checkpoint(self.course.key, state)

    def _resume(self) -> None:
        state = self.worker.store.checkpoint(self.course.key)
        if state is None or len(state["history"]) > self.epochs:
            return
        for name, tensor in self.learner.state().items():
            tensor.copy_(state[name])
        self.history = [Epoch(*values) for values in state["history"].tolist()]
        self.best_probabilities = state["probabilities"]
        self.best_weights = {n.removeprefix("best."): t for n, t in state.items() if n.startswith("best.")}


def batches(seed: int, images: int, size: int, steps: int, epoch: int) -> np.ndarray:
    """int [step, size]: one epoch's share of an endless series of shuffles, so that every batch is full."""
    start, stop = epoch * steps * size, (epoch + 1) * steps * size
    passes = range(start // images, math.ceil(stop / images))
    order = np.concatenate([np.random.default_rng(derive(seed, "order", n)).permutation(images) for n in passes])
    return order[start % images :][: steps * size].reshape(steps, size)
