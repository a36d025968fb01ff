"""A short study file to start from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from raybench.data.inputs import Inputs, list_inputs
from raybench.data.layouts.advice import as_yaml
from raybench.data.patient_paths import ORIGINS
from raybench.errors import InputError, some
from raybench.results.writing import write_new
from raybench.study.files import PRESETS, read_study


def init(data: str | Path, *, out: str | Path = "study.yaml", overrides: Mapping[str, Any] | None = None) -> Path:
    """Write the `default` study for these images to the file `out`, with comments, and return its path.

    `overrides` are keys of `data`, such as `data.classes`, which are written too.
    """
    if others := [key for key in overrides or {} if not key.startswith("data.") or key == "data.path"]:
        raise InputError(f"init takes only settings for reading the data; write {others[0]} in the file afterwards")
    file, settings = Path(out).expanduser(), read_study("default", data, overrides).data
    given = settings.model_dump(mode="json", exclude_unset=True, include={key.split(".")[1] for key in overrides or {}})
    path, home = Path(settings.path), file.absolute().parent.resolve()
    inputs = list_inputs(settings, path, ignore=Path("reports", file.stem).resolve())
    counts = Counter(item.file.label for item in inputs.items if not item.unwanted)
    classes = some([f"{as_yaml(label)} {count:,}" for label, count in sorted(counts.items())], 10)
    default = PRESETS["default"].read_text()
    lines = [
        f"# {counts.total():,} images: {classes}.",
        "# `raybench plan` says how long this takes, and `raybench sweep` runs it.",
        "data:",
        f"  path: {as_yaml(str(path.relative_to(home) if path.is_relative_to(home) else path))}",
        *(f"  {key}: {as_yaml(value)}" for key, value in given.items()),
        *(f"  {line}" for line in _hints(inputs) if line[2:].partition(":")[0] not in given),
        default[default.index("\nfit:") + 1 :].rstrip(),
    ]
    if len(counts) == 2:
        lines.append(
            f"# positive: {as_yaml(min(counts, key=lambda name: counts[name]))}  # for sensitivity and specificity"
        )
    write_new(file, "\n".join([*lines, ""]).encode())
    return file


def _hints(inputs: Inputs) -> list[str]:
    files = [item.file for item in inputs.items]
    origins = Counter(item.origin for item in inputs.items if not item.unwanted)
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


def main(data: str, out: str, overrides: Mapping[str, Any]) -> None:
    print(f"Wrote {init(data, out=out, overrides=overrides)}.")
