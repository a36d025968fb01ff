"""A report as one page that needs no other file and no network."""

from collections.abc import Mapping
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from raybench.report import wording
from raybench.report.blocks import Figure, Page, Table


@cache
def template() -> Template:
    environment = Environment(
        loader=PackageLoader("raybench.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html.j2")


def render(page: Page, files: Mapping[Figure | Table, str], drawings: Mapping[Figure, str]) -> bytes:
    """`files` says where each figure and table is saved, without the extension. `drawings` are SVG."""
    text = template().render(
        page=page, wording=wording, kind=lambda block: type(block).__name__, files=files, drawings=drawings
    )
    return text.encode(errors="replace")
