"""Writing the page, the figures and the tables into a folder."""

from __future__ import annotations

import hashlib
import json
import re
from importlib.metadata import version
from itertools import count
from pathlib import Path

import pyarrow

from raybench.report import charts, exports
from raybench.report.blocks import Figure, Page, Section, Table, unfolded
from raybench.report.html import render
from raybench.report.overview import Overview
from raybench.report.sections import page
from raybench.report.sharing import anonymous
from raybench.results.formats import checksum
from raybench.results.loading import Results
from raybench.results.names import PAGE, RECORD, REPORT
from raybench.results.tables import DERIVED, MEASURED
from raybench.results.writing import Destination


def write_report(results: Results, folder: Path, share: bool = False) -> None:
    """Write `report.html`, `figures/` and `tables/`. With `share` they hold no image, file name, path or host."""
    if share:
        results = anonymous(results)
    destination, inputs = Destination(folder), _digest(results)
    destination.check([PAGE, RECORD, *filter(REPORT.fullmatch, destination.listed())])
    earlier = destination.owned(REPORT.fullmatch)
    if earlier.pop(RECORD, None) != _record(inputs, earlier):
        files = page_files(page(Overview(results)), taken=destination.foreign("figures", "tables"))
        destination.write(files | {RECORD: _record(inputs, files)}, superseding=REPORT.fullmatch)


def page_files(content: Page, taken: set[str]) -> dict[str, bytes]:
    stems = _stems(content.sections, taken)
    drawings = {}
    files: dict[str, bytes] = {}
    for block, stem in stems.items():
        if isinstance(block, Figure):
            drawings[block] = drawing = charts.svg(block.chart)
            files |= {f"{stem}.pdf": charts.pdf(drawing), f"{stem}.png": charts.png(drawing)}
        else:
            files |= {f"{stem}.tex": exports.latex(block, Path(stem).name), f"{stem}.csv": exports.csv(block.data)}
    return files | {PAGE: render(content, stems, drawings)}


def _stems(content: list[Section], taken: set[str]) -> dict[Figure | Table, str]:
    """Distinct file names that any file system and LaTeX accept, and that none of the files in `taken` has."""
    used = {name.rpartition(".")[0].lower() for name in taken if REPORT.fullmatch(name.lower())}
    stems: dict[Figure | Table, str] = {}
    for block in unfolded(block for section in content for block in section.blocks):
        if isinstance(block, Figure | Table):
            name = "-".join(re.findall("[a-z0-9]+", block.name.lower()))[:80]
            stem = f"figures/{name}" if isinstance(block, Figure) else f"tables/{name}"
            choices = (stem if n == 1 else f"{stem}-{n}" for n in count(1))
            stems[block] = next(choice for choice in choices if choice not in used)
            used.add(stems[block])
    return stems


def _digest(results: Results) -> str:
    digest = hashlib.sha256(json.dumps([version("raybench"), results.study, results.provenance], default=str).encode())
    # The code counts as well, since installs from git share a version.
    here = Path(__file__).parent
    for file in sorted([*here.rglob("*.py"), *here.glob("templates/*"), *here.parent.glob("stats/*.py")]):
        digest.update(file.read_bytes())
    for name in (*MEASURED, *DERIVED):
        table = getattr(results, name)
        digest.update(repr([name, *table]).encode())
        for batch in pyarrow.Table.from_pandas(table, preserve_index=False).combine_chunks().to_batches():
            digest.update(batch.serialize())
    for picture in results.pictures:
        digest.update(picture.png)
    return digest.hexdigest()


def _record(inputs: str, files: dict[str, bytes]) -> bytes:
    checksums = {name: checksum(content) for name, content in files.items()}
    return json.dumps({"inputs": inputs, "files": checksums}, indent=1, sort_keys=True).encode()
