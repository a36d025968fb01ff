"""A local Ray with a GPU that is only declared, with workers that cannot start, and with W&B."""

import pytest
import torch
from errands import Errand, ParallelErrand

from raybench.config.settings import Gpu
from raybench.engine.client import Engine
from raybench.engine.messages import EngineSetup
from raybench.engine.tracking import Tracking
from raybench.errors import EngineError, InputError
from raybench.hardware.machine import Hardware
from raybench.storage.store import Store

LONG = 1800


@pytest.fixture
def engine(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")

    def start(trials=1, gpu_memory=0, **options):
        setup = EngineSetup(Store(str(tmp_path / "store")), Hardware(1, 1, gpu_memory, 2, 2**34), trials, Gpu())
        return Engine(lambda: setup, tmp_path / "ray.log", **options)

    return start


def test_a_gpu_is_shared_until_it_runs_out_of_memory_and_then_handed_over(engine, tmp_path):
    said, store = [], Store(str(tmp_path / "store"))
    with engine(trials=2, say=said.append) as running:

        def processes(*tasks):
            assert not any(future.result(LONG).error for future in [*map(running.submit, tasks)])
            return {task.process(store) for task in tasks}

        trials = processes(Errand("meets a1"), Errand("meets a2"))
        generator = processes(ParallelErrand("first"))
        assert processes(Errand("meets b1"), Errand("meets b2")) == trials
        assert processes(ParallelErrand("second")) == generator

        alone = processes(Errand("runs out of memory once"))
        assert said == ["A GPU ran out of memory, so each now runs 1 at a time."]
        assert len(processes(*map(ParallelErrand, "abcde"))) == 1
        assert not processes(Errand("after")) & (alone | trials)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_gpu_that_a_worker_cannot_use_stops_the_sweep(engine):
    with engine(gpu_memory=2**33) as running, pytest.raises(InputError, match="cannot use the GPU"):
        running.submit(Errand("any")).result(LONG)


@pytest.mark.parametrize(
    ("sabotage", "words"),
    [
        ("sys.exit('no such library')", "cannot start: .*no such library"),
        ("sys.modules['raybench.engine.worker'] = None", "fail as they start: .*raybench.engine.worker"),
    ],
)
def test_workers_that_cannot_start_say_why(engine, tmp_path, monkeypatch, sabotage, words):
    (tmp_path / "sitecustomize.py").write_text(
        f"import sys\nif sys.orig_argv[1].endswith('default_worker.py'):\n    {sabotage}\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with engine() as running, pytest.raises(EngineError, match=words):
        running.submit(Errand("any")).result(LONG)


def test_wandb_gets_a_run(engine, tmp_path, monkeypatch):
    pytest.importorskip("wandb")
    monkeypatch.setenv("WANDB_MODE", "offline")
    with engine(tracking=Tracking(("wandb",), "study", tmp_path / "tracking")) as running:
        assert running.submit(Errand("scores"), "a real name").result(LONG).error is None
    (run,) = tmp_path.glob("tracking/wandb/offline-run-*/*.wandb")
    assert all(text in run.read_bytes() for text in (b"a real name", b"learning rate", b"val_score"))
