"""What casts doubt on a sweep's answer. The page and the terminal both say it."""

from collections.abc import Iterator

from raybench.report import audit, wording
from raybench.report.overview import Overview


def cautions(overview: Overview) -> Iterator[str]:
    results = overview.results
    if len(results.failures):
        yield f"The sweep is incomplete, with {wording.count(len(results.failures), 'failure')}."
    if overview.leakage:
        yield " ".join(f"{note.text}." for note in overview.leakage) + (
            " If a patient has images in both training and test, the scores are too high and the intervals too narrow."
        )
    if overview.shortcuts:
        evidence = wording.listing([audit.EVIDENCE[probe.probe] for probe in overview.shortcuts])
        yield f"The class can be told from {evidence} alone, so the scores may rest on a shortcut."
    for split, label in overview.one_class.items():
        yield (
            f"Every image of {wording.split_name(split)} is {label}, so it is scored only by the fraction recognised "
            "as such, which a classifier can raise by predicting that class more often."
        )
    improving = int(results.runs["improving"].sum())
    if 2 * improving > len(results.runs):
        yield f"{improving} of {len(results.runs)} runs were still improving when training ended."
