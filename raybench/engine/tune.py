"""Single-process tasks as the trials of a long-lived Tuner, whose processes are reused."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.progress_reporter import TrialProgressCallback
from ray.util.placement_group import PlacementGroup

from raybench.engine.messages import EngineSetup
from raybench.engine.task_queue import IDLE_SECONDS, TaskQueue
from raybench.engine.train import GPU_SLIVER
from raybench.engine.worker import PickledTask, execute
from raybench.errors import EngineError

TRIALS_PER_TUNER = 10_000
"""Tune keeps every finished trial in memory, so a new Tuner takes over after this many."""
OVERDUE = 15
"""After so many seconds, a trial whose process has not started takes an idle one instead."""
FOLLOW_UP = 0.03
"""How long the sweep is given to answer a result with the next task. Tune would look again after 0.1 s."""


def serve_trials(queue: TaskQueue, setup: EngineSetup, folder: Path, local: bool) -> NoReturn:
    while True:
        with queue.changed:
            queue.changed.wait_for(queue.ready)
        _run_tuner(_Scheduler(queue, setup, math.inf if local else IDLE_SECONDS), folder)


def _run_tuner(scheduler: _Scheduler, folder: Path) -> None:
    # Rounded down to Ray's precision, or the last trial might not fit.
    fraction = math.floor(10_000 * (1 - GPU_SLIVER) / scheduler.trials_per_device) / 10_000
    gpus = fraction if scheduler.trials_per_device > 1 else 1
    tune.Tuner(
        tune.with_resources(RaybenchTrial, {"GPU": gpus} if scheduler.setup.hardware.on_gpu else {"CPU": 1}),
        tune_config=tune.TuneConfig(
            search_alg=_Searcher(scheduler),
            scheduler=scheduler,
            num_samples=-1,
            reuse_actors=True,
            trial_name_creator=lambda trial: trial.config["name"],
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            storage_path=str(folder),
            verbose=0,
            callbacks=[_Silent()],
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
        ),
    ).fit()


@dataclass(frozen=True)
class _Process:
    node: str
    resources: PlacementGroup


@dataclass(frozen=True)
class _Idle:
    """A trial that has reported its result, and is left running so that its process stays alive."""

    trial: Trial
    process: _Process
    since: float


class _Scheduler(tune.schedulers.FIFOScheduler):
    """Makes a trial of each task in the queue, and hands it the process of a finished one.

    Left to itself, Tune ends all idle processes but one, although more work is usually a moment away, and never
    ends that last one, although a generator may need its GPU.
    """

    def __init__(self, queue: TaskQueue, setup: EngineSetup, keep_idle: float) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.queue = queue
        self.setup = setup
        self.trials_per_device = queue.trials_per_device
        self._keep_idle = keep_idle
        self._pending: dict[Trial, float] = {}
        """When each trial without a process may take an idle one."""
        self._idle: list[_Idle] = []
        self._released: list[Trial] = []
        self._suggested = 0
        self._failed_starts = 0
        self._handing_over = False
        self._just_finished = False
        self._ending = False

    def suggest(self, trial_id: str) -> Any:
        queue = self.queue
        with queue.changed:
            if self._just_finished and not queue.ready():
                queue.changed.wait(FOLLOW_UP)
            self._just_finished = False
            while queue.trials_per_device == self.trials_per_device and self._suggested < TRIALS_PER_TUNER:
                self._release_idle()
                if self._handing_over:  # Tune passes on one process in each of its steps
                    return None
                # A new process might start on the very node that is being cleared.
                if (self._idle or not queue.clearing) and (request := queue.take(trial_id)):
                    self._suggested += 1
                    task = request.task
                    return task.parameters() | {"name": request.name, "task": PickledTask.of(task, self.setup)}
                if not queue.running:
                    queue.changed.wait(1)  # here rather than in Tune, which would spin, or look only once a second
                if queue.running or self._idle or self._released:
                    return None
        self._ending = True
        return tune.search.Searcher.FINISHED

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        self._handing_over = bool(self._idle)
        self._pending[trial] = 0 if self._idle else time.monotonic() + OVERDUE

    def choose_trial_to_run(self, tune_controller: Any) -> Any:
        self._handing_over = False
        for trial in [trial for trial in self._pending if trial.status == Trial.RUNNING]:
            del self._pending[trial]
            self._failed_starts = 0
            self.queue.start(trial.trial_id)
        due = [trial for trial, moment in self._pending.items() if moment <= time.monotonic()]
        if due and self._idle:
            tune_controller.stop_trial(self._idle.pop().trial)
            self._pending[due[-1]] = math.inf
            return due[-1]
        while self._ending and not self._pending and (self._idle or self._released):
            tune_controller.stop_trial(self._idle.pop().trial if self._idle else self._released.pop())
        return None

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        self._idle.append(_Idle(trial, result["process"], time.monotonic()))
        self._just_finished = True
        self.queue.finish(trial.trial_id, result["outcome"])
        if self._ending:  # when `suggest` is no longer called
            self._release_idle()
        return self.NOOP

    def on_trial_error(self, tune_controller: Any, trial: Trial) -> None:
        if self._pending.pop(trial, None) is not None:
            self._failed_starts += 1
        if self._failed_starts > self.setup.trials_per_node + 2:  # more than a lost node explains
            cause = Path(trial.error_file).read_text().strip().rpartition("\n")[2]
            raise EngineError(f"Ray's worker processes fail as they start: {cause}")
        self.queue.finish(trial.trial_id, None)

    def _release_idle(self) -> None:
        """End the idle processes whose devices are needed or gone, or that keep a cluster's node from stopping."""
        usable = self.queue.nodes.keys() - self.queue.clearing
        for idle in list(self._idle):
            if idle.process.node not in usable or time.monotonic() - idle.since > self._keep_idle:
                # Its trial stays as it is until the Tuner ends, or Tune would pass the dead process on.
                ray.util.remove_placement_group(idle.process.resources)
                self._idle.remove(idle)
                self._released.append(idle.trial)

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _Searcher(tune.search.Searcher):
    """Proposes whatever the queue holds, so that no stage waits for the slowest trial of another."""

    def __init__(self, scheduler: _Scheduler) -> None:
        super().__init__()
        self._scheduler = scheduler

    def suggest(self, trial_id: str) -> Any:
        return self._scheduler.suggest(trial_id)

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        """The scheduler has seen the result."""

    def save(self, checkpoint_path: str) -> None:
        """A Tuner is never restored: the store knows what is done."""


class _Silent(TrialProgressCallback):
    """Takes the place of the callback that formats every result as a table, even when nothing is printed."""

    def log_result(self, *_: Any, **__: Any) -> None:
        pass

    def on_trial_complete(self, *_: Any, **__: Any) -> None:
        pass


class RaybenchTrial(tune.Trainable):
    def step(self) -> dict[str, Any]:
        outcome = execute(self.config["task"])
        resources = ray.util.get_current_placement_group()
        assert resources
        process = _Process(ray.get_runtime_context().get_node_id(), resources)
        return {**(outcome.scores[-1] if outcome.scores else {}), "outcome": outcome, "process": process}

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True
