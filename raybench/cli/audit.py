"""What was read of a data set, and whatever could make results on it misleading."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from raybench.data import audit as auditing
from raybench.data.dataset import Audit
from raybench.data.inputs import list_inputs
from raybench.data.marked import contact_sheet
from raybench.data.prepare import TABLES
from raybench.data.reading import all_read
from raybench.data.scanning import Masks, scan_inputs
from raybench.engine.progress import Progress
from raybench.pipeline.publish.pictures import marks_sheet
from raybench.report.terminal import audit_summary
from raybench.results.notes import Note
from raybench.results.output import Output
from raybench.study.files import input_files, read_study
from raybench.study.fit import fit

MARKS = "marks.png"
UNMASKED = "An audit predicts no masks, so a sweep's marks and split may differ from these: use its `samples` table"


def audit(
    data: str | Path,
    *,
    out: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> Audit:
    """Audit images as the `default` study would split them, or a study file's as it would, and write the tables.

    Unreadable images raise `InputError`, after the rest have been audited.
    """
    is_study = Path(data).suffix.lower() in (".yaml", ".yml")
    study = read_study(data, None, overrides) if is_study else read_study("default", data, overrides)
    output = Output.choose(out, "audit", None, [Path(data), *input_files(study)])
    output.destination.check_no_sweep()
    output.destination.check([*(f"{name}.parquet" for name in TABLES), *([MARKS] if study.data.marks else [])])
    inputs = list_inputs(study.data, Path(study.data.path), ignore=output.folder)
    settings = (fit(study, inputs, on_gpu=False)[0] if study.fit else study).data
    # Cutting the smallest views is enough to find the empty masks that a sweep would exclude.
    lenient = settings.model_copy(update={"unreadable": "exclude", "size": 8})
    cropped = [view for view in study.views if view != "full"]
    masked = all(item.file.masks for item in inputs.items if not item.unwanted)
    with Progress(output.local_store, Console(stderr=True, quiet=quiet)) as progress:
        scans, errors = scan_inputs(inputs, lenient, cropped if masked else [], Masks(), progress)
    found = auditing.audit(inputs.items, scans, settings, implausible={})
    unmasked = [Note(UNMASKED)] if cropped and not masked else []
    found = replace(found, notes=found.notes + inputs.notes + unmasked)

    files = {f"{name}.parquet": getattr(found, name).to_parquet(index=False) for name in TABLES}
    if settings.marks:
        files[MARKS] = marks_sheet(contact_sheet(inputs, found.samples, Masks().of, settings)).png
    output.destination.write(files, superseding=lambda name: name == MARKS)
    summary = audit_summary(found.samples, found.duplicates, found.shortcuts, list(map(str, found.notes)))
    Console(quiet=quiet).print(summary, Text(f"\nTables: {output.folder}"))
    if settings.unreadable == "stop":
        all_read(errors)
    return found


main = audit
