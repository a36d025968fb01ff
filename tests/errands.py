"""Tasks that stand in for training, where the engine is the point."""

import os
import time
from dataclasses import dataclass

from raybench.errors import DivergedError
from raybench.storage.task import ParallelTask, Task


@dataclass(frozen=True)
class Errand(Task[dict]):
    """Its name says how it misbehaves. It stores the process that ran it."""

    stage = "errand"
    name: str

    def inputs(self):
        return {"name": self.name}

    def parameters(self):
        return {"learning rate": 0.01, "model": "net (small)"}

    def scores(self, store):
        return [{"val_score": 0.5}, {"val_score": 0.75}] if self.name == "scores" else []

    def attempts(self, store):
        return (store.record(self.key) or {"attempts": 0})["attempts"]

    def run(self, context):
        store = context.store
        store.keep_record(self.key, {"attempts": (attempt := self.attempts(store) + 1)})
        if self.name == "dies once" and attempt == 1:
            os._exit(1)
        if self.name == "hangs once" and attempt == 1:
            time.sleep(3600)
        if self.name in ("fails", "diverges"):
            raise {"fails": ValueError, "diverges": DivergedError}[self.name]("no good")
        if self.name == "runs out of memory once" and attempt == 1:
            import torch

            raise torch.OutOfMemoryError("CUDA out of memory")
        while self.name.startswith("meets") and len(store.files.names(f"{self.name[:-1]}")) < 2:
            store.files.write(f"{self.name[:-1]}/{self.name[-1]}", b"")  # "meets a1" waits for "meets a2"
            time.sleep(0.05)
        store.write(self.key, {"process": os.getpid()})

    def process(self, store):
        return store.find(self.key)["process"]


@dataclass(frozen=True)
class ParallelErrand(Errand, ParallelTask):
    stage = "parallel"
    size: int | None = 1
    """None takes every GPU on offer."""

    def workers(self, gpus):
        return self.size or gpus
