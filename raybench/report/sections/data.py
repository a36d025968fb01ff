"""What was read, and what the audit found in it."""

from collections.abc import Iterator

import pandas as pd

from raybench.report import audit, wording
from raybench.report.blocks import LONG, Alert, Block, Bullets, Table, folded
from raybench.report.overview import Overview
from raybench.report.sections.pictures import sheets

LISTED = 50


def data(overview: Overview) -> Iterator[Block]:
    results = overview.results
    for probe in results.shortcuts.itertuples():
        sentence = audit.shortcut_sentence(probe)
        yield Alert(sentence) if audit.is_shortcut(probe) else sentence
    if notes := list(_notes(overview)):
        yield Bullets(notes)
    if len(results.samples):
        counts = audit.counts(results.samples).reset_index(names="class", allow_duplicates=True)
        table = Table("counts", "Images by class and split.", counts, counts.map(wording.plain))
        yield from folded("Images by class and split", [table], when=len(counts) > LONG)
        yield from folded(
            f"{overview.unit.capitalize()}s by class and split", [_patients(overview)], len(counts) > LONG
        )
    if len(results.shortcuts):
        yield from folded("Shortcut probes as a table", [_shortcuts(results.shortcuts)])
    if len(results.duplicates):
        yield from folded("Duplicates", [_duplicates(results.duplicates)])
    yield from folded("Annotation marks", sheets(overview, "marks"))
    yield from folded("The segmenter's masks", sheets(overview, "masks"))


def _notes(overview: Overview) -> Iterator[str]:
    results = overview.results
    if len(results.duplicates):
        yield audit.duplicates_sentence(results.duplicates)
    yield from map(str, results.notes)
    if segmenter := results.provenance.get("segmenter"):
        yield f"The segmenter's Dice score on held-out images is {segmenter['dice']:.3f}."


def _patients(overview: Overview) -> Table:
    samples = overview.results.samples
    used = samples[samples["split"] != "excluded"]
    counts = audit.counts(used.drop_duplicates(["split", "label", "group"]))
    total = used.groupby("split")["group"].nunique().to_frame("(any class)").T
    counts = pd.concat([counts, total])[counts.columns].reset_index(names="class", allow_duplicates=True)
    caption = f"{overview.unit.capitalize()}s by class and split. One with images of several classes counts in each."
    if overview.leakage:
        caption += " A case is a patient where one is known, and otherwise an image with its duplicates."
    return Table("patients", caption, counts, counts.map(wording.plain))


def _shortcuts(probes: pd.DataFrame) -> Table:
    scores = [wording.interval(row.score, row.ci_low, row.ci_high, "accuracy") for row in probes.itertuples()]
    shown = probes[["probe", "images"]].map(wording.plain)
    shown[wording.metric_heading("balanced_accuracy")] = scores
    shown["chance"] = [wording.number(chance, "accuracy") for chance in probes["chance"]]
    return Table("shortcuts", "How well the class can be told from what should not show it.", probes, shown)


def _duplicates(pairs: pd.DataFrame) -> Table:
    pairs = pairs.sort_values("exact", ascending=False, kind="stable").dropna(axis=1, how="all")
    pairs = pd.concat([conflicts := audit.conflicts(pairs), pairs.drop(conflicts.index)])
    first = pairs.head(LISTED)
    shown = pd.DataFrame({"match": first["exact"].map({True: "exact", False: "near"})})
    for heading, end in (("image", "a"), ("its duplicate", "b")):
        about = first[[name for name in (f"sample_{end}", f"label_{end}", f"split_{end}") if name in first]]
        shown[heading] = [", ".join(map(wording.plain, row)) for row in about.to_numpy()]
    rest = f" These are the first {LISTED} of {len(pairs):,}; the CSV file has them all." if len(pairs) > LISTED else ""
    caption = f"Pairs that show one picture, with class and split. Those with conflicting labels come first.{rest}"
    return Table("duplicates", caption, pairs, shown, names=3)
