"""What the report and the terminal say. `test_report_files` has how it is written."""

import json
import re
import subprocess
import sys
from dataclasses import replace

import fabricated
import numpy as np
import pandas as pd
import pytest
from reading import Report, changed, printed, text_of
from scipy.stats import ttest_1samp
from sklearn.metrics import balanced_accuracy_score

from raybench.cli import main
from raybench.report.overview import Overview
from raybench.report.sections.compute import seconds
from raybench.report.sections.scarcity import by_amount
from raybench.report.sections.search import remark, settings_tried
from raybench.report.sections.significance import cells
from raybench.report.terminal import audit_summary, comparison_summary, summary
from raybench.results.notes import Note
from raybench.results.tables import DERIVED, MARKED, MEASURED, table
from raybench.stats.comparison import compare

AWKWARD = ["<b>&_%", "[red]x", "=1+1"]


def test_unchecked_leakage_and_shortcuts_are_said_everywhere(results, report):
    for text in (report.text["answer"], printed(summary(results))):
        assert "Patient leakage is unchecked." in text and "told from file properties alone" in text
    methods = report.text["methods"]
    assert "may lie in both training and test" in methods and "All images of a patient" not in methods
    assert "told from file properties alone" in methods and " patients," not in methods.partition("We compared")[0]

    notes = [
        Note("Rows left out (no label): 7", topic="excluded"),
        Note("Images excluded (blank): 1", topic="excluded"),
    ]
    provenance = results.provenance | {"notes": [note.stored() for note in notes]}
    text = Report(replace(results, provenance=provenance, shortcuts=results.shortcuts[1:])).text
    assert "leakage" not in text["answer"] and "shortcut" not in text["answer"] + text["methods"]
    assert "the test set 120 images of 60 patients. All images of a patient" in text["methods"]
    assert "We excluded 7 rows (no label). We excluded 1 image (blank)." in text["methods"]
    assert "covid 80 20 20" in text["data"]


def test_a_study_with_folds(tmp_path):
    options = {"splits": ["val", "test", "hospital"], "folds": 3, "seeds": 2}
    results = fabricated.results(tmp_path, fabricated.three(), **options)
    overview, report = Overview(results), Report(results)
    assert report.text["answer"].startswith("Train with classical.") and "this generator" not in report.text["answer"]
    assert "mean ± sd over 3 folds × 2 seeds" in printed(summary(results))
    for phrase in (
        "3 stratified folds",
        "paired t-test",
        "trained in each fold",
        "zoom 15 (fold 0 and fold 2); zoom 20",
    ):
        assert phrase in report.text["methods"]
    assert settings_tried(overview, "classical") == 3
    assert list(seconds(overview).total_seconds) == [60, 60 + 3 * 12, 60 + 3 * 300]
    assert report.tables["copies"].shown.samples.tolist() == ["300"] * 3
    for split in ("test", "hospital"):  # each image once
        assert sum(cell["images"] for cell in report.figures[f"confusion {split}"].chart["data"]["values"]) == 3 * 120


def test_a_generator_for_each_seed_speaks_for_its_method(results):
    each = results.snapshots.merge(pd.DataFrame({"replicate": range(5)}), how="cross")
    text = Report(replace(results, snapshots=each)).text
    assert "this generator" not in text["answer"] and "trained for each seed" in text["methods"]
    assert "cgan, seed 4" in text["generators"]


def test_subgroups_are_scored_on_their_own_images(results):
    number = results.samples.sample_id.str.extract(r"(\d+)$")[0].astype(float)
    samples = results.samples.assign(subgroup_Sex=pd.array(np.where(number < 48, "F", "M"), "string"))
    scores = Report(replace(results, samples=samples)).tables["subgroups Sex test"].data
    rows = results.predictions.merge(samples[["sample_id", "subgroup_Sex"]])
    runs = rows.query("split == 'test' and scenario == 'gan' and subgroup_Sex == 'F'").groupby("seed")
    [row] = scores.query("value == 'F' and scenario == 'gan' and metric == 'balanced_accuracy'").itertuples()
    assert row.mean == pytest.approx(np.mean([balanced_accuracy_score(run.label, run.predicted) for _, run in runs]))
    assert row.groups == 24 and row.ci_low < row.mean < row.ci_high


def test_scores_by_patient(results):
    comparison = compare(results.predictions, score_by="patient")
    derived = {name: getattr(comparison, name) for name in DERIVED}
    report = Report(replace(results, study=results.study | {"score_by": "patient"}, **derived))
    expected = comparison.metrics.query("split == 'test' and metric == 'auc' and scenario == 'none'").value.mean()
    assert report.tables["scores"].data.query("metric == 'auc'")["mean"].iloc[0] == pytest.approx(expected)
    assert "balanced accuracy per patient" in report.text["methods"]


def test_two_classes_and_an_external_set_of_one(tmp_path):
    results = fabricated.results(tmp_path, fabricated.three(), ["covid", "normal"], splits=["val", "test", "hospital"])
    results = changed(results, results.predictions.query("split != 'hospital' or label == 'covid'"))
    report = Report(results)
    assert {"recall", "specificity"}.isdisjoint(report.tables["metrics test"].data.metric)
    assert "class auc test" not in report.tables and "roc hospital" not in report.figures
    assert set(report.tables["metrics hospital"].data.metric) == {"accuracy"}
    assert set(report.tables["operating points hospital"].data.metric) == {"recall"}
    assert "Every image of hospital is covid" in printed(summary(results))


def test_a_source_of_an_unknown_kind_is_described_by_its_settings(results):
    sources = results.study["sources"] | {"warp": {"kind": "rolled", "pixels": {"grid": [1, 3]}}}
    methods = Report(replace(results, study=results.study | {"sources": sources})).text["methods"]
    assert "The source warp supplied images made by the method rolled (pixels 1 / 3)." in methods


def test_several_studies_side_by_side(tmp_path, capsys):
    folders = {"chests": fabricated.three(), "=skin": fabricated.three(tuned="online")}
    for name, scenarios in folders.items():
        results = fabricated.results(tmp_path / name, scenarios, images=60, seeds=3)
        (tmp_path / name / "provenance.json").write_text(json.dumps(results.provenance))
        for each in MEASURED:
            getattr(results, each).to_parquet(tmp_path / name / f"{each}.parquet")
    paths = [str(tmp_path / name) for name in folders]
    assert main(["report", *paths]) == 2 and "--out" in capsys.readouterr().err
    assert main(["report", *paths, "--out", str(tmp_path / "both")]) == 0
    verdicts = pd.read_csv(tmp_path / "both/tables/verdicts.csv")
    assert list(verdicts.study) == ["chests", "chests", "'=skin", "'=skin"]
    assert list(verdicts.caveat.fillna("")) == ["", "one generator"] * 2
    assert list(verdicts.difference[2:]) == pytest.approx(list(results.verdicts.difference[::-1]))
    assert [file.name for file in tmp_path.glob("both/figures/*.png")] == ["forest-balanced-accuracy.png"]
    assert "Train with online." in (tmp_path / "both/report.html").read_text()
    assert not (tmp_path / "chests/report.html").exists()


def test_tables_show_the_mean_and_the_best_run(results, report):
    test = results.predictions.query("split == 'test' and scenario == 'gan'")
    accuracy = 100 * (test.label == test.predicted).groupby(test.seed).mean()
    means, best = (report.tables[name] for name in ("metrics test", "best runs test"))
    assert f"gan {accuracy.mean():.1f} [" in text_of(means)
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
    assert "allow for seeds and test cases" in scores.caption


def test_only_a_positive_class_has_a_sensitivity(report, rich_report):
    assert "sensitivity\N{NO-BREAK SPACE}%" in rich_report.tables["metrics test"].shown
    assert not {"recall", "sensitivity"} & set(text_of(report.tables["metrics test"]).split())


def test_every_section_has_its_findings(rich_report):
    expected = {
        "answer": "The class can be told from file properties alone",
        "scarcity": "gan against none 60",
        "metrics": "those of the class covid",
        "diagnosis": "ROC curves on the test set, for covid",
        "classes": "Recall (sensitivity) of each class",
        "calibration": "Brier score",
        "significance": "It never sees the labels",
        "search": "6 for classical. warp: zoom 15 won.",
        "generators": "4 of 200 from diffusion",
        "fidelity": "cgan 20 99 (70)",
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
    assert "gan (the source cgan fills every class to 2 times the largest)" in report.text["methods"]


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


@pytest.mark.parametrize(("seeds", "caveat"), [(1, "No verdict: 1 seed"), (2, "No verdict: 2 seeds")])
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


def test_gain_is_traced_over_fixed_amounts(tmp_path, results):
    doses = {f"{n}x": fabricated.scenario(1.5 + n / 4, add={"warp": f"{n}x"}) for n in (4, 1)}
    dosed = fabricated.results(tmp_path, fabricated.three() | doses | {"classical": fabricated.scenario(1.5)})
    dosed.runs["added"] = dosed.runs.scenario.map({"1x": 240, "4x": 960}).fillna(0).astype(int)
    report, difference = Report(dosed), dosed.verdicts.set_index("scenario").difference
    points = report.tables["gain by amount"].data
    assert points[["added", "difference"]].values.tolist() == [[240, difference["1x"]], [960, difference["4x"]]]
    assert set(points.comparison) == {"4x and 1x against none"} and "gain by amount" in report.figures
    assert "amounts" not in Report(results).text


@pytest.mark.parametrize("repeat", ["fold", "replicate"])
@pytest.mark.parametrize(("also", "shown"), [({}, ["4x", "1x", "9x"]), ({"lr": 0.1}, ["4x", "1x"])])
def test_gain_is_traced_over_searched_amounts_that_halving_did_not_drop(tmp_path, repeat, also, shown):
    scenarios = {"none": fabricated.scenario(1.5, []), "dose": fabricated.scenario(2, add={"warp": "1x"})}
    dosed = fabricated.results(tmp_path, scenarios, **({"folds": 3} if repeat == "fold" else {}))
    dosed.study["scenarios"]["dose"]["add"] = {"warp": {"grid": ["4x", "1x", "9x"]}}
    number = dosed.epochs["fold" if repeat == "fold" else "seed"]
    dosed.epochs["val_score"] = np.where(dosed.epochs.epoch == 5, 0.6 + number / 10, 0)
    trials = [("1x", 5, [0.61, 0.72, 0.86]), ("4x", 6, [0.6, 0.7, 0.8]), ("9x", 2, [0.1] * 3)]
    rows = [
        {"model": dosed.runs.model[0], "scenario": "dose", repeat: n, "score": score, "epochs": epochs}
        | {"warp.amount": amount, "selected": amount == "1x", **also}
        for amount, epochs, scores in trials
        for n, score in enumerate(scores)
    ]
    points = Report(replace(dosed, search=table("search", rows))).tables["gain by searched amount"].data
    assert points.amount.tolist() == shown and points.chosen[:2].tolist() == [0, 3]
    expected = [0.03, *ttest_1samp([0.01, 0.02, 0.06], 0).confidence_interval()]
    assert points.loc[1, ["difference", "ci_low", "ci_high"]].tolist() == pytest.approx(expected)


def test_a_source_without_variety_is_pointed_out(rich_report):
    text = rich_report.text["fidelity"]
    assert "The images of diffusion lack variety: they have 25 % of held-out images' coverage." in text
    assert "images of cgan" not in text and "0.6 (0.8)" in text
