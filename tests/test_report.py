"""What the report and the terminal say. `test_report_files` has how it is written."""

import re
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import fabricated
import numpy as np
import pandas as pd
import pytest
from rich.console import Console
from scipy import stats

from raybench.report import wording
from raybench.report.answer import answer
from raybench.report.blocks import Alert, Bullets, Figure, Table, unfolded
from raybench.report.overview import Overview
from raybench.report.sections import sections
from raybench.report.sections.compute import seconds
from raybench.report.sections.scarcity import by_amount
from raybench.report.sections.search import remark, settings_tried
from raybench.report.sections.significance import cells
from raybench.report.terminal import audit_summary, comparison_summary, summary
from raybench.results.tables import DERIVED, MARKED, MEASURED, table
from raybench.stats.comparison import compare

AWKWARD = ["<b>&_%", "[red]x", "=1+1"]


class Report:
    """The text of each section, and the tables and figures by name."""

    def __init__(self, results):
        blocks = {section.name: list(unfolded(section.blocks)) for section in sections(Overview(results))}
        every = [block for own in blocks.values() for block in own]
        self.text = {name: " ".join(" ".join(map(text_of, own)).split()) for name, own in blocks.items()}
        self.tables = {block.name: block for block in every if isinstance(block, Table)}
        self.figures = {block.name: block for block in every if isinstance(block, Figure)}


def text_of(block):
    match block:
        case Table(caption=caption, shown=shown):
            return " ".join([caption, *shown, *shown.to_numpy().ravel()])
        case Figure(caption=text) | Alert(text=text):
            return text
        case Bullets(items=items):
            return " ".join(items)
    return str(block)


def printed(renderable, width=300):
    console = Console(width=width, color_system=None)
    with console.capture() as capture:
        console.print(renderable)
    return " ".join(capture.get().split())


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return fabricated.results(tmp_path_factory.mktemp("three"), fabricated.three())


@pytest.fixture(scope="module")
def report(results):
    return Report(results)


@pytest.fixture(scope="module")
def rich(tmp_path_factory):
    options = {"splits": ["val", "test", "hospital"], "marks": True, "positive": "covid"}
    return fabricated.results(tmp_path_factory.mktemp("eight"), fabricated.eight(), ["covid", "normal"], **options)


@pytest.fixture(scope="module")
def rich_report(rich):
    return Report(rich)


def test_page_and_terminal_give_the_same_verdicts(results, report):
    row = results.verdicts.set_index("scenario").loc["classical"]
    sentence = (
        f"classical is better than none: balanced accuracy +{100 * row.difference:.1f} points "
        f"(95 % interval +{100 * row.ci_low:.1f} to +{100 * row.ci_high:.1f}, adjusted p < 0.001)."
    )
    assert report.text["answer"].startswith(f"On the test set, classical helped. {sentence}")
    for text in (report.text["answer"], printed(summary(results))):
        assert sentence in text
        assert "gan (with this generator) is worse than none" in text
    assert sentence in printed(comparison_summary(compare(results.predictions)))


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "(95 % interval −0.012 to +0.020, adjusted p = 0.400). Settling it would take more seeds."),
        ({"verdict": "equivalent", "needs": None}, "a is equivalent to b within ±0.030: AUC +0.004"),
        ({"note": "too few groups"}, "a cannot be told from b: AUC +0.004. No test was possible: too few groups."),
        ({"control": True, "verdict": "better"}, "adjusted p = 0.400). That is a false alarm."),
    ],
)
def test_sentences_without_a_winner(changes, expected):
    row = {"scenario": "a", "baseline": "b", "metric": "auc", "verdict": "inconclusive", "needs": "seeds"}
    row |= {"difference": 0.004, "ci_low": -0.012, "ci_high": 0.02, "p_adjusted": 0.4, "margin": 0.03}
    assert expected in wording.verdict_sentence(SimpleNamespace(**row | {"note": None, "control": False} | changes))


def test_beating_one_baseline_of_two_is_not_called_help(tmp_path):
    scenarios = fabricated.three() | {"gan": fabricated.scenario(3, ["none", "classical"], add={"cgan": "2x"})}
    scenarios["classical"]["against"] = []
    text = " ".join(answer(Overview(fabricated.results(tmp_path, scenarios))))
    assert text.startswith("On the test set, no scenario was shown to beat all of its baselines.")
    assert "Better than only some baselines: gan." in text and "helped" not in text


def test_a_control_is_called_one(rich):
    assert set(Overview(rich).verdicts.query("control").scenario) == {"again"}
    text = " ".join(answer(Overview(rich)))
    assert "again, a control that differs from its baseline only in its seeds, cannot be told from none" in text
    assert "of the 6 comparisons are inconclusive" in text


def test_forty_pairs_get_a_short_answer_and_summary(tmp_path):
    results = fabricated.results(tmp_path, fabricated.eight(), models=list("abcde"), seeds=3, images=60)
    text = " ".join(answer(Overview(results)))
    assert len(text.split()) < 200 and text.startswith("On the test set, classical (3 of 5 models) and ")
    console = Console(width=100, color_system=None)
    lines = ["".join(part.text for part in line) for line in console.render_lines(summary(results))]
    assert len(lines) < 40 and any("AUC" in line for line in lines)
    assert lines[0].startswith("The 16 best of 40 on validation")


def test_tables_show_the_mean_and_the_best_run(results, report):
    test = results.predictions.query("split == 'test' and scenario == 'gan'")
    accuracy = 100 * (test.label == test.predicted).groupby(test.seed).mean()
    low, high = stats.ttest_1samp(accuracy, 0).confidence_interval()
    means, best = (report.tables[name] for name in ("metrics test", "best runs test"))
    assert f"gan {accuracy.mean():.1f} [{low:.1f}, {high:.1f}]" in text_of(means)
    assert f"gan {accuracy.mean():.1f} ± {accuracy.std():.1f}" in printed(summary(results), width=80)
    seed = results.runs.query("best and scenario == 'gan'").seed.item()
    assert f"gan {accuracy[seed]:.1f}" in text_of(best)
    assert list(means.shown.scenario) == list(results.study["scenarios"])


def test_external_and_marked_sets_stand_beside_the_test_set(rich, rich_report):
    scores = rich_report.tables["scores"]
    assert [name for name in scores.shown if "AUC" in name] == ["AUC (test)", f"AUC ({MARKED})", "AUC (hospital)"]
    keys = ["split", "model", "scenario", "metric"]
    both = scores.data.merge(rich.metrics.groupby(keys, as_index=False).value.mean())
    assert len(both) == 48 and np.allclose(both["mean"], both.value)
    assert "allow for both seeds and test images" in scores.caption


def test_only_a_positive_class_has_a_sensitivity(report, rich_report):
    assert "sensitivity\N{NO-BREAK SPACE}%" in rich_report.tables["metrics test"].shown
    assert "recall\N{NO-BREAK SPACE}%" in report.tables["metrics test"].shown


def test_every_section_has_its_findings(rich_report):
    expected = {
        "answer": "The class can be told from file properties alone",
        "scarcity": "gan against none 60",
        "metrics": "those of the class covid",
        "classes": "AUC of each class",
        "calibration": "Brier score",
        "significance": "It never sees the labels",
        "search": "6 for classical. warp: zoom 15 won.",
        "generators": "4 of 200 from diffusion",
        "samples": "nearest training image",
        "similarity": "covid real, other classes 0.125 5 0.25",
        "curves": "net again 2 5",
        "confusion": "Each best run on hospital",
        "saliency": "net none test 54.0 [50.1, 57.9] 30.0",
        "data": "class train val test hospital excluded covid 120 60 60 60 1",
        "compute": "Training time in minutes",
        "provenance": "The GAN was sized for a CPU.",
        "methods": "Scenarios were repeated on 25 % of the training set",
    }
    assert list(rich_report.text) == list(expected)
    for section, text in expected.items():
        assert text in rich_report.text[section]


def test_the_methods_follow_the_study(report, rich_report):
    for phrase in ("CLAHE", "mixup 0.2", "0.0001 to 0.01 on a log scale", "Optuna", "hospital (120 images)", "marks"):
        assert phrase in rich_report.text["methods"] and phrase not in report.text["methods"]
    assert "gan (cgan fills every class to 2 times the largest)" in report.text["methods"]


def test_gain_is_traced_over_fractions(results, rich):
    points, verdicts = by_amount(Overview(rich)), rich.verdicts.query("split == 'test'")
    assert list(points.comparison) == ["gan against none"] * 2 and list(points.real) == [60, 240]
    difference = verdicts.set_index(["scenario", "baseline"]).difference
    assert list(points.difference) == [difference["gan @ 25%", "none @ 25%"], difference["gan", "none"]]
    assert by_amount(Overview(results)).empty


def test_a_scenario_pays_for_its_own_search_and_generator(rich):
    found = Overview(rich)
    totals = seconds(found).set_index("scenario").total_seconds
    assert list(totals[["none", "classical", "gan", "gan @ 25%", "diffusion"]]) == [50, 50 + 12 + 8, 350, 350, 50]
    assert [settings_tried(found, name) for name in ("none", "classical", "gan")] == [1, 6, 1]


def test_heat_maps_read_row_against_column(results):
    square = pd.DataFrame(cells(Overview(results), results.significance.query("test == 'obuchowski-rockette'")))
    ahead = square[square.outcome.str.startswith("row is ahead")]
    assert set(zip(ahead.row, ahead.column, strict=True)) == {(0, 2), (1, 0), (1, 2)}
    assert square.outcome.str.startswith("row is behind").sum() == 3


@pytest.mark.parametrize(
    ("scores", "epochs", "expected"),
    [
        ([0.80, 0.79, 0.70], 9, r"lead of 1.0 points is within noise \(4.0 points.* 1 other setting could"),
        ([0.80, 0.75, 0.70], 9, "lead of 5.0 points is larger than noise"),
        ([1, 0.9975, 0.70], 9, "is within noise"),
        ([0.80, 0.75, 0.70], [9, 3, 3], "cannot be judged"),
        ([np.nan] * 3, 9, "No setting was chosen"),
    ],
)
def test_a_searchs_lead_is_weighed_against_noise(scores, epochs, expected):
    trials = pd.DataFrame({"score": scores, "epochs": epochs})
    assert re.search(expected, remark(trials.assign(selected=trials.score == trials.score.max()), "accuracy", 400))


def test_the_audit_in_the_terminal(results):
    text = printed(audit_summary(results.samples, results.duplicates, results.shortcuts, ["A [b]note."]))
    assert "class train val test excluded" in text and "covid 80 40 40 1" in text
    assert "1 exact pair and 1 near pair, 1 with conflicting labels" in text
    assert "secret-0 is labelled covid, and its duplicate secret-rival normal" in text and "secret-twin" not in text
    assert "Warning: The class can be told from file properties alone" in text
    assert "no clear sign that the class can be told from the border alone" in text and text.endswith("A [b]note.")
    clean = audit_summary(results.samples, table("duplicates", []), table("shortcuts", []), [])
    assert printed(clean).endswith("No duplicates were found.")


@pytest.mark.parametrize("synthetic", [True, False])
def test_synthetic_data_is_announced(results, synthetic):
    results = replace(results, provenance=results.provenance | {"synthetic": synthetic})
    assert ("Synthetic data" in printed(summary(results))) == synthetic


def test_awkward_names_stay_text_in_the_terminal(tmp_path):
    options = {"models": ["[/net]<i>"], "splits": ["val", "[/site]<u>"]}
    results = fabricated.results(tmp_path, fabricated.three(*AWKWARD), AWKWARD, **options)
    audit = audit_summary(results.samples, results.duplicates, results.shortcuts, [])
    for each in (summary(results), comparison_summary(compare(results.predictions)), audit):
        assert all(name in printed(each) for name in (*AWKWARD, "[/site]<u>"))


def test_a_sweep_in_which_everything_failed(results):
    failures = [["generator", "cgan", None, None, "loss is [nan]"], ["run", "seed 3", "net", "gan", "<out of memory>"]]
    tables = {name: getattr(results, name)[:0] for name in (*MEASURED, *DERIVED)}
    tables["failures"] = table("failures", pd.DataFrame(failures, columns=results.failures.columns))
    provenance = results.provenance | {"pictures": [], "notes": [], "segmenter": None}
    results = replace(results, provenance=provenance, **tables)
    texts = Report(results).text
    assert set(texts) == {"answer", "failures", "provenance", "methods"}
    for text in (" ".join(texts.values()), printed(summary(results))):
        assert "generator cgan failed: loss is [nan]" in text
        assert "run seed 3 failed (gan gets no verdict for net): <out of memory>" in text
        assert "No verdict: no scenario finished" in text


def test_a_scenario_that_lost_a_run_is_left_out(results):
    predictions = results.predictions.query("scenario != 'gan' or seed != 3")
    comparison = compare(predictions.query("scenario != 'gan'"))
    runs = results.runs.assign(best=results.runs.best & (results.runs.scenario != "gan"))
    derived = {name: getattr(comparison, name) for name in DERIVED}
    report = Report(replace(results, predictions=predictions, runs=runs, **derived))
    assert list(report.tables["scores"].shown.scenario) == ["none", "classical"]


@pytest.mark.parametrize(("seeds", "caveat"), [(1, "No verdict: one seed"), (2, "With only two seeds")])
def test_few_seeds_come_with_a_caveat(tmp_path, seeds, caveat):
    results = fabricated.results(tmp_path, fabricated.three(), seeds=seeds)
    assert caveat in Report(results).text["answer"] and caveat in printed(summary(results))


def test_untestable_verdicts_leave_no_nan(tmp_path):
    text = Report(fabricated.results(tmp_path, fabricated.three(), images=6)).text
    assert "No test was possible" in text["answer"]
    assert not re.search(r"\bnan\b|<NA>", " ".join(text.values()))


def test_statistics_and_report_need_no_heavy_library():
    modules = "raybench.report.write, raybench.report.terminal, raybench.stats.comparison"
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "ray", "sklearn", "statsmodels"} & set(loaded)
