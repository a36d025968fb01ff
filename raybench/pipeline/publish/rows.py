"""Findings as tables."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from functools import cache
from typing import Any

import pandas as pd

from raybench.data.dataset import Dataset, by_variant
from raybench.data.settings import DataVariant
from raybench.data.split import in_fold
from raybench.pipeline.stages.findings import Findings, Searched
from raybench.quality.tasks import Histograms
from raybench.results.tables import prediction_columns, table
from raybench.storage.store import Store
from raybench.study.design import Design, SourceVariant
from raybench.study.schema import Study

Row = dict[str, Any]


def tabulate(findings: Findings, study: Study, dataset: Dataset, store: Store) -> dict[str, pd.DataFrame]:
    design, predictions = Design(study), list(_predictions(findings, study, dataset, store))
    rows = {
        **{name: getattr(dataset.audit, name) for name in ("samples", "duplicates", "shortcuts")},
        "search": _search(findings, design),
        "snapshots": _snapshots(findings, design, dataset),
        "fidelity": _fidelity(findings, dataset.classes),
        "distances": _distances(findings, study, dataset.classes),
        "similarity": _similarity(findings, dataset.classes),
        "copies": _copies(findings, dataset.classes),
        "runs": _runs(findings),
        "epochs": _epochs(findings),
        "predictions": pd.concat(predictions, ignore_index=True) if predictions else [],
        "attention": _saliency(findings),
        "failures": _failures(findings),
    }
    return {name: table(name, content) for name, content in rows.items()}


def _fitted_on(data: DataVariant) -> Row:
    return {"source": None} | data._asdict()


def _fitted(variant: SourceVariant) -> Row:
    return _fitted_on(variant.data) | {"source": variant.source, "replicate": variant.replicate}


def _search(findings: Findings, design: Design) -> Iterator[Row]:
    searches: list[tuple[Row, Searched | None]] = [(_fitted(v), each.searched) for v, each in findings.choices.items()]
    searches += [(_fitted_on(design.data(run)), tuning.searched) for run, tuning in findings.tunings.items()]
    for fitted, searched in searches:
        for point, result in searched.trials.items() if searched else ():
            assert searched
            yield fitted | {
                "model": searched.run.model,
                "scenario": searched.run.scenario,
                "score": result.score,
                "epochs": len(result.epochs),
                "seconds": result.seconds,
                "selected": point == searched.best,
                **dict(point),
            }


def _snapshots(findings: Findings, design: Design, dataset: Dataset) -> Iterator[Row]:
    for variant, choice in findings.choices.items():
        labels = design.labels_asked(variant, by_variant(dataset.splits))
        for sampler, distances, key, seconds, copied in choice.candidates:
            shared = {
                "kimg": sampler.kimg or None,
                "key": key,
                "seconds": seconds,
                "selected": sampler == choice.sampler,
            }
            shared |= {} if copied is None else {"copied": copied}
            shared |= _fitted(variant) | {"features": design.study.quality.features.title}
            for label, fid, kid in zip(labels, distances.fid, distances.kid, strict=True):
                yield shared | {"label": dataset.classes[label], "fid": fid, "kid": kid}


def _fidelity(findings: Findings, classes: tuple[str, ...]) -> Iterator[Row]:
    for variant, comparison in findings.source_comparisons.items():
        for label, found in comparison.fidelity.items():
            measures = asdict(found.generated) | {f"held_out_{k}": v for k, v in asdict(found.held_out).items()}
            yield _fitted(variant) | {"label": classes[label], "images": found.images} | measures


def _distances(findings: Findings, study: Study, classes: tuple[str, ...]) -> Iterator[Row]:
    for pairs in findings.class_distances.values():
        for (a, b), (fid, kid) in pairs.items():
            names = {"label_a": classes[a], "label_b": classes[b], "features": study.quality.features.title}
            yield names | {"fid": fid, "kid": kid}


def _similarity(findings: Findings, classes: tuple[str, ...]) -> Iterator[Row]:
    def bins(histograms: Histograms, fitted: Row, a: int, b: int) -> Iterator[Row]:
        for metric, columns in asdict(histograms).items():
            sets = fitted | {"metric": metric, "set_a": classes[a], "set_b": classes[b]}
            for values in zip(*columns.values(), strict=True):
                yield sets | dict(zip(columns, values, strict=True))

    for data, pairs in findings.class_similarity.items():
        for (a, b), histograms in pairs.items():
            yield from bins(histograms, _fitted_on(data), a, b)
    for variant, comparison in findings.source_comparisons.items():
        for label, histograms in comparison.similarity.items():
            yield from bins(histograms, _fitted(variant), label, label)


def _copies(findings: Findings, classes: tuple[str, ...]) -> Iterator[Row]:
    for variant, comparison in findings.source_comparisons.items():
        counts = comparison.copies
        for label, samples, copies in zip(comparison.nearest.labels, counts.samples, counts.copies, strict=True):
            yield _fitted(variant) | {
                "label": classes[label],
                "samples": samples,
                "copies": copies,
                "share": copies / samples,
            }


def _runs(findings: Findings) -> Iterator[Row]:
    for run, trained in findings.trained.items():
        spec, result = trained.run.spec, trained.result
        yield run._asdict() | {
            "best": False,  # the comparison decides
            "steps": spec.steps * len(result.epochs),
            "epoch": result.kept,
            # A schedule ends a run by design, so more epochs are worth trying only at a constant rate.
            "improving": spec.train.keep == "best"
            and spec.train.schedule == "constant"
            and result.kept == trained.run.epochs,
            "real": 0 if spec.added_only else sum(spec.real.counts),
            "added": sum(sum(added.counts) for added in spec.added),
            "lr": result.lr or spec.train.lr,
            "key": trained.run.key,
            "seconds": result.seconds,
            "device": result.device,
            "host": result.host,
        }


def _epochs(findings: Findings) -> Iterator[Row]:
    for run, trained in findings.trained.items():
        for number, epoch in enumerate(trained.result.epochs, start=1):
            yield run._asdict() | {"epoch": number} | asdict(epoch)


def _predictions(findings: Findings, study: Study, dataset: Dataset, store: Store) -> Iterator[pd.DataFrame]:
    @cache
    def held_out(fold: int | None) -> dict[str, pd.DataFrame]:
        samples = in_fold(dataset.audit.samples, fold, study.data.split)
        return dict(list(samples[["split", "sample_id", "group", "label"]].groupby("split")))

    for run, trained in findings.trained.items():
        for split, task in ({"val": trained.run} | trained.predictions).items():
            columns = prediction_columns(store.array(task.key, "probabilities"), dataset.classes)
            yield held_out(run.fold)[split].assign(**run._asdict(), **columns)


def _saliency(findings: Findings) -> Iterator[Row]:
    for run, splits in findings.saliency.items():
        for split, (task, result) in splits.items():
            if result.images:
                values = {"images": result.images, "inside": result.inside, "area": result.area}
                yield run._asdict() | {"split": split, "method": task.method} | values


def _failures(findings: Findings) -> Iterator[Row]:
    rows = ((error.stage, error.name, model, scenario, error.error) for error, model, scenario in findings.failures)
    for row in dict.fromkeys(rows):
        yield dict(zip(("stage", "name", "model", "scenario", "error"), row, strict=True))
