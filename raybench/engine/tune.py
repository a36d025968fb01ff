"""Single-process units as the trials of one long-lived Tuner, whose processes are reused."""

from __future__ import annotations

import gc
import math
import time
import traceback
from pathlib import Path
from typing import Any, NoReturn

from ray import tune
from ray.tune.progress_reporter import TrialProgressCallback

from raybench.engine.backlog import Backlog
from raybench.engine.messages import Outcome, Setup
from raybench.unit import Unit, Worker


def serve_trials(backlog: Backlog, setup: Setup, folder: Path) -> NoReturn:
    while True:
        with backlog.changed:
            backlog.changed.wait_for(backlog.ready)
        # Rounded down to Ray's precision, or the last share might not fit.
        share = math.floor(10_000 / backlog.trials_per_device) / 10_000
        tune.Tuner(
            tune.with_resources(_Trial, {"GPU": share} if setup.hardware.on_gpu else {"CPU": 1}),
            tune_config=tune.TuneConfig(
                search_alg=_Feed(backlog, setup),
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
    """Proposes whatever the backlog holds, so that no stage waits for the slowest trial of another."""

    def __init__(self, backlog: Backlog, setup: Setup) -> None:
        super().__init__()
        self.backlog, self.setup, self.trials_per_device = backlog, setup, backlog.trials_per_device

    def suggest(self, trial_id: str) -> Any:
        backlog = self.backlog
        with backlog.changed:
            # Ending the Tuner frees its processes: for a generator, or to come back with fewer per GPU.
            while backlog.slots > 0 and backlog.trials_per_device == self.trials_per_device:
                if unit := backlog.take(trial_id):
                    return {"job": _Job(unit, self.setup)}
                if backlog.running:
                    return None
                backlog.changed.wait()  # here rather than in Tune, which would look only once a second
        return self.FINISHED

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        self.backlog.finish(trial_id, result["outcome"] if result and not error else None)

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
    """A unit in a trial's configuration, which Tune may copy and print at no cost."""

    def __init__(self, unit: Unit, setup: Setup) -> None:
        self.unit, self.setup = unit, setup

    def __deepcopy__(self, memo: object) -> _Job:
        return self


class _Trial(tune.Trainable):
    def step(self) -> dict[str, Any]:
        from raybench.device import Device

        job, start = self.config["job"], time.perf_counter()
        try:
            if job.unit.result(job.setup.store) is None:  # a process can die between storing and saying so
                job.unit.run(Worker(job.setup.store, Device.pick(job.setup.gpu)))
            outcome = Outcome(job.unit.key, time.perf_counter() - start)
        except Exception as error:  # caught, so that the process lives on for the next trial
            traceback.print_exc()
            outcome = Outcome.of(job.unit.key, error)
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
