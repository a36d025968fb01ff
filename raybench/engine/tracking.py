"""Logging finished trials to TensorBoard, MLflow and Weights & Biases, through Ray Tune's callbacks."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from queue import Queue
from typing import Any, NoReturn
from uuid import uuid4

from raybench.config.settings import Tracker
from raybench.engine.messages import Outcome, Request
from raybench.errors import InputError, first_line
from raybench.storage.files import Files

FOLDER = "tracking"
MODULES = {"tensorboard": "tensorboardX", "mlflow": "mlflow", "wandb": "wandb"}
BATCH = 4
"""How many trials are logged at once. For each, the callback of W&B starts two processes."""


def _mlflow_uri() -> str | None:
    """`MLFLOW_TRACKING_URI` with any path made absolute, since Ray runs in another folder."""
    uri = os.environ.get("MLFLOW_TRACKING_URI")
    relative = re.fullmatch(r"(sqlite:///|file:|)(?!databricks$)([^:/][^:]*)", uri or "")
    return f"{relative[1]}{Path(relative[2]).resolve()}" if relative else uri


@dataclass(frozen=True)
class Tracking:
    trackers: tuple[Tracker, ...] = ()
    experiment: str = ""
    folder: Path = Path()
    mirror: Files | None = None
    """Where `folder` is copied to, if it is on a cluster's head."""
    mlflow_uri: str | None = field(default_factory=_mlflow_uri)

    def check(self) -> None:
        for tracker in self.trackers:
            if not find_spec(MODULES[tracker]):
                raise InputError(f"tracking: {MODULES[tracker]} is not installed; pip install 'raybench[{tracker}]'")


@dataclass(eq=False)
class _FinishedTrial:
    """What the callbacks read of a trial. Tune's own would have them write to a temporary folder."""

    name: str
    trial_id: str
    config: dict[str, Any]
    local_path: str
    scores: list[dict[str, float]]

    @property
    def evaluated_params(self) -> dict[str, Any]:
        return self.config

    def init_local_path(self) -> None:
        Path(self.local_path).mkdir(parents=True, exist_ok=True)

    def __str__(self) -> str:
        return self.name


class TrialLogger:
    """Calls the callbacks in a thread of its own. In Tune's loop, a slow tracker would hold up every GPU."""

    def __init__(self, tracking: Tracking, say: Callable[[str], None]) -> None:
        self._tracking = tracking
        self._say = say
        self._backlog: Queue[_FinishedTrial] = Queue()
        self._callbacks = {tracker: self._callback(tracker) for tracker in tracking.trackers}
        self._failed: set[str] = set()
        self._mirrored: dict[Path, int] = {}

    def add(self, request: Request, outcome: Outcome) -> None:
        if self._callbacks and outcome.scores:
            trial_id = uuid4().hex[:8]
            label = re.sub(r"[^\w.=]+", "-", request.name, flags=re.ASCII)[:100]
            path = self._tracking.folder
            if "tensorboard" in self._callbacks:
                path = path / "tensorboard" / f"{label}-{trial_id}"
            config = _plain_keys(request.task.parameters()) | {"stage": request.task.stage}
            self._backlog.put(_FinishedTrial(request.name, trial_id, config, str(path), outcome.scores))

    def flush(self) -> None:
        self._backlog.join()

    def serve(self) -> NoReturn:
        while True:
            trials = [self._backlog.get()]
            trials += [self._backlog.get() for _ in range(min(BATCH - 1, self._backlog.qsize()))]
            try:
                for tracker in self._callbacks:
                    self._log(tracker, trials)
                self._mirror()
            finally:
                for _ in trials:
                    self._backlog.task_done()

    def _log(self, tracker: Tracker, trials: list[_FinishedTrial]) -> None:
        callback = self._callbacks[tracker]
        try:
            for trial in trials:
                trial.init_local_path()
                callback.log_trial_start(trial)
                for step, scores in enumerate(trial.scores, 1):
                    callback.log_trial_result(step, trial, _plain_keys(scores) | {"training_iteration": step})
                callback.log_trial_end(trial)
            callback.on_experiment_end(trials)  # waits for uploads
        except Exception as error:  # each library has errors of its own, and none is worth the training
            if tracker not in self._failed:
                self._say(f"tracking: {tracker} is missing trials: {first_line(error)}")
            self._failed.add(tracker)

    def _mirror(self) -> None:
        folder, mirror = self._tracking.folder, self._tracking.mirror
        for file in folder.rglob("*") if mirror else ():
            if mirror and file.is_file() and self._mirrored.get(file) != (changed := file.stat().st_mtime_ns):
                mirror.write(file.relative_to(folder).as_posix(), file.read_bytes())
                self._mirrored[file] = changed

    def _callback(self, tracker: Tracker) -> Any:
        folder, experiment = self._tracking.folder, self._tracking.experiment
        folder.mkdir(parents=True, exist_ok=True)
        callback: Any
        if tracker == "tensorboard":
            from ray.tune.logger import TBXLoggerCallback

            callback = TBXLoggerCallback()
        elif tracker == "mlflow":
            from ray.air.integrations.mlflow import MLflowLoggerCallback

            uri = self._tracking.mlflow_uri or f"sqlite:///{folder / 'mlflow.db'}"
            callback = MLflowLoggerCallback(uri, experiment_name=experiment)
        else:
            from ray.air.integrations.wandb import WandbLoggerCallback

            callback = WandbLoggerCallback(os.environ.get("WANDB_PROJECT", "raybench"), experiment, dir=str(folder))
        try:
            callback.setup()
        except Exception as error:
            raise InputError(f"tracking: {tracker}: {first_line(error)}") from None
        return callback


def _plain_keys(values: dict[str, Any]) -> dict[str, Any]:
    """With only the characters that MLflow accepts in a name."""
    return {re.sub(r"[^\w. -]", "_", name): value for name, value in values.items()}
