"""What the answer recommends, and in what words."""

import re
from dataclasses import replace
from types import SimpleNamespace

import fabricated
import pandas as pd
import pytest
from reading import answer, changed, printed
from rich.console import Console

from raybench.report import wording
from raybench.report.overview import Overview
from raybench.report.terminal import comparison_summary, summary
from raybench.stats.comparison import compare


def test_page_and_terminal_give_the_same_answer(results, report):
    row = results.verdicts.set_index("scenario").loc["classical"]
    figures = (
        f"it beat none: balanced accuracy +{100 * row.difference:.1f} points "
        f"(95 % interval +{100 * row.ci_low:.1f} to +{100 * row.ci_high:.1f}, adjusted p < 0.001)."
    )
    assert report.text["answer"].startswith(f"Train with classical. On the test set (60 cases) {figures}")
    for text in (report.text["answer"], printed(summary(results))):
        assert figures in text and "Shown to do harm: gan (with this generator) against none" in text
    assert figures in printed(comparison_summary(compare(results.predictions)))


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "(95 % interval −0.012 to +0.020, adjusted p = 0.400). Settling it would take about 12 seeds."),
        ({"needs_groups": 900}, "take about 900 test patients (now 80) and 12 seeds."),
        ({"needs_groups": 9000}, "take over 100 times the test patients."),
        ({"verdict": "equivalent", "needs": None}, "a is equivalent to b within ±0.030: AUC +0.004"),
        ({"verdict": "no gain", "needs": None}, "a brings no gain over b: AUC +0.004"),
        ({"note": "it is small"}, "a cannot be told from b: AUC +0.004; no test was possible, as it is small."),
        ({"control": True, "verdict": "better"}, "adjusted p = 0.400). That is a false alarm."),
    ],
)
def test_sentences_without_a_winner(changes, expected):
    row = {"scenario": "a", "baseline": "b", "metric": "auc", "verdict": "inconclusive", "needs": "seeds"}
    row |= {"difference": 0.004, "ci_low": -0.012, "ci_high": 0.02, "p_adjusted": 0.4, "margin": 0.03}
    row |= {"note": None, "control": False, "groups": 80, "needs_groups": None, "needs_seeds": 12}
    assert expected in wording.verdict_sentence(SimpleNamespace(**row | changes), (), None, "patient")


def test_beating_one_baseline_of_two_is_said_plainly(tmp_path):
    scenarios = fabricated.three() | {"gan": fabricated.scenario(3, ["none", "classical"], add={"cgan": "2x"})}
    results = fabricated.results(tmp_path, scenarios)
    rows = results.predictions
    text = answer(
        changed(results, rows.assign(predicted=rows.predicted.mask(rows.eval(PERFECT.format("gan")), rows.label)))
    )
    assert text.startswith("Train with gan. On the test set (60 cases) it, with this one generator, beat none")
    assert "It was not shown to beat classical" in text


def test_a_scenario_that_beats_one_baseline_and_loses_to_the_other(results):
    verdicts = results.verdicts.assign(
        verdict=results.verdicts.verdict.replace({"better": "inconclusive", "worse": "better"})
    )
    lost = verdicts.query("scenario == 'gan'").assign(baseline="classical", verdict="worse")
    text = answer(replace(results, verdicts=pd.concat([verdicts, lost], ignore_index=True)))
    assert text.startswith("Train with classical. On the test set (60 cases) it beat gan, which in turn beat")


PERFECT = "split == 'val' and scenario == '{}'"


@pytest.mark.parametrize("favourite", ["classical", "gan"])
def test_validation_chooses_among_the_scenarios_that_were_shown_to_help(tmp_path, favourite):
    results = fabricated.results(tmp_path, fabricated.three() | {"gan": fabricated.scenario(3.5, add={"warp": "1x"})})
    rows = results.predictions
    perfect = rows.eval(PERFECT.format(favourite)) | rows.eval(PERFECT.format("none"))
    text = answer(changed(results, rows.assign(predicted=rows.predicted.mask(perfect, rows.label))))
    assert text.startswith(f"Train with {favourite}.") and "by its score on validation, which is a choice" in text


def test_without_a_gain_the_baseline_is_recommended_and_the_rest_is_bounded(tmp_path):
    scenarios = {"none": fabricated.scenario(1.5, []), "a": fabricated.scenario(1.5, add={"warp": "1x"})}
    scenarios["b"] = fabricated.scenario(1.4, add={"warp": "2x"})
    results = fabricated.results(tmp_path, scenarios)
    text, (a, b) = answer(results), results.verdicts.itertuples()
    assert text.startswith(
        "Train with the baseline, none. No scenario was shown to beat it in balanced accuracy on the test set"
    )
    assert f"rules out a gain of more than {100 * a.ci_high:.1f} points for a and {100 * b.ci_high:.1f} points" in text
    assert f"about {a.needs_groups:,} test cases (now 60)" in text and "promising" not in text


@pytest.mark.parametrize(
    ("collapsed", "start"),
    [
        (["gan"], "Train with classical."),
        (["none"], "Train with classical. Unlike its baseline it did not collapse"),
        (["none", "classical", "gan"], "Nothing can be recommended"),
    ],
)
def test_a_collapse_is_named_and_is_no_finding(results, collapsed, start):
    rows = results.predictions
    text = answer(changed(results, rows.assign(predicted=rows.predicted.mask(rows.scenario.isin(collapsed), "covid"))))
    assert text.startswith(start) and "The classifier collapsed" in text and "(5 of 5 runs)" in text
    assert "harm" not in text and "Other gains" not in text


def test_a_generator_that_is_far_from_its_classes_is_named_and_is_no_finding(results):
    text = answer(replace(results, distances=results.distances.assign(fid=30.0)))
    assert "cgan are further from their class (mean FID 36.67) than the real classes are from each other (30)" in text
    assert "harm" not in text and "further" not in answer(results)


def test_a_poor_generator_that_lost_a_comparison_is_not_weighed_for_the_recommendation(results):
    won = results.verdicts.assign(verdict="better")
    lost = won.query("scenario == 'gan'").assign(baseline="classical", verdict="worse")
    poor = replace(results, distances=results.distances.assign(fid=30.0))
    assert "was preferred to" in answer(replace(poor, verdicts=won))
    text = answer(replace(poor, verdicts=pd.concat([won, lost], ignore_index=True)))
    assert text.startswith("Train with classical.") and "was preferred to" not in text


def test_a_control_is_called_one(rich):
    assert set(Overview(rich).verdicts.query("control").scenario) == {"again"}
    text = answer(rich)
    assert "again, a control that differs from its baseline only in its seeds, cannot be told from none" in text
    assert "of 6 comparisons" in text


def test_forty_pairs_get_a_short_answer_and_summary(tmp_path):
    results = fabricated.results(tmp_path, fabricated.eight(), models=list("abcde"), seeds=3, images=60)
    assert len(answer(results).split()) < 330 and re.match("Train [a-e] with classical", answer(results))
    console = Console(width=100, color_system=None)
    lines = ["".join(part.text for part in line) for line in console.render_lines(summary(results))]
    assert len(lines) < 50 and any("AUC" in line for line in lines)
    assert lines[0].startswith("The 16 best of 40 on validation")
