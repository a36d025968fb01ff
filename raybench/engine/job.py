"""The job that runs on a cluster's head: `python -m raybench.engine.job STORE JOB`."""

from __future__ import annotations

import sys
from pathlib import Path

import pandas as pd
from rich.console import Console

from raybench.conduct import conduct
from raybench.data.pack import Pack
from raybench.data.prepare import Dataset
from raybench.engine import nodes
from raybench.engine.client import Engine
from raybench.engine.jobs import VERDICT
from raybench.engine.messages import Setup
from raybench.errors import EngineError, InputError
from raybench.files import Files
from raybench.machine import Hardware
from raybench.preflight import preflight
from raybench.progress import Progress
from raybench.status import Heartbeat
from raybench.store import Store
from raybench.study.schema import Study


def run(location: str, job: str) -> None:
    Files(location).check()
    store = Store(location)
    if (request := store.record(f"jobs/{job}")) is None:
        raise InputError(f"the cluster's head does not share {store.files}; pass a shared folder or an S3 URI as --out")
    try:
        study = Study.model_validate(request["study"])
    except ValueError as error:
        raise InputError(f"on the cluster's head: {' '.join(str(error).splitlines()[1:3])}") from None
    packs = {split: Pack.restored(pack) for split, pack in request["packs"].items()}
    dataset = Dataset(pd.DataFrame(), tuple(request["classes"]), notes=[], **packs)  # file names stay with the user
    progress = Progress(store, Console(stderr=True))

    def survey() -> Hardware:
        nodes.attach()
        hardware = nodes.survey(request["launchable"], study.gpu.share, progress.say)
        nodes.check_nodes(store, [each.file for each in (*study.models, study.quality.features) if each.file])
        return hardware

    def plan() -> Setup:
        return progress.runs_on(preflight(study, dataset, store, survey))

    engine = Engine(plan, log=Path("/dev/stderr"), autoscaling=any(request["launchable"]))
    with Heartbeat(store, progress, job) as heartbeat:
        conduct(study, dataset, store, engine, progress)
        heartbeat.failures = engine.failures


if __name__ == "__main__":
    try:
        run(*sys.argv[1:])
    except (InputError, EngineError, OSError) as error:
        print(f"{VERDICT}{error}", flush=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
