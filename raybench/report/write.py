"""Writing the page, the figures and the tables into a folder."""

from __future__ import annotations

import hashlib
import json
import re
from importlib.metadata import version
from itertools import count
from pathlib import Path

import pandas as pd

from raybench.report import charts, exports
from raybench.report.blocks import Figure, Section, Table, unfolded
from raybench.report.html import render
from raybench.report.overview import Overview
from raybench.report.sections import sections
from raybench.report.sharing import anonymous
from raybench.results.loading import Results
from raybench.results.output import write_whole
from raybench.results.tables import DERIVED, MEASURED

RECORD = ".report.json"
"""The digest of what the report was made from, and of each of its files."""
_OURS = re.compile(r"report\.html|figures/[a-z0-9-]+\.(pdf|png)|tables/[a-z0-9-]+\.(tex|csv)")


def write_report(results: Results, folder: Path, share: bool = False) -> None:
    """Write `report.html`, `figures/` and `tables/`. With `share` they hold no image, file name, path or host."""
    if share:
        results = anonymous(results)
    inputs, (earlier, written) = _digest(results), _recall(folder)
    if inputs == earlier and all(_holds(folder / name, digest) for name, digest in written.items()):
        return
    files = _files(results)
    # If this is cut short, the next call must know every file that may be there.
    _record(folder, "", dict.fromkeys([*written, *files], ""))
    for name in written.keys() - files.keys():
        (folder / name).unlink(missing_ok=True)
    for name, content in files.items():
        write_whole(folder / name, content)
    _record(folder, inputs, {name: hashlib.sha256(content).hexdigest() for name, content in files.items()})


def _files(results: Results) -> dict[str, bytes]:
    content = sections(Overview(results))
    stems, drawings = _stems(content), {}
    files: dict[str, bytes] = {}
    for block, stem in stems.items():
        if isinstance(block, Figure):
            drawings[block] = drawing = charts.svg(block.chart)
            files |= {f"{stem}.pdf": charts.pdf(drawing), f"{stem}.png": charts.png(drawing)}
        else:
            files |= {f"{stem}.tex": exports.latex(block, Path(stem).name), f"{stem}.csv": exports.csv(block.data)}
    return files | {"report.html": render(results, content, stems, drawings)}


def _stems(content: list[Section]) -> dict[Figure | Table, str]:
    """Distinct file names that any file system and LaTeX accept."""
    stems: dict[Figure | Table, str] = {}
    for block in unfolded(block for section in content for block in section.blocks):
        if isinstance(block, Figure | Table):
            name = "-".join(re.findall("[a-z0-9]+", block.name.lower()))[:80]
            stem = f"figures/{name}" if isinstance(block, Figure) else f"tables/{name}"
            choices = (stem if n == 1 else f"{stem}-{n}" for n in count(1))
            stems[block] = next(choice for choice in choices if choice not in stems.values())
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
        digest.update(pd.util.hash_pandas_object(table, index=False).to_numpy().tobytes())
    for picture in results.pictures:
        digest.update(picture.png)
    return digest.hexdigest()


def _holds(file: Path, digest: str) -> bool:
    return file.is_file() and hashlib.sha256(file.read_bytes()).hexdigest() == digest


def _record(folder: Path, inputs: str, files: dict[str, str]) -> None:
    write_whole(folder / RECORD, json.dumps({"inputs": inputs, "files": files}, indent=1).encode())


def _recall(folder: Path) -> tuple[str, dict[str, str]]:
    """A record may come with someone else's results, so it can name no file but a report's own."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
        return record["inputs"], {name: digest for name, digest in record["files"].items() if _OURS.fullmatch(name)}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return "", {}
