import contextlib
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import Future
from types import SimpleNamespace

import fabricated
import pytest
import torch
from filelock import FileLock
from pydantic import TypeAdapter
from reading import Report
from s3 import CREDENTIALS, s3_server
from studies import COMMAND, HERE, write_study

from raybench.engine.messages import Outcome
from raybench.engine.workflow import run_planned
from raybench.hardware.device import Device
from raybench.storage.store import Store
from raybench.storage.task import TaskContext

os.environ.pop("RAY_ADDRESS", None)  # tests never run on someone's cluster
torch.set_num_threads(1)  # as in a trial, so that results here equal those on Ray to the bit


@pytest.fixture(scope="session", autouse=True)
def away_from_the_checkout(tmp_path_factory):
    """The checkout has a cluster.yaml, and its cluster may be up."""
    with contextlib.chdir(tmp_path_factory.mktemp("cwd")):
        yield


@pytest.fixture
def context(tmp_path):
    return TaskContext(Store(str(tmp_path / "store")), Device(torch.device("cpu")))


@pytest.fixture(scope="session")
def swept(tmp_path_factory):
    """A small study with all four scenarios, run once by the real command on real Ray, with its network watched."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "swept"  # one for all of pytest's workers
    study, out, network, ended = (folder / name for name in ("small.yaml", "out", "network.json", "ended.json"))
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            command = [*COMMAND, "sweep", write_study(folder), "--out", out]
            isolate = ["unshare", "--map-root-user", "--net"]
            if shutil.which("unshare") and subprocess.run([*isolate, "true"], capture_output=True).returncode == 0:
                command = [*isolate, sys.executable, HERE / "watch_network.py", network, *command]
            done = subprocess.run(command, capture_output=True, text=True, timeout=400)
            ended.write_text(json.dumps([done.returncode, done.stdout, done.stderr]))
    status, stdout, stderr = json.loads(ended.read_text())
    assert status == 0, stderr + (out / "ray.log").read_text()
    watched = json.loads(network.read_text()) if network.exists() else None
    return SimpleNamespace(study=study, out=out, stdout=stdout, stderr=stderr, network=watched)


@pytest.fixture
def copy(swept, tmp_path):
    """A copy of that sweep's results, to go on from."""
    return shutil.copytree(swept.out, tmp_path / "out")


@pytest.fixture
def s3(monkeypatch, tmp_path):
    """An S3 server. Local copies of what a sweep puts there go to the test's own folder."""
    for name, value in (CREDENTIALS | {"TMPDIR": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    with s3_server() as server:
        yield server


@pytest.fixture
def inline(monkeypatch):
    """Run tasks in this process, for tests of what runs rather than where. Gives the list of the tasks that ran.

    The work goes through JSON, as a job's does. Figures, which take most of a small sweep's time, are left blank.
    """
    ran = []

    class Inline:
        running, failures = (), {}

        def __init__(self, plan, log, **_):
            self.plan, self.setup, self.futures = plan, None, {}

        def __enter__(self):
            return self

        def __exit__(self, *_):
            pass

        def submit(self, task, name):
            self.setup = self.setup or self.plan()
            if task.key not in self.futures:
                ran.append(task)
                future = self.futures[task.key] = Future()
                try:
                    task.run(TaskContext(self.setup.store, Device(torch.device("cpu"))))
                    future.set_result(Outcome(task.key))
                except Exception as error:
                    future.set_result(Outcome.of(task.key, error))
            return self.futures[task.key]

    def as_on_a_cluster(work, *rest):
        form = TypeAdapter(type(work))
        return run_planned(form.validate_python(json.loads(form.dump_json(work))), *rest)

    monkeypatch.setattr("raybench.pipeline.dispatch.Engine", Inline)
    monkeypatch.setattr("raybench.pipeline.dispatch.run_planned", as_on_a_cluster)
    for form, blank in {"svg": '<svg width="1" height="1"></svg>', "pdf": b"", "png": b""}.items():
        monkeypatch.setattr(f"raybench.report.charts.{form}", lambda _, blank=blank: blank)
    return ran


@pytest.fixture(scope="session")
def results(tmp_path_factory):
    return fabricated.results(tmp_path_factory.mktemp("three"), fabricated.three())


@pytest.fixture(scope="session")
def report(results):
    return Report(results)


@pytest.fixture(scope="session")
def rich(tmp_path_factory):
    options = {"splits": ["val", "test", "hospital"], "marks": True, "positive": "covid"}
    return fabricated.results(tmp_path_factory.mktemp("eight"), fabricated.eight(), ["covid", "normal"], **options)


@pytest.fixture(scope="session")
def rich_report(rich):
    return Report(rich)
