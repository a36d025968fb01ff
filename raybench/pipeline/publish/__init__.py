"""Writing a sweep's findings to its folder, with a record of what produced them."""

from __future__ import annotations

import json
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version

import pandas as pd

from raybench.config import plugins
from raybench.data.dataset import Dataset
from raybench.data.settings import PHANTOMS
from raybench.hardware.machine import environment
from raybench.pipeline.masking import PredictedMasks
from raybench.pipeline.publish.pictures import pictures
from raybench.pipeline.publish.rows import tabulate
from raybench.pipeline.stages.findings import Findings
from raybench.results.formats import FORMAT, study_yaml
from raybench.results.names import PROVENANCE, STUDY, picture_name
from raybench.results.output import Output
from raybench.storage.store import Json, digest
from raybench.study.schema import Study


def publish(
    findings: Findings, study: Study, dataset: Dataset, masks: PredictedMasks | None, fitted: list[str], output: Output
) -> None:
    """Write the measured tables, the pictures and the study. Other results in the folder are archived first."""
    study = _with_workers(study, findings)
    store = output.store
    tables = tabulate(findings, study, dataset, store)
    shown = list(pictures(findings, study, dataset, masks, output))
    provenance: Json = _provenance(study, dataset, tables, store.record("environment") or environment()) | {
        "notes": [note.stored() for note in dataset.audit.notes + (masks.notes if masks else [])],
        "fitted": fitted,
        "plugins": [_plugin(plugin, study) for plugin in study.plugins],
        "segmenter": masks.segmenter if masks else None,
        "pictures": [{"kind": each.kind, "title": each.title, "rows": each.rows} for each in shown],
    }
    provenance["created"] = output.created(provenance["fingerprint"]) or provenance["created"]
    files = {f"{name}.parquet": frame.to_parquet(index=False) for name, frame in tables.items()}
    files |= {picture_name(index): picture.png for index, picture in enumerate(shown)}
    files[STUDY] = study_yaml(provenance["study"]).encode()
    files[PROVENANCE] = json.dumps(provenance, indent=2).encode()
    output.publish(files)


def _with_workers(study: Study, findings: Findings) -> Study:
    """With the number of processes that each generator was trained on."""
    trained = {
        variant.source: study.sources[variant.source].model_copy(update={"workers": choice.workers})
        for variant, choice in findings.choices.items()
        if choice.workers
    }
    return study.model_copy(update={"sources": study.sources | trained})


def _plugin(plugin: plugins.Plugin, study: Study) -> Json:
    """Its code and what it defines, so that a later command knows whether it is needed without running it."""
    backbones = [*study.models, study.data.segmenter.encoder]
    return {
        "name": plugin.name,
        "code": plugin.code,
        "models": [each.name for each in backbones if each.plugin_version == plugin.digest],
        "sources": [name for name, each in study.sources.items() if plugins.version(type(each)) == plugin.digest],
    }


def _provenance(study: Study, dataset: Dataset, tables: dict[str, pd.DataFrame], machine: Json) -> Json:
    settings = study.model_dump(mode="json")
    whole = dataset.splits[0]
    contents = {name: int(pd.util.hash_pandas_object(frame).sum()) for name, frame in tables.items()}
    return {
        "format": FORMAT,
        "created": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "fingerprint": digest([settings, contents]),
        "data_fingerprint": digest([whole.train, whole.val, *whole.tests.values()]),
        "synthetic": study.data.path == PHANTOMS,
        "versions": {"raybench": version("raybench")} | machine["versions"],
        "hardware": machine["hardware"] | {"devices": ", ".join(sorted(set(tables["runs"].device)))},
        "study": settings,
        "classes": dataset.classes,
        "scale": dataset.scale.fitted and asdict(dataset.scale.fitted),
        "materials": [asdict(splits) for splits in dataset.splits],
    }
