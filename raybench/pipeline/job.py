"""The job that runs on a cluster's head: `python -m raybench.pipeline.job STORE JOB`."""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

from pydantic import TypeAdapter
from rich.console import Console

from raybench.engine import nodes
from raybench.engine.client import Engine
from raybench.engine.jobs import VERDICT
from raybench.engine.messages import EngineSetup
from raybench.engine.preflight import preflight
from raybench.engine.progress import Progress
from raybench.engine.status import Heartbeat
from raybench.engine.tracking import FOLDER, Tracking
from raybench.engine.workflow import Workflow, run_planned
from raybench.errors import EngineError, IncompleteError, InputError
from raybench.hardware.machine import Hardware
from raybench.pipeline.masking import Masking
from raybench.pipeline.stages.experiment import Experiment
from raybench.storage.files import Files
from raybench.storage.store import Store

WORKFLOWS: dict[str, type[Workflow[object]]] = {"Masking": Masking, "Experiment": Experiment}


def run(location: str, job: str) -> None:
    Files(location).check()
    store = Store(location)
    if (request := store.record(f"jobs/{job}")) is None:
        raise InputError(f"the cluster's head does not share {store.files}; pass a shared folder or an S3 URI as --out")
    try:
        work: Workflow[object] = TypeAdapter(WORKFLOWS[request["kind"]]).validate_python(request["work"])
    except ValueError as error:
        raise InputError(f"on the cluster's head: {' '.join(str(error).splitlines()[1:3])}") from None
    progress = Progress(store, Console(stderr=True))

    def survey() -> Hardware:
        nodes.attach()
        return nodes.survey(request["launchable"], progress.say)

    def plan() -> EngineSetup:
        return progress.runs_on(preflight(work, store, survey))

    with tempfile.TemporaryDirectory() as logs, Heartbeat(store, progress, job) as heartbeat:
        tracking = Tracking(work.tracking, request["experiment"], Path(logs), store.files.inside(f"{FOLDER}/{job}"))
        engine = Engine(plan, Path("/dev/stderr"), any(request["launchable"]), progress.say, tracking)
        heartbeat.failures = engine.failures
        run_planned(work, store, engine, progress)


if __name__ == "__main__":
    try:
        run(*sys.argv[1:])
    except (InputError, EngineError, IncompleteError, OSError) as error:
        print(f"{VERDICT}{error}", flush=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
