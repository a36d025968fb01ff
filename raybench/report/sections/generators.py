"""How close generated images come to the real ones, and whether they copy them."""

from collections.abc import Iterator

import pandas as pd

from raybench.report import charts, wording
from raybench.report.blocks import LONG, Alert, Block, Figure, Table, folded
from raybench.report.charts import layer, quantity
from raybench.report.overview import Overview, repeat_title, repeats
from raybench.report.wording import plain
from raybench.results.tables import FITTED


def generators(overview: Overview) -> Iterator[Block]:
    results = overview.results
    if features := sorted({*results.snapshots["features"], *results.distances["features"]}):
        yield (
            f"FID and KID measure how far two sets of images are apart, here in the features of "
            f"{wording.listing(features)}; lower is closer. FID is biased upwards on small sets, and values from "
            "different feature networks cannot be compared."
        )
    yield from _copies(overview)
    if len(trained := results.snapshots.dropna(subset="kimg")):
        yield _curves(overview, trained)
    if len(chosen := results.snapshots[results.snapshots["selected"]]):
        yield from folded("The chosen snapshots", [_chosen(overview, chosen)], when=len(chosen) > LONG)
    if len(trained):
        yield from folded("Every snapshot", [_snapshots(overview, trained)])
    if len(distances := results.distances):
        shown = distances.groupby(["label_a", "label_b"], sort=False)[["fid", "kid"]].mean().reset_index().map(plain)
        shown.columns = ["class", "other class", "FID", "KID"]
        caption = "Between classes of real training images: the scale on which to read a generator's distances."
        table = Table("class distances", caption, distances, shown, names=2)
        yield from folded("Distances between real classes", [table], when=len(distances) > LONG / 2)


def _repeats(table: pd.DataFrame) -> list[str]:
    return [repeat_title(row) for row in table[[*FITTED, *repeats(table)]].to_dict("records")]


def _full_titles(overview: Overview, table: pd.DataFrame) -> list[str]:
    return [
        ", ".join(filter(None, parts)) for parts in zip(overview.source_titles(table), _repeats(table), strict=True)
    ]


def _copies(overview: Overview) -> Iterator[Block]:
    copies = overview.results.copies
    if copies.empty:
        return
    titles = overview.source_titles(copies)
    totals = copies[["copies", "samples"]].groupby(pd.Series(titles, copies.index), sort=False).sum()
    shares = [f"{n:,} of {samples:,} from {name}" for name, n, samples in totals.itertuples()]
    sentence = f"Samples that copy a training image: {wording.listing(shares)}."
    if "copied" in (snapshots := overview.results.snapshots) and totals["copies"].any():
        filtered = wording.listing(list(snapshots.dropna(subset="copied")["source"].unique()))
        sentence += f" Copies from {filtered} were neither scored nor trained on."
    yield Alert(sentence) if totals["copies"].any() else sentence
    sums = copies.assign(source=titles).groupby(["source", "label"], sort=False)[["samples", "copies"]].sum()
    shown = sums.map(plain).reset_index().rename(columns={"label": "class"})
    shown["share %"] = [wording.number(share, "share") for share in sums["copies"] / sums["samples"]]
    table = Table("copies", "Generated samples that copy a training image.", copies, shown, names=2)
    yield from folded("Copies by class", [table])


def _curves(overview: Overview, snapshots: pd.DataFrame) -> Figure:
    panel, titles = pd.factorize(pd.Series(overview.source_titles(snapshots)))
    line, labels = pd.factorize(snapshots["label"], sort=True)
    rows = snapshots[["kimg", "fid", "selected"]].assign(panel=panel, line=line, repeat=_repeats(snapshots))
    means = rows.groupby(["panel", "repeat", "kimg"], as_index=False).agg({"fid": "mean", "selected": "any"})
    rows = rows.groupby(["panel", "line", "kimg"], as_index=False)["fid"].mean()
    point = {"x": quantity("kimg", "thousands of images shown (kimg)"), "y": quantity("fid", "FID", {"zero": True})}
    apart = len(labels) < len(charts.COLOURS)
    look = charts.series("line", list(labels), strokeDash=charts.DASHES) if apart else {"detail": {"field": "line"}}
    thick = 1 if repeats(snapshots) else 2.5
    layers = [
        layer("line", point | look, "datum.line >= 0", color="#b7bec8"),
        layer("line", point | {"detail": {"field": "repeat"}}, "datum.line < 0", color=charts.INK, strokeWidth=thick),
        layer("point", point, "datum.line < 0 && datum.selected", color=charts.INK, shape="diamond", size=160),
    ]
    grid = charts.panels(list(titles), layers, *((420, 190) if len(titles) <= 2 else (240, 140)))
    caption = "FID by snapshot, for each class. The black line is their mean, and the diamond the chosen snapshot."
    if repeats(snapshots):
        caption += " Each generator has a black line of its own, and a class's line is the mean over generators."
    return Figure("fid", caption, charts.data(pd.concat([rows, means.assign(line=-1)])) | grid)


def _chosen(overview: Overview, snapshots: pd.DataFrame) -> Table:
    shown = snapshots[["label", "kimg", "fid", "kid"]].map(plain).set_axis(["class", "kimg", "FID", "KID"], axis=1)
    shown.insert(0, "source", _full_titles(overview, snapshots))
    caption = "The images that each source supplies, against the real training images of their class."
    return Table("generators", caption, snapshots.drop(columns="key"), shown, names=2)


def _snapshots(overview: Overview, snapshots: pd.DataFrame) -> Table:
    groups = snapshots.assign(source=_full_titles(overview, snapshots)).groupby(["source", "kimg"])
    shown = groups[["fid", "kid"]].agg(lambda scores: scores.mean(skipna=False)).reset_index().map(plain)
    shown.columns = ["source", "kimg", "mean FID", "mean KID"]
    caption = "Every snapshot, as the mean over classes."
    if "copied" in snapshots:
        shown["copies %"] = [wording.number(share, "share") for share in groups["copied"].mean()]
        caption += " One whose samples are mostly copies is not scored."
    shown[""] = ["chosen" if selected else "" for selected in groups["selected"].any()]
    return Table("snapshots", caption, snapshots.drop(columns="key"), shown)
