"""A sweep's results, in the order and with the derived values that several sections need."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from raybench.report import wording
from raybench.results.loading import Results
from raybench.results.tables import MARKED, source_title
from raybench.stats.assessment import Assessment, Row
from raybench.stats.panel import Arm, arrange

ARM = ["model", "scenario"]


def held_out(metrics: pd.DataFrame) -> list[str]:
    """The names of the test sets, the main one first."""
    return sorted(set(metrics["split"]) - {"val"}, key=lambda name: (name != "test", name != MARKED, name))


def with_marked(predictions: pd.DataFrame, samples: pd.DataFrame) -> pd.DataFrame:
    """With those for marked test images once more, as a test set of their own."""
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
        """The model, scenario and seed of each best run."""
        return self.results.runs.loc[self.results.runs["best"], [*ARM, "seed"]]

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
    def assessments(self) -> dict[str, dict[Arm, Assessment]]:
        """By test set."""
        predictions = self.results.predictions
        whole = predictions[pd.MultiIndex.from_frame(predictions[ARM]).isin(self.arms)]
        panel = arrange(with_marked(whole, self.results.samples))
        return {
            name: {arm: Assessment.of(panel, name, arm, self.positive) for arm in self.arms} for name in self.splits
        }

    def assess(self, split: str, rows: Callable[[Assessment], Iterable[Row]]) -> pd.DataFrame:
        """The `rows` of every model and scenario."""
        return pd.DataFrame(
            {"split": split, "model": model, "scenario": scenario} | row
            for (model, scenario), assessment in self.assessments[split].items()
            for row in rows(assessment)
        )

    def in_order(self, table: pd.DataFrame) -> pd.DataFrame:
        return in_order(table, list(self.scenarios))

    def places(self, table: pd.DataFrame) -> list[int]:
        """Each row's place among `arms`."""
        place = {arm: index for index, arm in enumerate(self.arms)}
        return [place[arm] for arm in zip(table["model"], table["scenario"], strict=True)]

    def title(self, arm: Arm) -> list[str]:
        """Without the model, if there is only one."""
        return list(arm if len(self.models) > 1 else arm[1:])

    def alike(self, a: str, b: str, but: str) -> bool:
        """Whether two scenarios train in the same way, but for one setting."""
        ignored = dict.fromkeys([but, "against"])
        return self.scenarios[a] | ignored == self.scenarios[b] | ignored

    def fitted_for(self, scenario: str, table: pd.DataFrame) -> pd.DataFrame:
        """The rows of a table about sources that concern a scenario."""
        own = self.scenarios[scenario]
        same = (table["view"] == own["view"]) & (table["fraction"] == own["fraction"])
        return table[table["source"].isin(list(own["add"])) & same]

    def source_title(self, row: Mapping[str, Any]) -> str:
        """A source with the view and fraction that it was fitted on, where those are not the usual ones."""
        view = None if row["view"] == self.results.study["data"]["view"] else row["view"]
        return source_title(row["source"], view, row["fraction"])

    def sentence(self, verdict: Any, lead: str = "") -> str:
        generators = set(self.results.snapshots["source"])
        generated = {name for name, scenario in self.scenarios.items() if generators & set(scenario["add"])}
        return wording.verdict_sentence(verdict, generated, self.positive, lead)
