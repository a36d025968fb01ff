"""From predictions to metrics, significance tests and verdicts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from raybench.errors import InputError, some, suggest
from raybench.results.notes import Note
from raybench.results.tables import RUN
from raybench.stats.arrange import arrange, as_name
from raybench.stats.jackknife import Scores
from raybench.stats.metrics import METRICS, NEED_PROBABILITIES, measure
from raybench.stats.panel import Panel, Split
from raybench.stats.significance import (
    Finding,
    both_tests,
    holm,
    mcnemar,
    obuchowski_rockette,
    patient_jackknife,
    stuart_maxwell,
)
from raybench.stats.verdict import MIN_SEEDS, decide, needs

Row = dict[str, Any]

COLUMNS = {
    "metrics": RUN | {"fold": "int64", "split": "string", "metric": "string", "value": "float64", "collapsed": "bool"},
    "significance": dict.fromkeys(["split", "test", "metric"], "string")
    | dict.fromkeys(["model_a", "scenario_a", "model_b", "scenario_b"], "string")
    | dict.fromkeys(["difference", "ci_low", "ci_high", "statistic", "df", "p_value", "p_adjusted"], "float64"),
    "verdicts": dict.fromkeys(["split", "metric", "model", "scenario", "baseline"], "string")
    | dict.fromkeys(["difference", "ci_low", "ci_high", "p_value", "p_adjusted", "margin"], "float64")
    | dict.fromkeys(["verdict", "needs", "note"], "string")
    | dict.fromkeys(["groups", "needs_groups", "needs_seeds"], "Int64"),
    "best": RUN | {"fold": "int64"},
}


@dataclass(frozen=True)
class Comparison:
    metric: str
    """The metric that chose the best runs and that the verdicts are about."""
    metrics: pd.DataFrame
    significance: pd.DataFrame
    verdicts: pd.DataFrame
    best: pd.DataFrame
    """Each model and scenario's best run on `val`. A tie goes to the lowest fold and seed."""
    notes: tuple[Note, ...] = ()
    """How the table was read."""


@dataclass(frozen=True)
class _Evidence:
    """One test set's values of the deciding metric."""

    split: Split
    scores: list[Scores]
    """By arm."""
    obstacle: str | None
    """Why no scenarios can be told apart on this test set."""

    def test(self, test: Callable[[Scores], Finding], pairs: list[tuple[int, int]]) -> list[Finding]:
        differences = (self.scores[a] - self.scores[b] for a, b in pairs)
        return [Finding(difference.mean) if self.obstacle else test(difference) for difference in differences]


def compare(
    predictions: pd.DataFrame,
    *,
    metric: str = "balanced_accuracy",
    baseline: str | None = None,
    against: Mapping[str, Sequence[str]] | None = None,
    positive: str | None = None,
    margin: float = 0.01,
    score_by: str = "image",
) -> Comparison:
    """`raybench.compare`, for a table whose columns and splits already have their usual names."""
    if metric not in METRICS:
        raise InputError(f"unknown metric '{metric}'; {suggest(metric, METRICS)}")
    if not margin >= 0:
        raise InputError(f"the margin must be 0 or more, not {margin}")
    rows: dict[str, list[Row]] = {name: [] for name in COLUMNS}
    if len(predictions):
        panel = arrange(predictions, score_by)
        rows = _analyse(panel, metric, _contests(panel, baseline, against), positive_index(panel, positive), margin)
    tables = {}
    for name, every in COLUMNS.items():
        types = {column: kind for column, kind in every.items() if column != "fold" or "fold" in predictions}
        tables[name] = pd.DataFrame(rows[name], columns=list(types)).astype(types)
    return Comparison(metric, **tables)


def _analyse(
    panel: Panel, metric: str, contests: list[tuple[int, int]], positive: int | None, margin: float
) -> dict[str, list[Row]]:
    if metric in NEED_PROBABILITIES and panel.missing_probabilities:
        missing = some(panel.missing_probabilities)
        raise InputError(f"{metric.upper()} needs probabilities: the predictions lack {missing}")
    ranks = panel.ranks(metric, positive)
    rows: dict[str, list[Row]] = {name: [] for name in COLUMNS}
    for arm, own in enumerate(ranks):
        rows["best"].append(_run(panel, arm, *divmod(int(own.argmin()), len(panel.seeds))))
        rows["metrics"] += _metrics(panel, arm, positive)
    for name, split in panel.splits.items():
        if name == "val":
            continue
        deciding = split.deciding(metric, positive)
        scores = [split.scores(arm, deciding, positive) for arm in range(len(panel.arms))]
        evidence = _Evidence(split, scores, _obstacle(split, panel.classes, scores[0]))
        where = {"split": name, "metric": deciding}
        rows["significance"] += [where | row for row in _significance(panel, evidence, ranks)]
        if len(split.folds) > 1 or len(panel.seeds) >= MIN_SEEDS:
            rows["verdicts"] += [where | row for row in _verdicts(panel, evidence, contests, margin)]
    return rows


def _run(panel: Panel, arm: int, fold: int, seed: int) -> Row:
    model, scenario = panel.arms[arm]
    return {"model": model, "scenario": scenario, "seed": panel.seeds[seed], "fold": (panel.folds or [0])[fold]}


def _metrics(panel: Panel, arm: int, positive: int | None) -> Iterator[Row]:
    for seed in range(len(panel.seeds)):
        for name, split in panel.splits.items():
            for fold in split.folds:
                run = fold.runs[arm][seed]
                shared = _run(panel, arm, fold.index, seed) | {"split": name, "collapsed": run.collapsed()}
                for metric in split.metrics(positive):
                    yield shared | {"metric": metric, "value": measure(metric, run, positive)}


def positive_index(panel: Panel, positive: str | None) -> int | None:
    if positive is None:
        return None
    name = as_name(positive)
    if name not in panel.classes:
        raise InputError(f"unknown positive class '{name}'; {suggest(name, panel.classes)}")
    return panel.classes.index(name)


def _contests(panel: Panel, baseline: str | None, against: Mapping[str, Sequence[str]] | None) -> list[tuple[int, int]]:
    """The arms to judge, each with its baseline's arm. A model that lacks either is passed over."""
    scenarios = sorted({scenario for _, scenario in panel.arms})
    if against is None:
        against = {name: [panel.first_scenario if baseline is None else as_name(baseline)] for name in scenarios}
    elif baseline is not None:
        raise InputError("give either `baseline` or `against`, not both")
    for scenario, baselines in against.items():
        for role, name in [("scenario", scenario), *(("baseline", name) for name in baselines)]:
            if name not in scenarios:
                raise InputError(f"unknown {role} '{name}'; {suggest(name, scenarios)}")
    return [
        (arm, panel.arms.index((model, name)))
        for arm, (model, scenario) in enumerate(panel.arms)
        for name in dict.fromkeys(against.get(scenario, ()))
        if name != scenario and (model, name) in panel.arms
    ]


def _obstacle(split: Split, classes: list[str], scores: Scores) -> str | None:
    for label in split.present:
        if split.groups_of(label) < 2:
            return f"all test images of class '{classes[label]}' belong to one group"
    if len(split.present) > 1 and any(len(fold.runs[0][0].present) == 1 for fold in split.folds):
        return "a fold has test images of one class only"
    defined = len(scores.values) and np.isfinite(scores.deviations).all()
    return None if defined else "the test set lacks a class that the metric needs"


def _significance(panel: Panel, evidence: _Evidence, ranks: np.ndarray) -> Iterator[Row]:
    pairs = list(combinations(range(len(panel.arms)), 2))
    best = [evidence.split.best_predictions(arm, own) for arm, own in enumerate(ranks)]
    right = [run.predicted == run.labels for run in best]
    families: list[tuple[Row, list[Finding]]] = [
        ({"test": "obuchowski-rockette"}, evidence.test(obuchowski_rockette, pairs)),
        ({"test": "patient-jackknife"}, evidence.test(patient_jackknife, pairs)),
        (
            {"test": "stuart-maxwell", "metric": None},
            [stuart_maxwell(best[a].predicted, best[b].predicted, len(panel.classes)) for a, b in pairs],
        ),
        ({"test": "mcnemar", "metric": "accuracy"}, [mcnemar(right[a], right[b]) for a, b in pairs]),
    ]
    for family, findings in families:
        for (a, b), row in zip(pairs, _adjusted(findings), strict=True):
            names = zip(("model_a", "scenario_a", "model_b", "scenario_b"), panel.arms[a] + panel.arms[b], strict=True)
            yield family | dict(names) | row


def _verdicts(panel: Panel, evidence: _Evidence, contests: list[tuple[int, int]], margin: float) -> Iterator[Row]:
    split = evidence.split
    findings = evidence.test(both_tests, contests)
    seeds = len(panel.seeds) if len(split.folds) == 1 else None
    for (a, b), finding, row in zip(contests, findings, _adjusted(findings), strict=True):
        verdict = decide(finding, row["p_adjusted"], margin)
        untested = np.isnan(finding.p_value)
        if verdict == "inconclusive":
            row |= needs(finding, margin, len(findings), seeds, split.groups)
        yield row | {
            "model": panel.arms[a][0],
            "scenario": panel.arms[a][1],
            "baseline": panel.arms[b][1],
            "margin": margin,
            "verdict": verdict,
            "groups": split.groups,
            "note": (evidence.obstacle or "the difference shows no variation to test") if untested else None,
        }


def _adjusted(family: list[Finding]) -> list[Row]:
    adjusted = holm(np.array([finding.p_value for finding in family], float))
    return [asdict(finding) | {"p_adjusted": p} for finding, p in zip(family, adjusted, strict=True)]
