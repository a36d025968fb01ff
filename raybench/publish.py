"""Writing a sweep's findings to its folder, with a record of what produced them."""

from __future__ import annotations

import io
import json
import platform
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
from PIL import Image

from raybench.data.pack import Images
from raybench.data.prepare import Dataset
from raybench.data.settings import PHANTOMS
from raybench.findings import Findings
from raybench.machine import cores
from raybench.output import archive, replace
from raybench.results import FORMAT, picture_file, read_provenance
from raybench.sources.supply import EXAMPLES_PER_CLASS
from raybench.store import Store, digest
from raybench.study.files import write_study
from raybench.study.schema import Study
from raybench.study.space import Space

LIBRARIES = ("raybench", "torch", "timm", "ray", "albumentations", "numpy", "scipy", "pillow")
REAL = "real"


def publish(findings: Findings, study: Study, dataset: Dataset, store: Store, folder: Path) -> None:
    """Write the measured tables, the pictures and the study. Other results in `folder` are archived first."""
    study = _with_workers(study, findings)
    tables = findings.tables(study, dataset, store)
    shown = {REAL: dataset.train.open(store)}
    for name, unit in findings.examples.items():
        title = f"{name} (source)" if name == REAL else name
        shown[title] = Images(store.array(unit.key, "pixels"), store.array(unit.key, "labels"))
    provenance = _provenance(study, dataset, tables)
    provenance["picture_rows"] = {
        name: [dataset.classes[label] for label in np.unique(images.labels)] for name, images in shown.items()
    }
    if (folder / "provenance.json").exists():
        earlier = read_provenance(folder)
        if earlier["fingerprint"] == provenance["fingerprint"]:
            provenance = earlier  # which names the time and the machine that did the work
        else:
            archive(folder, f"{earlier['created'].replace(':', '')}-{earlier['fingerprint'][:8]}")

    for name, frame in tables.items():
        replace(folder / f"{name}.parquet", frame.to_parquet(index=False))
    for place, images in enumerate(shown.values()):
        replace(picture_file(folder, place), _sheet(images))
    replace(folder / "study.yaml", write_study(study).encode())
    replace(folder / "provenance.json", json.dumps(provenance, indent=2).encode())


def _with_workers(study: Study, findings: Findings) -> Study:
    trained = {
        name: Space((study.sources[name].points[0].model_copy(update={"workers": choice.workers}),))
        for name, choice in findings.choices.items()
        if choice.workers
    }
    return study.model_copy(update={"sources": study.sources | trained})


def _provenance(study: Study, dataset: Dataset, tables: dict[str, pd.DataFrame]) -> dict[str, Any]:
    settings = study.model_dump(mode="json")
    contents = {name: int(pd.util.hash_pandas_object(frame).sum()) for name, frame in tables.items()}
    return {
        "format": FORMAT,
        "created": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "fingerprint": digest([settings, contents]),
        "data_fingerprint": digest([dataset.train, dataset.val, dataset.test]),
        "synthetic": study.data.path == PHANTOMS,
        "notes": dataset.notes,
        "versions": {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES},
        "hardware": {
            "system": platform.platform(),
            "cores": cores(),
            "memory": f"{psutil.virtual_memory().total / 2**30:.0f} GiB",
            "devices": ", ".join(sorted(set(tables["runs"].device))),
        },
        "study": settings,
    }


def _sheet(images: Images) -> bytes:
    """A PNG with a row of examples for each class."""
    rows = [np.resize(np.flatnonzero(images.labels == n), EXAMPLES_PER_CLASS) for n in np.unique(images.labels)]
    sheet = np.vstack([np.hstack(list(images.pixels[row])) for row in rows])
    Image.fromarray(sheet.squeeze()).save(file := io.BytesIO(), "PNG")
    return file.getvalue()
