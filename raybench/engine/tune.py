"""Single-process tasks as the trials of one long-lived Tuner, whose processes are reused."""

from __future__ import annotations

import gc
import math
import time
import traceback
from pathlib import Path
from typing import Any, NoReturn

from ray import tune
from ray.tune.progress_reporter import TrialProgressCallback

from raybench.engine.messages import EngineSetup, Outcome
from raybench.engine.task_queue import TaskQueue
from raybench.storage.task import Task, TaskContext


def serve_trials(queue: TaskQueue, setup: EngineSetup, folder: Path) -> NoReturn:
    while True:
        with queue.changed:
            queue.changed.wait_for(queue.ready)
        # Rounded down to Ray's precision, or the last share might not fit.
        share = math.floor(10_000 / queue.trials_per_device) / 10_000
        tune.Tuner(
            tune.with_resources(_Trial, {"GPU": share} if setup.hardware.on_gpu else {"CPU": 1}),
            tune_config=tune.TuneConfig(
                search_alg=_Feed(queue, setup),
                scheduler=_Scheduler(),  # type: ignore[no-untyped-call]
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=str(folder),
                verbose=0,
                callbacks=[_Unlisted()],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()


class _Feed(tune.search.Searcher):
    """Proposes whatever the queue holds, so that no stage waits for the slowest trial of another."""

    def __init__(self, queue: TaskQueue, setup: EngineSetup) -> None:
        super().__init__()
        self.queue, self.setup, self.trials_per_device = queue, setup, queue.trials_per_device

    def suggest(self, trial_id: str) -> Any:
        queue = self.queue
        with queue.changed:
            # Ending the Tuner frees its processes: for a generator, or to come back with fewer per GPU.
            while queue.slots > 0 and queue.trials_per_device == self.trials_per_device:
                if task := queue.take(trial_id):
                    return {"job": _Job(task, self.setup)}
                if queue.running:
                    return None
                queue.changed.wait()  # here rather than in Tune, which would look only once a second
        return self.FINISHED

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        self.queue.finish(trial_id, result["outcome"] if result and not error else None)

    def save(self, checkpoint_path: str) -> None:
        """A Tuner is never restored: the store knows what is done."""

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _Scheduler(tune.schedulers.FIFOScheduler):
    def choose_trial_to_run(self, tune_controller: Any) -> Any:
        """Give a freed process to the newest trial.

        Tune would give it to the oldest, and cancel the process that is starting for that one. With trials
        shorter than a process's start, no second process would ever come up.
        """
        return next((trial for trial in reversed(tune_controller.get_trials()) if trial.status == trial.PENDING), None)

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        """Forget finished trials, which Tune would keep, and walk through at every step."""
        controller = tune_controller._tune_controller
        finished = set(controller._stopped_trials)
        controller._trials[:] = [each for each in controller._trials if each not in finished]
        controller._stopped_trials -= finished
        controller._trials_to_cache -= finished
        for each in finished:
            controller._trial_metadata.pop(each.trial_id, None)


class _Unlisted(TrialProgressCallback):
    """Takes the place of the callback that lists trials, and holds on to every one of them."""

    def log_result(self, *_: Any, **__: Any) -> None:
        pass

    def on_trial_complete(self, *_: Any, **__: Any) -> None:
        pass


class _Job:
    """A task in a trial's configuration, which Tune may copy and print at no cost."""

    def __init__(self, task: Task, setup: EngineSetup) -> None:
        self.task, self.setup = task, setup

    def __deepcopy__(self, memo: object) -> _Job:
        return self


class _Trial(tune.Trainable):
    def step(self) -> dict[str, Any]:
        from raybench.hardware.device import Device

        job, start = self.config["job"], time.perf_counter()
        try:
            if job.task.result(job.setup.store) is None:  # a process can die between storing and saying so
                job.task.run(TaskContext(job.setup.store, Device.pick(job.setup.gpu)))
            outcome = Outcome(job.task.key, time.perf_counter() - start)
        except Exception as error:  # caught, so that the process lives on for the next trial
            traceback.print_exc()
            outcome = Outcome.of(job.task.key, error)
        _release_memory()
        return {"done": True, "outcome": outcome}

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True


def _release_memory() -> None:
    """A finished trial's tensors sit in reference cycles, and the next trial needs their room."""
    import torch

    gc.collect()
    gc.freeze()  # or each collection would walk through all of PyTorch
    torch.cuda.empty_cache()
