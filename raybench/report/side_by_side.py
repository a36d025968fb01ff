"""The verdicts of several sweeps in one table and one forest plot."""

from collections.abc import Iterator, Sequence

import pandas as pd

from raybench.report import wording
from raybench.report.blocks import Alert, Block, Figure, Page, Section, Table
from raybench.report.cautions import cautions
from raybench.report.forest import CAPTION, forest
from raybench.report.overview import Overview
from raybench.results.loading import Results


def titled(studies: Sequence[Results]) -> dict[str, Overview]:
    """By the names of their folders, or the whole paths if two names are equal."""
    names = [results.folder.resolve().name for results in studies]
    titles = names if len(set(names)) == len(names) else [str(results.folder) for results in studies]
    return dict(zip(titles, map(Overview, studies), strict=True))


def verdicts(studies: dict[str, Overview]) -> pd.DataFrame:
    """Those on each study's main test set, with the columns `study`, `positive`, `control` and `caveat`."""
    tables = [
        each.main_verdicts.assign(study=title, positive=each.positive, caveat=_caveats(each))
        for title, each in studies.items()
    ]
    table = pd.concat(tables, ignore_index=True)
    return table[["study", *table.columns.drop("study")]]


def _caveats(overview: Overview) -> list[str]:
    """For each main verdict, why it may be about a generator and not about its method."""
    answer = overview.answer
    caveats = dict.fromkeys(answer.one_generator, "one generator")
    caveats |= {name: "poor generator" for names in answer.poor_generators.values() for name in names}
    return [caveats.get(name, "") for name in overview.main_verdicts["scenario"]]


def page(studies: dict[str, Overview]) -> Page:
    sections = [Section("verdicts", "Verdicts", list(_verdicts(verdicts(studies))))]
    for number, (title, overview) in enumerate(studies.items(), 1):
        blocks: list[Block] = [*overview.answer.paragraphs(), *map(Alert, cautions(overview))]
        if overview.results.provenance["synthetic"]:
            blocks.append(Alert(wording.SYNTHETIC))
        sections.append(Section(f"study-{number}", title, blocks))
    subtitle = "Each study is judged on its own main test set, and corrected for its own comparisons only."
    return Page(wording.listing(list(studies), 5), subtitle, False, sections)


def _verdicts(table: pd.DataFrame) -> Iterator[Block]:
    if table.empty:
        yield "None of these studies has a verdict."
        return
    # Only differences in the same metric can share an axis.
    for metric, own in table.groupby("metric", sort=False):
        caption = f"Each scenario's mean difference from its baseline, with its 95 % interval. {CAPTION}"
        positive = own["positive"].iloc[0] if own["positive"].notna().all() else None
        yield Figure(f"forest {metric}", caption, forest(own, own["study"] + ", " + own["model"], positive))
    rows = list(table.itertuples())
    shown = table[["study", "model", "scenario", "baseline"]].assign(
        metric=[wording.metric_heading(row.metric, None if pd.isna(row.positive) else row.positive) for row in rows],
        gain=list(map(wording.gain, rows)),
        **{"adjusted p": [wording.probability(row.p_adjusted) for row in rows]},
        verdict=list(map(wording.verdict_name, rows)),
    )
    if (table["caveat"] != "").any():
        shown["caveat"] = table["caveat"]
    yield Table("verdicts", "Verdicts, with 95 % intervals and Holm's adjusted p-values.", table, shown, names=5)
