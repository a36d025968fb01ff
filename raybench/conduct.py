"""Carrying out all stages of a study."""

from __future__ import annotations

import asyncio
import threading
from concurrent.futures import Future, wait

from raybench.data.prepare import Dataset
from raybench.findings import Failure, Findings
from raybench.progress import Progress
from raybench.runner import Executor, Runner, settled
from raybench.stages import Stages
from raybench.store import Store
from raybench.study.schema import Study


def conduct(study: Study, dataset: Dataset, store: Store, engine: Executor, progress: Progress) -> Findings:
    """What the study finds. Units that the store lacks run on `engine`, which is closed afterwards."""
    work = Future[Findings]()

    def run() -> None:
        try:
            work.set_result(asyncio.run(_everything(Stages(study, dataset, Runner(store, engine, progress)))))
        except BaseException as error:
            work.set_exception(error)

    with engine:
        # In a thread, as a notebook's own event loop occupies this one. After Ctrl-C it is not waited for, since
        # it may be in a long download; with the engine closed, it can start nothing more.
        threading.Thread(target=run, daemon=True).start()
        while wait([work], timeout=1).not_done:
            progress.poll(engine.running)
    return work.result()


async def _everything(stages: Stages) -> Findings:
    """Start it all at once. Each run waits only for the sources of its own scenario."""
    study = stages.study
    stages.choices = {name: asyncio.create_task(stages.fit(name)) for name in study.used_sources}
    runs = {
        (model.title, scenario, seed): asyncio.create_task(stages.run(model, scenario, seed))
        for model in study.models
        for scenario in study.scenarios
        for seed in range(study.seeds)
    }
    pictures = {name: asyncio.create_task(stages.examples(name)) for name in study.used_sources}

    (choices, _), (trained, lost_runs), (examples, lost_pictures) = await asyncio.gather(
        settled(stages.choices), settled(runs), settled(pictures)
    )
    failures = [Failure(error, model, scenario) for (model, scenario, _), error in lost_runs.items()]
    failures += [Failure(error) for name, error in lost_pictures.items() if name in choices]
    return Findings(choices, list(trained.values()), examples, failures)
