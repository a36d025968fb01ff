"""A short study file to start from."""

from __future__ import annotations

import json
from collections import Counter
from pathlib import Path

from raybench.data.inputs import Inputs, list_inputs
from raybench.data.patient_paths import ORIGINS
from raybench.errors import some
from raybench.results.writing import write_new
from raybench.study.files import PRESETS, read_study


def init(data: str | Path, *, out: str | Path = "study.yaml") -> Path:
    """Write the `default` study for these images to the file `out`, with comments, and return its path."""
    file, settings = Path(out).expanduser(), read_study("default", data).data
    path, home = Path(settings.path), file.absolute().parent.resolve()
    inputs = list_inputs(settings, path, ignore=Path("reports", file.stem).resolve())
    counts = Counter(item.file.label for item in inputs.items)
    classes = some([f"{_quoted(label)} {count:,}" for label, count in sorted(counts.items())], 10)
    default = PRESETS["default"].read_text()
    lines = [
        f"# {len(inputs.items):,} images: {classes}.",
        "# `raybench plan` says how long this takes, and `raybench sweep` runs it.",
        "data:",
        f"  path: {_quoted(str(path.relative_to(home) if path.is_relative_to(home) else path))}",
        *(f"  {line}" for line in _hints(inputs)),
        default[default.index("\nfit:") + 1 :].rstrip(),
    ]
    if len(counts) == 2:
        lines.append(
            f"# positive: {_quoted(min(counts, key=lambda name: counts[name]))}  # for sensitivity and specificity"
        )
    write_new(file, "\n".join([*lines, ""]).encode())
    return file


def _hints(inputs: Inputs) -> list[str]:
    files = [item.file for item in inputs.items]
    origins = Counter(item.origin for item in inputs.items)
    hints = [f"# {ORIGINS[origin]}, for {count:,} images." for origin, count in origins.items() if origin]
    if origins[None]:
        hints.append(f"# {origins[None]:,} images have no patient, unless they are DICOM files that name one.")
    if set(origins) != {"table"}:
        hints.append(r"# group: 'patient(\d+)'  # finds the patient in a path, so that none is in two splits")
    if any(file.split for file in files):
        hints.append("# The data come with a split, which is kept.")
    else:
        hints.append("# split: {val: 0.15, test: 0.2}  # one split instead of folds: fractions, or images per class")
    if all(file.masks for file in files):
        hints.append("# view: crop  # every image has a mask: `crop` keeps its box, and `masked` only its inside")
    return hints


def _quoted(text: str) -> str:
    """JSON's strings are YAML's too."""
    return json.dumps(text, ensure_ascii=False)


def main(data: str, out: str) -> None:
    print(f"Wrote {init(data, out=out)}.")
