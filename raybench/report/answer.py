"""The answer in a few paragraphs: what to train with, what is ruled out, and what would settle the rest."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from raybench.report import wording
from raybench.report.wording import amount, count, listing, split_name
from raybench.results.tables import MARKED
from raybench.stats.panel import Arm

ARM = ["model", "scenario"]
NAMED, BOUNDED = 3, 8
"""The most examples in a sentence, and the most scenarios whose gain is given an upper limit."""


def held_out(metrics: pd.DataFrame) -> list[str]:
    """The names of the test sets, the main one first."""
    return sorted(set(metrics["split"]) - {"val"}, key=lambda name: (name != "test", name != MARKED, name))


@dataclass(frozen=True)
class Answer:
    metric: str
    positive: str | None
    metrics: pd.DataFrame
    verdicts: pd.DataFrame
    """With the column `control`."""
    unit: str
    """What a group is: a `patient`, or where they are unknown a `case`."""
    less_data: Collection[str] = ()
    """The scenarios that see only a part of the training set. They are never recommended."""
    one_generator: Collection[str] = ()
    poor_generators: Mapping[str, Collection[str]] = field(default_factory=dict)
    """A sentence on each generator whose images are far from their class, with the scenarios that use it."""

    def paragraphs(self) -> list[str]:
        if self._main.empty:
            parts = [[wording.no_verdict(self.metrics)], list(self._faults())]
        else:
            parts = [
                [*self._recommendation(), *self._other_findings()],
                list(self._faults()),
                [*self._limits(), *self._open()],
                [*self._controls(), *self._elsewhere()],
            ]
        return [" ".join(sentences) for sentences in parts if sentences]

    def sentence(self, verdict: Any) -> str:
        return wording.verdict_sentence(verdict, self.one_generator, self.positive, self.unit)

    @cached_property
    def recommended(self) -> Arm | None:
        """The best on validation among those that the verdicts leave. Without validation images, the first."""
        if not self._candidates:
            return None
        return max(self._candidates, key=lambda arm: round(self._validation.get(arm, 0), 12))

    @cached_property
    def _splits(self) -> list[str]:
        return held_out(self.metrics)

    @cached_property
    def _main(self) -> pd.DataFrame:
        return self.verdicts[self.verdicts["split"].isin(self._splits[:1])]

    @cached_property
    def _several_models(self) -> bool:
        return bool(self.metrics["model"].nunique() > 1)

    @cached_property
    def _validation(self) -> dict[Arm, float]:
        rows = self.metrics[(self.metrics["split"] == "val") & (self.metrics["metric"] == self.metric)]
        return dict(rows.groupby(ARM)["value"].mean().dropna())

    @cached_property
    def _collapses(self) -> pd.DataFrame:
        """Each arm's `runs` on the main test set, and how many of them `collapsed`."""
        rows = self.metrics[self.metrics["split"].isin(self._splits[:1]) & (self.metrics["metric"] == "accuracy")]
        return rows.groupby(ARM, sort=False)["collapsed"].agg(collapsed="sum", runs="size")

    @cached_property
    def _collapsed(self) -> set[Arm]:
        return set(self._collapses.query("2 * collapsed >= runs").index)

    @cached_property
    def _findings(self) -> pd.DataFrame:
        """The verdicts that say something about a method, rather than about a control or something that failed."""
        poor = {scenario for scenarios in self.poor_generators.values() for scenario in scenarios}
        sound = [
            not row.control
            and self._collapsed.isdisjoint([(row.model, row.scenario), (row.model, row.baseline)])
            and (row.verdict == "better" or row.scenario not in poor)
            for row in self._main.itertuples()
        ]
        return self._main[sound]

    @cached_property
    def _candidates(self) -> list[Arm]:
        """Plain baselines and the scenarios that did better than one, less those that lost a comparison."""
        better = self._with("better")
        judged = self._main[~self._main["control"]]
        worse = judged[judged["verdict"] == "worse"]  # also where a poor generator explains it
        plain = _arms(self._main, "baseline") - _arms(judged)
        # Where the baseline collapsed, whatever learned at all is better.
        rescued = {
            (row.model, row.scenario) for row in judged.itertuples() if (row.model, row.baseline) in self._collapsed
        }
        ahead = _arms(better) | rescued | {(row.model, row.baseline) for row in self._overtaken}
        chosen = (plain | ahead) - _arms(better, "baseline") - _arms(worse) - self._collapsed
        return [arm for arm in self._collapses.index if arm in chosen and arm[1] not in self.less_data]

    @cached_property
    def _overtaken(self) -> list[Any]:
        """The verdicts in which a scenario that beat one of its baselines lost to another."""
        winners = _arms(self._with("better"))
        return [row for row in self._with("worse").itertuples() if (row.model, row.scenario) in winners]

    def _with(self, verdict: str) -> pd.DataFrame:
        return self._findings[self._findings["verdict"] == verdict]

    def _recommendation(self) -> Iterator[str]:
        if self._main["control"].all():
            return
        if self.recommended is None:
            yield "Nothing can be recommended from this study."
            return
        model, scenario = self.recommended
        own = self._findings[(self._findings["model"] == model) & (self._findings["scenario"] == scenario)]
        won, rest = own[own["verdict"] == "better"], own[own["verdict"] != "better"]
        where = f"{split_name(self._splits[0])} ({count(self._main['groups'].iloc[0], self.unit)})"
        plain = self.recommended not in _arms(self._main)
        name = f"the baseline, {scenario}" if plain else scenario
        yield f"Train {model} with {name}." if self._several_models else f"Train with {name}."
        if len(won):
            first, *others = won.itertuples()
            caveat = ", with this one generator," if scenario in self.one_generator else ""
            yield f"On {where} it{caveat} beat {first.baseline}: {wording.evidence(first, self.positive)}."
            if others:
                yield f"It also beat {listing([f'{row.baseline} ({wording.gain(row)})' for row in others])}."
            if len(rest):
                rivals = listing([f"{row.baseline} ({wording.gain(row)})" for row in rest.itertuples()])
                yield f"It was not shown to beat {rivals}, which may do as well."
        elif plain:
            metric = wording.metric_name(self._main["metric"].iloc[0], self.positive)
            yield f"No scenario was shown to beat it in {metric} on {where}."
        elif beaten := [row.scenario for row in self._overtaken if (row.model, row.baseline) == self.recommended]:
            yield f"On {where} it beat {listing(beaten)}, which in turn beat another baseline."
        else:
            yield "Unlike its baseline it did not collapse; no gain over a working baseline was shown."
        if len(self._candidates) > 1:
            yield self._choice()

    def _choice(self) -> str:
        others = listing([self._name(*arm) for arm in self._candidates if arm != self.recommended], NAMED)
        if self._validation:
            return f"It was preferred to {others} by its score on validation, which is a choice and not a test."
        return f"There are no validation rows to choose by, so {others} may serve as well."

    def _other_findings(self) -> Iterator[str]:
        better = self._with("better")
        better = better[~pd.MultiIndex.from_frame(better[ARM]).isin([self.recommended or ("", "")])]
        if len(better):
            yield f"Other gains that were shown: {self._examples(better.sort_values('difference', ascending=False))}."
        if len(worse := self._with("worse")):
            yield f"Shown to do harm: {self._examples(worse.sort_values('difference'))}."

    def _faults(self) -> Iterator[str]:
        collapses = self._collapses[self._collapses["collapsed"] > 0]
        if len(collapses):
            names = [f"{self._name(*arm)} ({n} of {count(runs, 'run')})" for arm, n, runs in collapses.itertuples()]
            yield f"The classifier collapsed, giving nearly every image one class, with {listing(names, NAMED)}."
        if self._collapsed:
            yield (
                "Where half the runs or more collapsed, a comparison shows that training failed and is not counted "
                "here: try another learning rate, more steps or class weights."
            )
        yield from self.poor_generators

    def _limits(self) -> Iterator[str]:
        """Each scenario's upper limit against its first baseline, for the recommended model."""
        rows = self._findings.drop_duplicates(ARM).dropna(subset="ci_high")
        model = self.recommended[0] if self.recommended else self._main["model"].iloc[0]
        rows = rows[(rows["model"] == model) & ~rows["verdict"].isin(["better", "worse"]) & (rows["ci_high"] > 0)]
        for baseline, own in list(rows.groupby("baseline", sort=False))[:NAMED]:
            limits = [
                f"{amount(row.ci_high, row.metric, sign='')} for {self._name(None, row.scenario)}"
                for row in own.itertuples()
            ]
            against = self._name(model, baseline)
            yield f"Against {against}, the 95 % interval rules out a gain of more than {listing(limits, BOUNDED)}."
        for verdict, claim in (("equivalent", "Equivalent within"), ("no gain", "No gain as large as")):
            if len(settled := self._with(verdict)):
                margin = amount(settled["margin"].iloc[0], settled["metric"].iloc[0], sign="")
                yield f"{claim} {margin}: {self._examples(settled)}."

    def _open(self) -> Iterator[str]:
        undecided = self._with("inconclusive").sort_values("difference", ascending=False, kind="stable")
        if undecided.empty:
            return
        verb = "is" if len(undecided) == 1 else "are"
        yield f"{len(undecided)} of {count(len(self._findings), 'comparison')} {verb} inconclusive."
        tested = undecided[undecided["note"].isna()]
        sizes = [
            f"{wording.needed(row, self.unit)} for {self._contest(row)}" for row in tested.head(NAMED).itertuples()
        ]
        if sizes:
            yield f"If the observed differences hold, a verdict would take {'; '.join(sizes)}."
        if "fold" not in self.metrics and tested["needs_groups"].notna().any():
            yield f"Cross-validation would test every {self.unit} of the data set."
        for note, own in undecided.groupby("note", sort=False):
            yield f"No test was possible for {count(len(own), 'comparison')}, as {note}."

    def _controls(self) -> Iterator[str]:
        controls = self._main[self._main["control"]]
        if len(controls) == 1:
            yield self.sentence(next(controls.itertuples()))
        elif len(controls):
            alarms = int(controls["verdict"].isin(["better", "worse"]).sum())
            yield f"The {len(controls)} comparisons with a control raised {count(alarms, 'false alarm')}."

    def _elsewhere(self) -> Iterator[str]:
        others = self.verdicts[self.verdicts["split"] != self._splits[0]]
        both = self._findings.merge(others, on=[*ARM, "baseline"], suffixes=("", "_there"))
        if len(both):
            same = int((both["verdict"] == both["verdict_there"]).sum())
            opposite = int((both["verdict"] + both["verdict_there"]).isin(["betterworse", "worsebetter"]).sum())
            where = listing([split_name(name) for name in self._splits[1:]], NAMED)
            reversals = f", and {opposite} the opposite" if opposite else ""
            yield f"On {where}, {same} of {count(len(both), 'comparison')} got the same verdict{reversals}."

    def _name(self, model: str | None, scenario: str) -> str:
        name = wording.qualified(scenario, self.one_generator)
        return f"{name} with {model}" if model and self._several_models else name

    def _contest(self, row: Any) -> str:
        return f"{self._name(None, row.scenario)} against {self._name(row.model, row.baseline)}, {wording.gain(row)}"

    def _examples(self, verdicts: pd.DataFrame) -> str:
        rest = [f"and {len(verdicts) - NAMED} more"] if len(verdicts) > NAMED else []
        return "; ".join([*map(self._contest, verdicts.head(NAMED).itertuples()), *rest])


def _arms(verdicts: pd.DataFrame, role: str = "scenario") -> set[Arm]:
    return set(zip(verdicts["model"], verdicts[role], strict=True))
