"""The distributions of RMSE, SRE and SSIM between pairs of images."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from raybench.report import charts
from raybench.report.blocks import Block, Figure, Table, folded
from raybench.report.charts import layer, quantity
from raybench.report.overview import Overview
from raybench.report.wording import MISSING, plain
from raybench.results.tables import FITTED

FEW = 4
"""More classes than this are pooled in the figure."""
BINS = 36
_METRICS = {"rmse": "RMSE", "sre": "SRE, dB", "ssim": "SSIM"}
_WITHIN, _BETWEEN = "real, same class", "real, other classes"


def similarity(overview: Overview) -> Iterator[Block]:
    bins = _by_class(overview)
    if len(bins):
        yield _figure(bins)
        yield from folded("Mean similarity of each class", [_table(bins)])


def _by_class(overview: Overview) -> pd.DataFrame:
    """Bins with the `label` of one real image of the pair, and what the `other` image is."""
    bins = overview.results.similarity
    bins = bins[np.isfinite(bins["bin_high"] - bins["bin_low"]) & (bins["count"] > 0)]
    real, within = bins["source"].isna(), bins["set_a"] == bins["set_b"]
    between = bins[real & ~within]
    parts = [
        bins[real & within].assign(label=bins["set_a"], other=_WITHIN),
        *(between.assign(label=between[end], other=_BETWEEN) for end in ("set_a", "set_b")),
        *(
            own.assign(label=own["set_a"], other=overview.source_title(own.iloc[0]))
            for _, own in bins.groupby(list(FITTED))
        ),
    ]
    return pd.concat([part for part in parts if len(part)] or [bins], ignore_index=True)


def _figure(bins: pd.DataFrame) -> Figure:
    line, others = pd.factorize(bins["other"])
    pooled = bins["label"].nunique() > FEW
    row, labels = pd.factorize(pd.Series("all classes", bins.index) if pooled else bins["label"], sort=True)
    column, metrics = pd.factorize(bins["metric"], sort=True)
    bins = bins.assign(line=line, row=row, column=column, middle=(bins["bin_low"] + bins["bin_high"]) / 2)
    points = []
    for _, of_metric in bins.groupby("column"):
        edges = _edges(of_metric)
        for index, own in of_metric.groupby(["row", "column", "line"]):
            shares = np.histogram(own["middle"], edges, weights=own["count"])[0] / own["count"].sum()
            where = dict(zip(("row", "column", "line"), index, strict=True))
            points += [where | {"x": x, "share": y} for x, y in zip((edges[1:] + edges[:-1]) / 2, shares, strict=True)]
    encoding = charts.series("line", list(others), strokeDash=charts.DASHES) | {
        "x": quantity("x", scale={"zero": False, "nice": False}, grid=False),
        "y": quantity("share", "pairs", {"zero": True}, format="%", tickCount=2),
    }
    titles = {"row": list(labels), "column": [_METRICS.get(metric, metric) for metric in metrics]}
    chart: charts.Chart = {
        "facet": {side: {"field": side, "type": "ordinal", "header": charts.named(titles[side])} for side in titles},
        "spec": {"width": 260, "height": 150 if pooled else 95} | layer("line", encoding),
        "resolve": {"scale": {"x": "independent"}},
    }
    chart["facet"]["row"]["header"] |= {"labelLimit": 110}
    caption = (
        "How alike a real image is to another of its class, to one of another class, and to a generated one of its "
        "class. Alike means a low RMSE, or a high SRE or SSIM. A faithful generator follows the same-class curve."
    )
    return Figure("similarity", caption, charts.data(points) | chart)


def _edges(bins: pd.DataFrame) -> np.ndarray:
    """Wider bins, each of equally many stored ones: unequal numbers would draw a ripple."""
    low, high, width = bins["bin_low"].min(), bins["bin_high"].max(), (bins["bin_high"] - bins["bin_low"]).max()
    step = width * np.ceil((high - low) / width / BINS)
    return np.asarray(low + step * np.arange(-1, np.ceil((high - low) / step) + 2))


def _table(bins: pd.DataFrame) -> Table:
    weighted = bins.assign(total=bins["count"] * (bins["bin_low"] + bins["bin_high"]) / 2)
    sums = weighted.groupby(["label", "other", "metric"], sort=False)[["total", "count"]].sum()
    means = sums.assign(mean=sums["total"] / sums["count"]).drop(columns="total").reset_index()
    means = means.sort_values("label", kind="stable").rename(columns={"count": "pairs"})
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for row in means.itertuples():
        cells = rows.setdefault((row.label, row.other), {"class": row.label, "compared with": row.other})
        cells[_METRICS.get(row.metric, row.metric)] = plain(float(f"{row.mean:.3g}"))
    shown = pd.DataFrame(rows.values()).fillna(MISSING)
    return Table("similarity", "Means over pairs of images, taken from their histograms.", means, shown, names=2)
