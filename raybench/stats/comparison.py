"""From predictions to metrics, significance tests and verdicts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from raybench.errors import InputError, some, suggest
from raybench.results.tables import RUN
from raybench.stats.metrics import METRICS, Outcome, jackknife, measure
from raybench.stats.panel import Panel, Split, arrange, as_name
from raybench.stats.significance import Finding, holm, mcnemar, obuchowski_rockette, stuart_maxwell
from raybench.stats.verdict import decide, remedy

Row = dict[str, Any]

COLUMNS = {
    "metrics": RUN | {"split": "string", "metric": "string", "value": "float64"},
    "significance": dict.fromkeys(["split", "test", "metric"], "string")
    | dict.fromkeys(["model_a", "scenario_a", "model_b", "scenario_b"], "string")
    | dict.fromkeys(["difference", "ci_low", "ci_high", "statistic", "df", "p_value", "p_adjusted"], "float64"),
    "verdicts": dict.fromkeys(["split", "metric", "model", "scenario", "baseline"], "string")
    | dict.fromkeys(["difference", "ci_low", "ci_high", "p_value", "p_adjusted", "margin"], "float64")
    | dict.fromkeys(["verdict", "needs", "note"], "string"),
    "best": RUN,
}


@dataclass(frozen=True)
class Comparison:
    metric: str
    """The metric that chose the best runs and that the verdicts are about."""
    metrics: pd.DataFrame
    significance: pd.DataFrame
    verdicts: pd.DataFrame
    best: pd.DataFrame
    """Each model and scenario's best seed on `val`. Without that split it is the lowest seed."""


@dataclass(frozen=True)
class _Evidence:
    """One test set's values of the deciding metric."""

    values: np.ndarray  # [arms, seeds]
    left_out: np.ndarray  # [arms, seeds, groups]
    obstacle: str | None
    """Why no scenarios can be told apart on this test set."""

    def test(self, a: int, b: int) -> Finding:
        differences = self.values[a] - self.values[b]
        if self.obstacle:
            return Finding(float(differences.mean()))
        return obuchowski_rockette(differences, self.left_out[a] - self.left_out[b])


def compare(
    predictions: pd.DataFrame,
    *,
    metric: str = "balanced_accuracy",
    baseline: str | None = None,
    against: Mapping[str, Sequence[str]] | None = None,
    positive: str | None = None,
    margin: float = 0.01,
) -> Comparison:
    """Score every run, test every pair of models and scenarios, and judge scenarios against baselines.

    `predictions` has a row per run and image, with the columns `scenario`, `seed`, `sample_id`, `label` and
    `predicted`, and optionally `model`, `split`, `group` and `p_<class>`. `against` names each scenario's
    baselines. Without it all are judged against `baseline`, by default the table's first scenario.
    `positive` names the class that precision, recall, F1, specificity and AUC describe, in place of a macro
    average. Scenarios whose difference is surely within `margin` are equivalent.
    """
    if metric not in METRICS:
        raise InputError(f"unknown metric '{metric}'; {suggest(metric, METRICS)}")
    if not margin >= 0:
        raise InputError(f"the margin must be 0 or more, not {margin}")
    rows: dict[str, list[Row]] = {name: [] for name in COLUMNS}
    if len(predictions):
        panel = arrange(predictions)
        rows = _analyse(panel, metric, _contests(panel, baseline, against), _positive(panel, positive), margin)
    tables = {name: pd.DataFrame(rows[name], columns=list(types)).astype(types) for name, types in COLUMNS.items()}
    return Comparison(metric, **tables)


def _analyse(
    panel: Panel, metric: str, contests: list[tuple[int, int]], positive: int | None, margin: float
) -> dict[str, list[Row]]:
    if metric == "auc" and panel.missing_probabilities:
        raise InputError(f"AUC needs probabilities: the predictions lack {some(panel.missing_probabilities)}")
    reported = [name for name in METRICS if name != "auc" or not panel.missing_probabilities]
    outcomes = {name: _outcomes(split, len(panel.classes), positive) for name, split in panel.splits.items()}
    values = {
        (split, name): np.array([[measure(name, run) for run in arm] for arm in outcomes[split]])
        for split in panel.splits
        for name in reported
    }
    # Without validation images any choice would be made on a test set, so none is made. Rounding keeps a
    # tie a tie when the same sum is taken in another order.
    merit = values.get(("val", metric), np.zeros((len(panel.arms), 1)))
    best = np.nan_to_num(merit, nan=-np.inf).round(12).argmax(1)

    rows: dict[str, list[Row]] = {name: [] for name in COLUMNS}
    for arm, (model, scenario) in enumerate(panel.arms):
        names = {"model": model, "scenario": scenario}
        rows["best"].append(names | {"seed": panel.seeds[best[arm]]})
        rows["metrics"] += [
            names | {"seed": seed, "split": split, "metric": name, "value": value[arm, index]}
            for index, seed in enumerate(panel.seeds)
            for (split, name), value in values.items()
        ]
    for name, split in panel.splits.items():
        if name == "val":
            continue
        left_out = np.array([[jackknife(metric, run, split.groups) for run in arm] for arm in outcomes[name]])
        evidence = _Evidence(values[name, metric], left_out, _obstacle(split, panel.classes, left_out))
        where = {"split": name, "metric": metric}
        rows["significance"] += [where | row for row in _significance(panel, split, evidence, best)]
        if len(panel.seeds) > 1:
            rows["verdicts"] += [where | row for row in _verdicts(panel, evidence, contests, margin)]
    return rows


def _positive(panel: Panel, positive: str | None) -> int | None:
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


def _outcomes(split: Split, classes: int, positive: int | None) -> list[list[Outcome]]:
    def outcome(arm: int, seed: int) -> Outcome:
        probabilities = None if split.probabilities is None else split.probabilities[arm, seed]
        return Outcome(split.labels, split.predicted[arm, seed], classes, probabilities, positive)

    arms, seeds, _ = split.predicted.shape
    return [[outcome(arm, seed) for seed in range(seeds)] for arm in range(arms)]


def _obstacle(split: Split, classes: list[str], left_out: np.ndarray) -> str | None:
    for label in np.unique(split.labels):
        if len(np.unique(split.groups[split.labels == label])) < 2:
            return f"all test images of class '{classes[label]}' belong to one group"
    return None if np.isfinite(left_out).all() else "the test set lacks a class that the metric needs"


def _significance(panel: Panel, split: Split, evidence: _Evidence, best: np.ndarray) -> Iterator[Row]:
    pairs = list(combinations(range(len(panel.arms)), 2))
    calls = split.predicted[np.arange(len(best)), best]
    right = calls == split.labels
    families: list[tuple[Row, list[Finding]]] = [
        ({"test": "obuchowski-rockette"}, [evidence.test(a, b) for a, b in pairs]),
        (
            {"test": "stuart-maxwell", "metric": None},
            [stuart_maxwell(calls[a], calls[b], len(panel.classes)) for a, b in pairs],
        ),
        ({"test": "mcnemar", "metric": "accuracy"}, [mcnemar(right[a], right[b]) for a, b in pairs]),
    ]
    for family, findings in families:
        for (a, b), row in zip(pairs, _adjusted(findings), strict=True):
            names = zip(("model_a", "scenario_a", "model_b", "scenario_b"), panel.arms[a] + panel.arms[b], strict=True)
            yield family | dict(names) | row


def _verdicts(panel: Panel, evidence: _Evidence, contests: list[tuple[int, int]], margin: float) -> Iterator[Row]:
    findings = [evidence.test(a, b) for a, b in contests]
    for (a, b), finding, row in zip(contests, findings, _adjusted(findings), strict=True):
        verdict = decide(finding, row["p_adjusted"], margin)
        untested = np.isnan(finding.p_value)
        yield row | {
            "model": panel.arms[a][0],
            "scenario": panel.arms[a][1],
            "baseline": panel.arms[b][1],
            "margin": margin,
            "verdict": verdict,
            "needs": remedy(finding, margin, len(findings)) if verdict == "inconclusive" else None,
            "note": (evidence.obstacle or "the difference shows no variation to test") if untested else None,
        }


def _adjusted(family: list[Finding]) -> list[Row]:
    adjusted = holm(np.array([finding.p_value for finding in family], float))
    return [asdict(finding) | {"p_adjusted": p} for finding, p in zip(family, adjusted, strict=True)]
