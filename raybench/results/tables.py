"""The result tables, with the columns that they always have."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

MARKED = "test, marked"
"""The `split` under which test images with annotation marks are scored once more, on their own."""
CROSS_VALIDATION = "cross-validation"
"""With folds, the `split` in `samples` of every image that is tested in its `fold` and trained on in the others."""
REPEATS = ("fold", "replicate")
"""Columns that a table has only if the study has folds, or sources of their own for each seed."""


def _columns(text: str = "", whole: str = "", real: str = "", flags: str = "") -> dict[str, str]:
    kinds = {"string": text, "int64": whole, "float64": real, "bool": flags}
    return {name: kind for kind, names in kinds.items() for name in names.split()}


RUN = _columns("model scenario", whole="seed")
FITTED = _columns("source view", real="fraction")
"""A source is fitted once for each view and fraction that scenarios use it in."""
FIDELITY = ("fid", "kid", "density", "coverage")
HELD_OUT = tuple(f"held_out_{measure}" for measure in FIDELITY)

MEASURED = {
    # `marked`: it shows annotation marks.
    "samples": _columns("sample_id path label group split note", flags="marked"),
    # A pair of images that are one picture.
    "duplicates": _columns("sample_a sample_b label_a label_b split_a split_b", flags="exact"),
    # `probe` is `file properties`, `border` or `outside the mask`. `score` is its balanced accuracy.
    "shortcuts": _columns("probe", whole="images", real="score ci_low ci_high chance"),
    # `model` and `scenario` scored the setting. Without a `source`, it is one of that pair's training settings.
    "search": FITTED | _columns("model scenario", whole="epochs", real="score seconds", flags="selected"),
    # `seconds` of training until then, over all workers. A folder has one snapshot, without `kimg` or `seconds`.
    "snapshots": FITTED | _columns("label features key", real="kimg fid kid seconds", flags="selected"),
    # Generated and validation images against the training images. FID and coverage are of sets of so many `images`.
    "fidelity": FITTED | _columns("label", "images", " ".join([*FIDELITY, *HELD_OUT])),
    # Between two classes of real training images.
    "distances": _columns("label_a label_b features", real="fid kid"),
    # `set_a` is a real class. `set_b` is one too if there is no `source`, and else that source's images of the class.
    "similarity": FITTED | _columns("metric set_a set_b", whole="count", real="bin_low bin_high"),
    # Of so many `samples`, so many `copies` show a training image.
    "copies": FITTED | _columns("label", whole="samples copies", real="share"),
    # `real` and `added` count training images. `epoch` was kept, and `improving` says that it was the last.
    "runs": RUN | _columns("device host key", "steps epoch real added", "seconds", "best improving"),
    "epochs": RUN | _columns(whole="epoch", real="train_loss train_accuracy val_loss val_accuracy val_score"),
    "predictions": RUN | _columns("split sample_id group label predicted"),
    # The share of attention `inside` the mask, and the share of the image that is mask: its `area`.
    "attention": RUN | _columns("split method", whole="images", real="inside area"),
    "failures": _columns("stage name model scenario error"),
}
"""The tables that a sweep measures."""
DERIVED = ("metrics", "significance", "verdicts")
"""The tables that are computed from `predictions`."""


def table(name: str, rows: pd.DataFrame | Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """`rows` with the table's fixed columns first, typed even if it is empty."""
    frame, fixed = pd.DataFrame(rows), MEASURED[name]
    frame = frame.drop(columns=[column for column in REPEATS if column in frame and frame[column].isna().all()])
    repeats = {column: "Int64" if frame[column].hasnans else "int64" for column in REPEATS if column in frame}
    return frame.reindex(columns=list(dict.fromkeys([*fixed, *frame.columns]))).astype(fixed | repeats)


def prediction_columns(probabilities: np.ndarray, classes: Sequence[str]) -> dict[str, np.ndarray]:
    """`predicted` and `p_<class>`, from [image, class]."""
    columns = {f"p_{label}": column for label, column in zip(classes, probabilities.T, strict=True)}
    return {"predicted": np.take(classes, probabilities.argmax(1))} | columns


def source_title(source: str, view: str | None, fraction: float) -> str:
    """A source with what it was fitted on. `view` is None if it is the data's own."""
    return at_fraction(f"{source}, {view}" if view else source, fraction)


def at_fraction(name: str, fraction: float) -> str:
    return name if fraction == 1 else f"{name} @ {100 * fraction:g}%"
