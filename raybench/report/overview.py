"""A sweep's results, in the order and with the derived values that several sections need."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from raybench.report import audit, wording
from raybench.report.answer import ARM, Answer, held_out
from raybench.results.loading import Results
from raybench.results.notes import Note
from raybench.results.tables import FITTED, MARKED, REPEATS, source_title
from raybench.stats.arrange import arrange
from raybench.stats.assessment import Assessment, Row
from raybench.stats.comparison import positive_index
from raybench.stats.panel import Arm, Panel


def repeats(table: pd.DataFrame) -> list[str]:
    """Its columns that tell folds, or each seed's own sources, apart."""
    return [name for name in REPEATS if name in table and table[name].notna().any()]


def _variants(table: pd.DataFrame) -> list[tuple[Any, ...]]:
    return list(zip(*(table[name].tolist() for name in FITTED), strict=True))


def repeat_title(row: Mapping[str, Any]) -> str:
    """As in `fold 2`, or empty."""
    words = {"fold": "fold", "replicate": "seed"}
    return ", ".join(f"{words[name]} {int(row[name])}" for name in REPEATS if pd.notna(row.get(name)))


def with_marked(predictions: pd.DataFrame, samples: pd.DataFrame) -> pd.DataFrame:
    """With those for marked test images once more, as a test set of their own."""
    if not samples["marked"].any():
        return predictions
    marked = predictions["sample_id"].isin(samples.loc[samples["marked"], "sample_id"])
    again = predictions[marked & (predictions["split"] == "test")].assign(split=MARKED)
    return pd.concat([predictions, again], ignore_index=True) if len(again) else predictions


def in_order(table: pd.DataFrame, scenarios: Sequence[str]) -> pd.DataFrame:
    """The rows by model, and then as `scenarios` are listed."""
    rank = {name: index for index, name in enumerate(scenarios)}
    return table.sort_values(
        [column for column in (*ARM, "baseline") if column in table],
        key=lambda column: column if column.name == "model" else column.map(rank),
        kind="stable",
    )


@dataclass(frozen=True)
class Overview:
    results: Results

    @property
    def metric(self) -> str:
        return str(self.results.study["metric"])

    @property
    def positive(self) -> str | None:
        return self.results.study.get("positive")

    @property
    def metric_name(self) -> str:
        return wording.metric_name(self.metric, self.positive)

    @cached_property
    def scenarios(self) -> dict[str, dict[str, Any]]:
        """Their settings, with the view that each really has."""
        study = self.results.study
        return {name: own | {"view": own["view"] or study["data"]["view"]} for name, own in study["scenarios"].items()}

    @cached_property
    def splits(self) -> list[str]:
        return held_out(self.results.metrics)

    @cached_property
    def metrics(self) -> pd.DataFrame:
        return self.in_order(self.results.metrics)

    @cached_property
    def arms(self) -> list[Arm]:
        """The models and scenarios that finished all their runs."""
        return list(self.metrics[ARM].drop_duplicates().itertuples(index=False, name=None))

    @cached_property
    def models(self) -> list[str]:
        return list(dict.fromkeys(model for model, _ in self.arms))

    @cached_property
    def best(self) -> pd.DataFrame:
        """The model, scenario, seed and fold of each best run."""
        runs = self.results.runs
        return runs.loc[runs["best"], runs.columns.intersection([*ARM, "seed", "fold"])]

    @cached_property
    def folds(self) -> int:
        """0 without cross-validation."""
        return int(self.results.samples["fold"].nunique()) if "fold" in self.results.samples else 0

    @cached_property
    def leakage(self) -> list[Note]:
        """Where patients are unknown."""
        return [note for note in self.results.notes if note.topic == "leakage"]

    @property
    def unit(self) -> str:
        """What a group of images is."""
        return "case" if self.leakage else "patient"

    @property
    def chance(self) -> str:
        """What the intervals allow for."""
        if self.folds:
            return f"folds, seeds and test {self.unit}s"
        return f"seeds and test {self.unit}s" if self.metrics["seed"].nunique() > 1 else f"test {self.unit}s only"

    @cached_property
    def shortcuts(self) -> list[Any]:
        """The probes that found one."""
        return [probe for probe in self.results.shortcuts.itertuples() if audit.is_shortcut(probe)]

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """With `control`, which says that a scenario differs from its baseline in nothing but its seeds."""
        verdicts = self.in_order(self.results.verdicts)
        pairs = zip(verdicts["scenario"], verdicts["baseline"], strict=True)
        control = [self.alike(a, b, but="seed_offset") for a, b in pairs]
        return verdicts.assign(control=pd.Series(control, verdicts.index, bool))

    @cached_property
    def main_verdicts(self) -> pd.DataFrame:
        return self.verdicts[self.verdicts["split"].isin(self.splits[:1])]

    @cached_property
    def panel(self) -> Panel:
        predictions, results = self.results.predictions, self.results
        if len(self.arms) < len(results.runs[ARM].drop_duplicates()):
            predictions = predictions[pd.MultiIndex.from_frame(predictions[ARM]).isin(self.arms)]
        return arrange(with_marked(predictions, results.samples), results.study["score_by"])

    @cached_property
    def assessments(self) -> dict[str, dict[Arm, Assessment]]:
        """By test set."""

        def assessment(split: str, arm: Arm) -> Assessment:
            panel = self.panel
            return Assessment(panel, panel.splits[split], panel.arms.index(arm), positive_index(panel, self.positive))

        return {split: {arm: assessment(split, arm) for arm in self.arms} for split in self.splits}

    @cached_property
    def one_class(self) -> dict[str, str]:
        """The test sets that have one class only, with that class."""
        metrics = self.results.metrics
        several = set(metrics.loc[metrics["metric"] == "balanced_accuracy", "split"])
        single = [split for split in self.splits if split not in several]
        return {split: self.panel.classes[self.panel.splits[split].present[0]] for split in single}

    def deciding(self, split: str) -> str:
        return self.panel.splits[split].deciding(self.metric, positive_index(self.panel, self.positive))

    def distinct_metrics(self, split: str) -> list[str]:
        """Those that a test set allows, less any that are another's value under a new name."""
        deciding = self.deciding(split)
        if split in self.one_class:
            return [deciding]
        aliases = set()
        if self.positive is None:
            aliases = {"balanced_accuracy", "recall"} | ({"specificity"} if len(self.panel.classes) == 2 else set())
        aliases -= {deciding if deciding in aliases else "balanced_accuracy"}
        allowed = self.panel.splits[split].metrics(positive_index(self.panel, self.positive))
        return [metric for metric in allowed if metric not in aliases]

    def assess(self, split: str, rows: Callable[[Assessment], Iterable[Row]]) -> pd.DataFrame:
        """The `rows` of every model and scenario."""
        return pd.DataFrame(
            {"split": split, "model": model, "scenario": scenario} | row
            for (model, scenario), assessment in self.assessments[split].items()
            for row in rows(assessment)
        )

    def in_order(self, table: pd.DataFrame) -> pd.DataFrame:
        return in_order(table, list(self.scenarios))

    def arm_indices(self, table: pd.DataFrame) -> list[int]:
        """Each row's index in `arms`."""
        return [self.arms.index(arm) for arm in zip(table["model"], table["scenario"], strict=True)]

    def title(self, arm: Arm) -> list[str]:
        """Without the model, if there is only one."""
        return list(arm if len(self.models) > 1 else arm[1:])

    def alike(self, a: str, b: str, but: str) -> bool:
        """Whether two scenarios train in the same way, but for one setting."""
        ignored = dict.fromkeys([but, "against"])
        return self.scenarios[a] | ignored == self.scenarios[b] | ignored

    def fitted_for(self, scenario: str, table: pd.DataFrame) -> pd.DataFrame:
        """The rows of a table about sources that concern a scenario."""
        wanted = self._sources(scenario)
        return table.iloc[[n for n, variant in enumerate(_variants(table)) if variant in wanted]]

    def source_title(self, row: Mapping[str, Any]) -> str:
        """A source with the view and fraction that it was fitted on, where those are not the usual ones."""
        view = None if row["view"] == self.results.study["data"]["view"] else row["view"]
        return source_title(row["source"], view, row["fraction"])

    def source_titles(self, table: pd.DataFrame) -> list[str]:
        return [self.source_title(row) for row in table[list(FITTED)].to_dict("records")]

    @cached_property
    def answer(self) -> Answer:
        most = max(own["fraction"] for own in self.scenarios.values())
        snapshots = self.results.snapshots
        once = snapshots[snapshots[repeats(snapshots)].isna().all(axis=1)]
        return Answer(
            self.metric,
            self.positive,
            self.metrics,
            self.verdicts,
            self.unit,
            less_data={name for name, own in self.scenarios.items() if own["fraction"] < most},
            one_generator=self._using(once),
            poor_generators=self._poor_generators(),
        )

    def _using(self, table: pd.DataFrame) -> list[str]:
        """The scenarios that a table about sources has rows for."""
        variants = set(_variants(table))
        return [name for name in self.scenarios if variants & self._sources(name)]

    def _sources(self, scenario: str) -> set[tuple[str, str, float]]:
        own = self.scenarios[scenario]
        return {(source, own["view"], own["fraction"]) for source in own["add"]}

    def _poor_generators(self) -> dict[str, list[str]]:
        """FID is biased by the number of images and KID is noisy, so both must agree."""
        snapshots, real = self.results.snapshots, self.results.distances[["fid", "kid"]].mean()
        poor = {}
        for _, own in snapshots[snapshots["selected"]].groupby(list(FITTED), sort=False):
            if (own[["fid", "kid"]].mean() > real).all():
                scenarios = self._using(own)
                fid, between = wording.plain(own["fid"].mean()), wording.plain(real["fid"])
                sentence = (
                    f"The images of {self.source_title(own.iloc[0])} are further from their class (mean FID {fid}) "
                    f"than the real classes are from each other ({between}). Where "
                    f"{wording.listing(scenarios)} did not help, that shows a poor generator and not a poor method."
                )
                poor[sentence] = scenarios
        return poor
