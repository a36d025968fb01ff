"""The report as one page that needs no other file and no network."""

from collections.abc import Mapping

from jinja2 import Environment, PackageLoader, StrictUndefined

from raybench.report import wording
from raybench.report.blocks import Figure, Section, Table
from raybench.results.loading import Results


def render(
    results: Results, sections: list[Section], files: Mapping[Figure | Table, str], drawings: Mapping[Figure, str]
) -> bytes:
    """`files` says where each figure and table is saved, without the extension. `drawings` are SVG."""
    environment = Environment(
        loader=PackageLoader("raybench.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("report.html.j2").render(
        wording=wording,
        kind=lambda block: type(block).__name__,
        study=results.study,
        provenance=results.provenance,
        sections=sections,
        files=files,
        drawings=drawings,
    )
    return page.encode(errors="replace")
