"""Writing a sweep's findings to its folder, with a record of what produced them."""

from __future__ import annotations

import io
import json
from datetime import UTC, datetime
from importlib.metadata import version

import numpy as np
import pandas as pd
from PIL import Image

from raybench.data.pack import Images
from raybench.data.prepare import Dataset
from raybench.data.settings import PHANTOMS
from raybench.files import Files
from raybench.findings import Findings
from raybench.machine import environment
from raybench.output import Output, make_room, replace
from raybench.results import FORMAT, PROVENANCE, picture_file
from raybench.sources.supply import EXAMPLES_PER_CLASS
from raybench.store import Facts, digest
from raybench.study.files import write_study
from raybench.study.schema import Study
from raybench.study.space import Space

REAL = "real"


def publish(findings: Findings, study: Study, dataset: Dataset, output: Output) -> None:
    """Write the measured tables, the pictures and the study. Other results in the folder are archived first."""
    study, store, folder = _with_workers(study, findings), output.store, output.folder
    tables = findings.tables(study, dataset, store)
    shown = {REAL: dataset.train.open(output.local_store)}
    for name, unit in findings.examples.items():
        title = f"{name} (source)" if name == REAL else name
        shown[title] = Images(store.array(unit.key, "pixels"), store.array(unit.key, "labels"))
    provenance = _provenance(study, dataset, tables, store.record("environment") or environment())
    provenance["picture_rows"] = {
        name: [dataset.classes[label] for label in np.unique(images.labels)] for name, images in shown.items()
    }
    provenance = make_room(Files(str(folder)), provenance) or provenance  # the same results keep their date

    for name, frame in tables.items():
        replace(folder / f"{name}.parquet", frame.to_parquet(index=False))
    for place, images in enumerate(shown.values()):
        replace(picture_file(folder, place), _sheet(images))
    replace(folder / "study.yaml", write_study(study).encode())
    replace(folder / PROVENANCE, json.dumps(provenance, indent=2).encode())


def _with_workers(study: Study, findings: Findings) -> Study:
    trained = {
        name: Space((study.sources[name].points[0].model_copy(update={"workers": choice.workers}),))
        for name, choice in findings.choices.items()
        if choice.workers
    }
    return study.model_copy(update={"sources": study.sources | trained})


def _provenance(study: Study, dataset: Dataset, tables: dict[str, pd.DataFrame], machine: Facts) -> Facts:
    settings = study.model_dump(mode="json")
    contents = {name: int(pd.util.hash_pandas_object(frame).sum()) for name, frame in tables.items()}
    return {
        "format": FORMAT,
        "created": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "fingerprint": digest([settings, contents]),
        "data_fingerprint": digest([dataset.train, dataset.val, dataset.test]),
        "synthetic": study.data.path == PHANTOMS,
        "notes": dataset.notes,
        "versions": {"raybench": version("raybench")} | machine["versions"],
        "hardware": machine["hardware"] | {"devices": ", ".join(sorted(set(tables["runs"].device)))},
        "study": settings,
    }


def _sheet(images: Images) -> bytes:
    """A PNG with a row of examples for each class."""
    rows = [np.resize(np.flatnonzero(images.labels == n), EXAMPLES_PER_CLASS) for n in np.unique(images.labels)]
    sheet = np.vstack([np.hstack(list(images.pixels[row])) for row in rows])
    Image.fromarray(sheet.squeeze()).save(file := io.BytesIO(), "PNG")
    return file.getvalue()
