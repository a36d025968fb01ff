"""Whether generated images are as realistic and as varied as real ones that the generator has never seen."""

from collections.abc import Iterator

import pandas as pd

from raybench.report import wording
from raybench.report.blocks import Alert, Block, Table, folded
from raybench.report.overview import Overview
from raybench.results.tables import FIDELITY, HELD_OUT

POOR = 0.5
"""A source is pointed out if it gets less than this fraction of what held-out images do."""
_HEADINGS = ["FID", "KID", "density", "coverage"]


def fidelity(overview: Overview) -> Iterator[Block]:
    table = overview.results.fidelity
    if table.empty:
        return
    yield (
        "Density says how much images look like training images of their class, and coverage how much of that "
        "class's variety they reach. In brackets is what real validation images get, and so what a perfect generator "
        "would; a density well above it means that images crowd around the typical ones. FID and coverage depend on "
        "the number of images, so both sides have sets of the same size, and FID differs from that of the snapshots."
    )
    titled = table.assign(source=overview.source_titles(table))
    means = _means(titled, ["source"])
    yield from (Alert(sentence) for row in means.itertuples() if (sentence := _fault(row)))
    caption = "Generated images (and held-out real ones) against the training images"
    yield Table("fidelity", f"{caption}, as the mean over classes and generators.", means, _shown(means, ["source"]))
    shown = _shown(_means(titled, ["source", "label"]), ["source", "label"]).rename(columns={"label": "class"})
    yield from folded("By class", [Table("fidelity by class", f"{caption}.", table, shown, names=2)])


def _means(table: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    return table.groupby(by, sort=False, as_index=False)[["images", *FIDELITY, *HELD_OUT]].mean()


def _shown(means: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    shown = means[by].assign(**{"images a set": [f"{images:,.0f}" for images in means["images"]]})
    for heading, generated, held_out in zip(_HEADINGS, FIDELITY, HELD_OUT, strict=True):
        pairs = means[[generated, held_out]].map(lambda value: wording.plain(float(f"{value:.3g}")))
        shown[heading] = pairs[generated] + " (" + pairs[held_out] + ")"
    return shown


def _fault(row: pd.Series) -> str | None:
    """Images that are unlike real ones cover nothing either, so only realistic ones are said to lack variety."""
    if row.density < POOR * row.held_out_density:
        share = f"{100 * row.density / row.held_out_density:.0f} %"
        return f"The images of {row.source} are unlike real ones: they have {share} of held-out images' density."
    if row.coverage < POOR * row.held_out_coverage:
        share = f"{100 * row.coverage / row.held_out_coverage:.0f} %"
        return f"The images of {row.source} lack variety: they have {share} of held-out images' coverage."
    return None
