"""The names of the files in a results folder."""

import re

from raybench.results.tables import DERIVED, MEASURED

MANIFEST = ".raybench"
"""Lists the files that raybench wrote to its folder, with their digests."""
LOCK = ".raybench.lock"
PROVENANCE = "provenance.json"
STUDY = "study.yaml"
RESOLVED = "resolved.yaml"
"""Takes the place of `STUDY` if that file is the one being run."""
MODEL = "model.safetensors"
PAGE = "report.html"
RECORD = ".report.json"
"""The digest of what the report was made from, and of each of its files."""
ARCHIVE = "archive"
WORKING = ("store", "phantoms", "ray.log")
"""These change while a sweep runs, so they are claimed by name and have no digest."""

TABLES = [f"{name}.parquet" for name in (*MEASURED, *DERIVED)]
PICTURES = re.compile(r"pictures/\d+\.png")
REPORT = re.compile(r"report\.html|\.report\.json|figures/[a-z0-9-]+\.(pdf|png)|tables/[a-z0-9-]+\.(tex|csv)")


def picture_name(index: int) -> str:
    """Numbered, since a title need not be a valid file name."""
    return f"pictures/{index}.png"


def is_result(name: str) -> bool:
    """Whether a file of this name belongs to one sweep's results, and so is archived with them."""
    fixed = name in (*TABLES, PROVENANCE, STUDY, RESOLVED, MODEL)
    return fixed or bool(PICTURES.fullmatch(name) or REPORT.fullmatch(name))
