"""How close generated images come to the real ones, and whether they copy them."""

from collections.abc import Iterator

import pandas as pd

from raybench.report import charts, wording
from raybench.report.blocks import LONG, Alert, Block, Figure, Table, folded
from raybench.report.charts import layer, quantity
from raybench.report.overview import Overview
from raybench.report.wording import plain
from raybench.results.tables import FITTED


def generators(found: Overview) -> Iterator[Block]:
    results = found.results
    if features := sorted({*results.snapshots["features"], *results.distances["features"]}):
        yield (
            f"FID and KID measure how far two sets of images are apart, here in the features of "
            f"{wording.listing(features)}; lower is closer. FID is biased upwards on small sets, and values from "
            "different feature networks cannot be compared."
        )
    yield from _copies(found)
    if len(trained := results.snapshots.dropna(subset="kimg")):
        yield _curves(found, trained)
    if len(chosen := results.snapshots[results.snapshots["selected"]]):
        yield from folded("The chosen snapshots", [_chosen(found, chosen)], when=len(chosen) > LONG)
    if len(trained):
        yield from folded("Every snapshot", [_snapshots(found, trained)])
    if len(distances := results.distances):
        shown = distances[["label_a", "label_b", "fid", "kid"]].map(plain)
        shown.columns = ["class", "other class", "FID", "KID"]
        caption = "Between classes of real training images: the scale on which to read a generator's distances."
        table = Table("class distances", caption, distances, shown, names=2)
        yield from folded("Distances between real classes", [table], when=len(distances) > LONG / 2)


def _titles(found: Overview, table: pd.DataFrame) -> list[str]:
    return [found.source_title(row) for row in table[list(FITTED)].to_dict("records")]


def _copies(found: Overview) -> Iterator[Block]:
    copies = found.results.copies
    if copies.empty:
        return
    titles = _titles(found, copies)
    totals = copies[["copies", "samples"]].groupby(pd.Series(titles, copies.index), sort=False).sum()
    shares = [f"{n:,} of {samples:,} from {name}" for name, n, samples in totals.itertuples()]
    sentence = f"Samples that copy a training image: {wording.listing(shares)}."
    yield Alert(sentence) if totals["copies"].any() else sentence
    shown = pd.DataFrame({"source": titles, "class": copies["label"]}).assign(
        samples=copies["samples"].map(plain),
        copies=copies["copies"].map(plain),
        **{"share %": [wording.number(share, "share") for share in copies["share"]]},
    )
    table = Table("copies", "Generated samples that copy a training image.", copies, shown, names=2)
    yield from folded("Copies by class", [table])


def _curves(found: Overview, snapshots: pd.DataFrame) -> Figure:
    panel, titles = pd.factorize(pd.Series(_titles(found, snapshots)))
    line, labels = pd.factorize(snapshots["label"], sort=True)
    rows = snapshots[["kimg", "fid", "selected"]].assign(panel=panel, line=line)
    means = rows.groupby(["panel", "kimg"], as_index=False).agg({"fid": "mean", "selected": "any"}).assign(line=-1)
    point = {"x": quantity("kimg", "thousands of images shown (kimg)"), "y": quantity("fid", "FID", {"zero": True})}
    apart = len(labels) < len(charts.COLOURS)
    look = charts.series("line", list(labels), strokeDash=charts.DASHES) if apart else {"detail": {"field": "line"}}
    layers = [
        layer("line", point | look, "datum.line >= 0", color="#b7bec8"),
        layer("line", point, "datum.line < 0", color=charts.INK, strokeWidth=2.5),
        layer("point", point, "datum.line < 0 && datum.selected", color=charts.INK, shape="diamond", size=160),
    ]
    grid = charts.panels(list(titles), layers, *((420, 190) if len(titles) <= 2 else (240, 140)))
    caption = "FID by snapshot, for each class. The black line is their mean, and the diamond the chosen snapshot."
    return Figure("fid", caption, charts.data(pd.concat([rows, means])) | grid)


def _chosen(found: Overview, snapshots: pd.DataFrame) -> Table:
    shown = snapshots[["label", "kimg", "fid", "kid"]].map(plain).set_axis(["class", "kimg", "FID", "KID"], axis=1)
    shown.insert(0, "source", _titles(found, snapshots))
    caption = "The images that each source supplies, against the real training images of their class."
    return Table("generators", caption, snapshots.drop(columns="key"), shown, names=2)


def _snapshots(found: Overview, snapshots: pd.DataFrame) -> Table:
    rows = [
        [source, *map(plain, (kimg, *own[["fid", "kid"]].mean(skipna=False))), "chosen" * bool(own["selected"].any())]
        for (source, kimg), own in snapshots.assign(title=_titles(found, snapshots)).groupby(["title", "kimg"])
    ]
    shown = pd.DataFrame(rows, columns=["source", "kimg", "mean FID", "mean KID", ""])
    return Table("snapshots", "Every snapshot, as the mean over classes.", snapshots.drop(columns="key"), shown)
