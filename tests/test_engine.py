"""The engine on real Ray, with tasks that stand in for training where that is not the point."""

import select
import socket
import sys
import venv
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
import torch
from errands import Errand, ParallelErrand
from faults import wait_for
from studies import noise_pack

from raybench.config.settings import Gpu
from raybench.engine.client import Engine
from raybench.engine.local import replace
from raybench.engine.messages import UNUSABLE_NODE, EngineSetup
from raybench.engine.task_queue import ATTEMPTS
from raybench.engine.tracking import Tracking
from raybench.engine.worker import PickledTask, execute
from raybench.errors import EngineError
from raybench.hardware.machine import Hardware
from raybench.sources.snapshots import GeneratorTraining
from raybench.sources.stylegan import StyleGAN
from raybench.storage.store import Store

LONG = 600


@dataclass(frozen=True)
class EveryRank(GeneratorTraining):
    """Stores each worker's whole state, before and after training."""

    def run(self, context):
        first = self.snapshots[0]
        trainer = first.generator.trainer(first.training_images(context.store), len(first.labels), context.device)
        context.store.write(f"before/{context.rank}", {}, weights=trainer.state())
        while trainer.steps < self.snapshots[-1].steps:
            trainer.step()
        context.store.write(f"after/{context.rank}", trainer.statistics(), weights=trainer.state())


@pytest.fixture(scope="module")
def ray(tmp_path_factory):
    """In awkward surroundings: an environment with a space in its path, a deep RAY_TMPDIR, and a proxy."""
    folder = tmp_path_factory.mktemp("engine")
    store = Store(str(folder / "store"))
    setup = EngineSetup(store, Hardware(2, 2, None, 2, 2**34), 2, Gpu())
    venv.create(environment := folder / "Ann's project (new)" / ".venv", symlinks=True)
    tracking = Tracking(("tensorboard",), "errands", folder / "tracking")
    with (
        socket.create_server(("127.0.0.1", 0)) as proxy,
        Engine(lambda: setup, folder / "ray.log", tracking=tracking) as engine,
    ):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "executable", str(environment / "bin" / "python"))
            patch.setenv("RAY_TMPDIR", str(folder / "a" / "deep" / "folder" / "that" / "does" / "not" / "exist"))
            for name in ("http_proxy", "https_proxy"):
                patch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
            for name in ("no_proxy", "NO_PROXY"):
                patch.delenv(name, raising=False)
            engine.submit(Errand("first"))

        def run(*tasks):
            return [future.result(LONG).error for future in [engine.submit(task, task.name) for task in tasks]]

        yield SimpleNamespace(engine=engine, store=store, run=run, folder=folder, proxy=proxy)


def test_processes_stay_for_later_trials_and_beside_generators(ray):
    pairs = [[Errand(f"meets {pair}{n}") for n in "12"] for pair in "ab"]
    generators = [ParallelErrand(str(n)) for n in range(3)]
    assert ray.run(*pairs[0]) == [None] * 2
    assert ray.run(*(many := [Errand(str(n)) for n in range(20)])) == [None] * 20
    for generator in generators:
        assert ray.run(generator) == [None]
    assert ray.run(*pairs[1]) == [None] * 2
    assert len({task.process(ray.store) for task in [*pairs[0], *pairs[1], *many]}) == 2
    assert len({generator.process(ray.store) for generator in generators}) == 1


@pytest.mark.parametrize(
    ("task", "attempts", "error"),
    [
        (Errand("dies once"), 2, None),
        (Errand("fails"), ATTEMPTS, "no good"),
        (Errand("diverges"), 1, "no good"),
        (ParallelErrand("diverges"), 1, "no good"),
    ],
)
def test_what_is_tried_again(ray, task, attempts, error):
    assert ray.run(task) == [error]
    assert task.attempts(ray.store) == attempts


def test_a_trial_is_logged_with_its_name_parameters_and_scores(ray):
    assert ray.run(Errand("scores")) == [None]
    assert wait_for(lambda: list(ray.folder.glob("tracking/tensorboard/scores-*/events.*")))
    assert "s learning rate=0.01 model=net (small) val_score=0.75\n" in (ray.folder / "ray.log").read_text()


def test_two_train_workers_hold_identical_weights(ray):
    """Twenty steps include R1, which comes every 16, and path length, which comes every 4."""
    store = ray.store
    gan = StyleGAN(kimg=0.16, batch_size=8, width=128, max_width=8, latent=8, workers=2, snapshots=1).for_size(16)
    task = EveryRank(GeneratorTraining.plan(gan, noise_pack(store), (0, 1)).snapshots)
    assert task.snapshots[-1].steps == 20
    assert ray.engine.submit(task).result(LONG).error is None
    start, first, second = (store.weights(key) for key in ("before/0", "after/0", "after/1"))
    assert [name for name in first if not torch.equal(first[name], second[name])] == []
    assert sum(not torch.equal(first[name], start[name]) for name in start) > len(start) / 2


def test_ray_never_used_the_proxy(ray):
    assert ray.run(Errand("last")) == [None]
    assert select.select([ray.proxy], [], [], 0)[0] == []


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_worker_whose_gpu_does_not_work_refuses_to_train_on_the_cpu(tmp_path):
    setup = EngineSetup(Store(str(tmp_path)), Hardware(1, 1, 2**33, 2, 2**34), 1, Gpu())
    outcome = execute(PickledTask.of(Errand("any"), setup))
    assert outcome.kind == UNUSABLE_NODE
    assert outcome.error.startswith(f"{socket.gethostname()}: PyTorch {torch.__version__} cannot use the GPU")
    assert Errand("any").attempts(setup.store) == 0


def test_patching_a_name_that_ray_has_dropped_fails():
    with pytest.raises(EngineError, match="has no start_api_server"):
        replace(SimpleNamespace(), "start_api_server", None)
