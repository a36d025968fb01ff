"""Findings as tables."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from raybench.data.dataset import Dataset, by_variant
from raybench.pipeline.stages.findings import Findings, Row, Searched, Trained, where
from raybench.results.tables import prediction_columns, table
from raybench.sources.snapshots import Snapshot
from raybench.storage.store import Store
from raybench.study.resolve import classes_asked
from raybench.study.schema import Study


def tabulate(findings: Findings, study: Study, dataset: Dataset, store: Store) -> dict[str, pd.DataFrame]:
    likenesses = [*findings.of_classes, *findings.of_sources.values()]
    held_out = dict(list(dataset.audit.samples.groupby("split")))
    predictions = [frame for each in findings.trained for frame in _predictions(each, held_out, dataset, store)]
    rows = {
        **{name: getattr(dataset.audit, name) for name in ("samples", "duplicates", "shortcuts")},
        "search": _search(findings, study),
        "snapshots": _snapshots(findings, study, dataset),
        "distances": [row for each in likenesses for row in each.distances],
        "similarity": [row for each in likenesses for row in each.similarity],
        "copies": [row for each in likenesses for row in each.copies],
        "runs": map(_run, findings.trained),
        "epochs": _epochs(findings),
        "predictions": pd.concat(predictions, ignore_index=True) if predictions else [],
        "attention": _attention(findings),
        "failures": _failures(findings),
    }
    return {name: table(name, content) for name, content in rows.items()}


def _search(findings: Findings, study: Study) -> Iterator[Row]:
    searches: list[tuple[str | None, Searched | None]] = [(u.source, c.searched) for u, c in findings.choices.items()]
    for source, searched in searches + [(None, tuning.searched) for tuning in findings.tunings.values()]:
        for point, facts in searched.trials.items() if searched else ():
            assert searched
            yield where(source, study.variant(study.scenarios[searched.scenario])) | {
                "model": searched.model,
                "scenario": searched.scenario,
                "score": facts["score"],
                "epochs": len(facts["epochs"]),
                "seconds": facts["seconds"],
                "selected": point == searched.best,
                **dict(point),
            }


def _snapshots(findings: Findings, study: Study, dataset: Dataset) -> Iterator[Row]:
    materials = by_variant(dataset.splits)
    for use, choice in findings.choices.items():
        for made, facts in choice.scores.items():
            shared = where(*use) | {"features": study.quality.features.title, "selected": made == choice.source}
            if isinstance(made, Snapshot):
                shared |= {"kimg": made.kimg, "key": made.key, "seconds": facts["seconds"]}
            for label, fid, kid in zip(classes_asked(use, study, materials), facts["fid"], facts["kid"], strict=True):
                yield shared | {"label": dataset.classes[label], "fid": fid, "kid": kid}


def _run(trained: Trained) -> Row:
    course, facts = trained.run.course, trained.facts
    return trained.names | {
        "best": False,  # the comparison decides
        "steps": course.steps * len(facts["epochs"]),
        "epoch": facts["kept"],
        "improving": facts["kept"] == trained.run.epochs,
        "real": sum(course.real.counts),
        "added": sum(sum(supply.counts) for supply in course.supplies),
        "key": trained.run.key,
        **{name: facts[name] for name in ("seconds", "device", "host")},
    }


def _epochs(findings: Findings) -> Iterator[Row]:
    for each in findings.trained:
        for epoch, values in enumerate(each.facts["epochs"], start=1):
            yield each.names | {"epoch": epoch} | values


def _predictions(
    trained: Trained, held_out: dict[str, pd.DataFrame], dataset: Dataset, store: Store
) -> Iterator[pd.DataFrame]:
    for split, task in ({"val": trained.run} | trained.predictions).items():
        columns = prediction_columns(store.array(task.key, "probabilities"), dataset.classes)
        yield held_out[split][["split", "sample_id", "group", "label"]].assign(**trained.names, **columns)


def _attention(findings: Findings) -> Iterator[Row]:
    for (model, scenario, seed), splits in findings.attention.items():
        for split, (task, facts) in splits.items():
            if "inside" in facts:
                names = {"model": model, "scenario": scenario, "seed": seed, "split": split, "method": task.method}
                yield names | {name: facts[name] for name in ("images", "inside", "area")}


def _failures(findings: Findings) -> Iterator[Row]:
    rows = ((error.stage, error.name, model, scenario, error.error) for error, model, scenario in findings.failures)
    for row in dict.fromkeys(rows):
        yield dict(zip(("stage", "name", "model", "scenario", "error"), row, strict=True))
