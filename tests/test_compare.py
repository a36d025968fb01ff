import numpy as np
import pandas as pd
import pytest
import simulated
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.metrics import balanced_accuracy_score, recall_score, roc_auc_score
from statsmodels.stats.multitest import multipletests

from raybench import compare
from raybench.cli import main
from raybench.errors import InputError

TABLES = ("metrics", "significance", "verdicts", "best")
SKILLS = {"none": 1.5, "good": 3.0, "bad": 0.3}


@pytest.fixture(scope="module")
def table():
    return simulated.predictions(SKILLS)


def assert_same(a, b):
    for name in TABLES:
        assert_frame_equal(getattr(a, name), getattr(b, name))


def run_scores(table, split, scorer):
    runs = table[table.split == split].groupby(["scenario", "seed"])
    return runs[["label", "predicted"]].apply(lambda run: scorer(run.label, run.predicted))


def test_verdicts_follow_true_skill(table):
    verdicts = compare(table).verdicts.set_index("scenario")
    assert verdicts.verdict.to_dict() == {"bad": "worse", "good": "better"}
    means = run_scores(table, "test", balanced_accuracy_score).groupby("scenario").mean()
    assert verdicts.difference["good"] == pytest.approx(means["good"] - means["none"])


def test_positive_class(table):
    metrics = compare(table, positive="viral").metrics.query("split == 'val' and metric == 'recall'")
    expected = run_scores(table, "val", lambda label, call: recall_score(label == "viral", call == "viral"))
    np.testing.assert_allclose(metrics.value, expected)


def test_families_and_splits():
    table = simulated.predictions(SKILLS, models=["a", "b"], splits=["val", "test", "hospital"], images=30)
    table = table.query("model == 'a' or scenario != 'bad'")
    result = compare(table, against={"good": ["none", "bad"]})
    assert set(result.metrics.split) == {"val", "test", "hospital"}
    assert set(result.significance.split) == set(result.verdicts.split) == {"test", "hospital"}
    assert result.significance.groupby(["split", "test"]).size().tolist() == [10] * 8
    for _, family in [*result.significance.groupby(["split", "test"]), *result.verdicts.groupby("split")]:
        np.testing.assert_allclose(family.p_adjusted, multipletests(family.p_value, method="holm")[1])
    judged = result.verdicts.query("split == 'test'")[["model", "baseline"]]
    assert judged.to_numpy().tolist() == [["a", "none"], ["a", "bad"], ["b", "none"]]


def test_row_and_column_order_do_not_matter(table):
    shuffled = table.sample(frac=1, random_state=0).iloc[:, ::-1]
    assert_same(compare(shuffled, baseline="none", metric="auc"), compare(table, metric="auc"))


def test_best_runs_are_chosen_on_validation_and_meet_in_mcnemar(table):
    table = table.copy()
    perfect = table.eval("(split == 'val' and seed in (2, 4)) or (split == 'test' and seed == 1)")
    table.loc[perfect, "predicted"] = table.label
    result = compare(table)
    assert result.best.seed.tolist() == [2, 2, 2]
    accuracy = run_scores(table, "test", lambda label, call: (label == call).mean())
    for row in result.significance.query("test == 'mcnemar'").itertuples():
        assert row.difference == pytest.approx(accuracy[row.scenario_a, 2] - accuracy[row.scenario_b, 2])


def test_without_validation_the_lowest_seed_stands_in(table):
    assert compare(table.query("split == 'test' and seed > 0")).best.seed.tolist() == [1, 1, 1]


def test_copies_within_a_group_add_no_evidence(table):
    doubled = pd.concat([table, table.assign(sample_id=table.sample_id + "-copy")])
    assert_frame_equal(compare(doubled).verdicts, compare(table).verdicts)


def test_a_minimal_table_with_integer_classes(table):
    test = table.query("split == 'test'").drop(columns="group")
    codes = {"covid": 0, "normal": 1, "viral": 2}
    minimal = test[["scenario", "seed", "sample_id"]].assign(
        label=test.label.map(codes), predicted=test.predicted.map(codes).astype(float)
    )
    result = compare(minimal, metric="f1", positive=2)
    assert "auc" not in set(result.metrics.metric)
    expected = compare(test.assign(model="model"), metric="f1", positive="viral")
    assert_frame_equal(result.verdicts, expected.verdicts)


def test_fewer_than_three_seeds_give_no_verdict(table):
    assert compare(table.query("seed < 2")).verdicts.empty and len(compare(table.query("seed < 3")).verdicts) == 2
    result = compare(table.query("seed == 0"))
    assert result.verdicts.empty
    assert result.significance.groupby("test").p_value.count().to_dict() == {
        "mcnemar": 3,
        "obuchowski-rockette": 0,
        "patient-jackknife": 3,
        "stuart-maxwell": 3,
    }


@pytest.mark.parametrize("rows", ["scenario == 'none'", "split == 'val'", "seed < 0"])
def test_nothing_to_compare_gives_empty_typed_tables(table, rows):
    result, full = compare(table.query(rows)), compare(table)
    assert_frame_equal(result.significance, full.significance[:0])
    assert_frame_equal(result.verdicts, full.verdicts[:0])


def test_identical_scenarios_are_inconclusive(table):
    none = table.query("scenario == 'none'")
    [row] = compare(pd.concat([none, none.assign(scenario="same")])).verdicts.itertuples()
    assert (row.difference, row.verdict, row.note) == (
        0,
        "inconclusive",
        "the difference shows no variation to test",
    )


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy", "auc"])
def test_a_class_from_one_patient_is_inconclusive(table, metric):
    verdicts = compare(table.assign(group=table.group.mask(table.label == "viral", "one")), metric=metric).verdicts
    assert set(verdicts.verdict) == {"inconclusive"}
    assert set(verdicts.note) == {"all test images of class 'viral' belong to one group"}


def test_a_test_set_without_the_positive_class_is_inconclusive(table):
    verdicts = compare(table.query("label != 'viral'"), metric="recall", positive="viral").verdicts
    assert set(verdicts.verdict) == {"inconclusive"}
    assert set(verdicts.note) == {"the test set lacks a class that the metric needs"}


def test_the_margin_decides_equivalence():
    table = simulated.predictions({"none": 1.5, "same": 1.6})
    assert [compare(table, margin=margin).verdicts.verdict[0] for margin in (0.01, 0.3)] == [
        "inconclusive",
        "equivalent",
    ]


RENAMED = "scenario == 'none' and predicted == 'covid'"


def with_cell(column, value):
    return lambda table: table.assign(**{column: table[column].astype(object).mask(table.index == 6, value)})


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda t: t.drop(columns=["seed", "label"]), "lack the columns seed, label"),
        (lambda t: t.rename(columns={"group": "label"}), "two columns 'label'"),
        (with_cell("label", None), "'label' is blank in row 7"),
        (with_cell("p_viral", None), "'p_viral' is blank in row 7"),
        (with_cell("p_viral", "high"), "'p_viral' is 'high' in row 7"),
        (with_cell("seed", 0.5), "must be a whole number"),
        (with_cell("label", "viral"), "disagree on the label of val image 'val-6'"),
        (with_cell("group", "other"), "disagree on the group of val image 'val-6'"),
        (with_cell("predicted", "Viral "), "unknown class 'Viral' in row 7; did you mean 'viral'"),
        (lambda t: t.assign(predicted=t.predicted.mask(t.eval(RENAMED), "COVID-19")), "unknown class 'COVID-19'"),
        (lambda t: t.assign(split="Training"), "all the predictions are for training images"),
        (
            lambda t: t.rename(columns={"predicted": "pred"}).assign(prediction=0),
            "several columns could be 'predicted'",
        ),
        (lambda t: t.assign(predicted=t.predicted.str.len()), "unknown class '5'"),
        (lambda t: pd.concat([t, t[6:7]]), "duplicate rows: scenario 'none' .* 'val-6'"),
        (lambda t: t.drop(index=6), "unmatched images: scenario 'none' .* seed 0, lacks val image 'val-6'"),
        (lambda t: t.query("scenario != 'good' or seed != 3"), "unmatched seeds: scenario 'good' .* seed 3"),
    ],
)
def test_a_damaged_table_is_refused(table, damage, message):
    with pytest.raises(InputError, match=message):
        compare(damage(table))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "acuracy"}, "did you mean 'accuracy'"),
        ({"metric": "auc"}, "AUC needs probabilities: the predictions lack p_viral"),
        ({"baseline": "non"}, "unknown baseline 'non'; did you mean 'none'"),
        ({"against": {"god": ["none"]}}, "unknown scenario 'god'"),
        ({"against": {"good": ["none"]}, "baseline": "bad"}, "not both"),
        ({"positive": "flu"}, "unknown positive class 'flu'"),
        ({"margin": -0.01}, "margin"),
        ({"score_by": "patients"}, "did you mean 'patient'"),
    ],
)
def test_a_bad_option_is_refused(table, options, message):
    with pytest.raises(InputError, match=message):
        compare(table.drop(columns="p_viral"), **options)


def test_files_keep_class_names_as_text(tmp_path):
    table = simulated.predictions(SKILLS, classes=["NA", "None", "01", "1"], images=24)
    table.to_parquet(tmp_path / "p.parquet")
    table.to_csv(tmp_path / "p.csv", encoding="utf-8-sig", lineterminator="\r\n")
    for name in ("p.parquet", "p.csv"):
        assert_same(compare(tmp_path / name, positive="01"), compare(table, positive="01"))


@pytest.mark.parametrize("form", ["cp1252", "utf-16", "xlsx"])
def test_a_table_saved_by_a_spreadsheet_gives_the_same_answer(tmp_path, form):
    table = simulated.predictions(SKILLS, classes=["Lésion", "NA"], images=12, splits=["test"]).round(4)
    typed = table.rename(columns={"sample_id": "Sample ID", "group": "Group ", "p_Lésion": "P(lésion)"})
    if form == "xlsx":
        typed.to_excel(path := tmp_path / "p.xlsx", startrow=2, startcol=1, index=False)
    else:
        text = "Results, by scenario;;\r\n\r\n" + typed.to_csv(sep=";", decimal=",", index=False) + ";;;\r\n"
        (path := tmp_path / "p.csv").write_bytes(text.encode(form))
    assert_same(compare(path, metric="auc"), compare(table, metric="auc"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.parquet", b"scenario,seed\n", "cannot read .* as Parquet"),
        ("p.xlsx", b"scenario,seed\n", "cannot read .* as a workbook"),
        ("p.csv", b"", "cannot read .* it is empty"),
        ("p.csv", b"scenario,seed\n", "holds no predictions"),
        ("p.csv", b"scenario,seed\nnone,0,extra\n", "line 2"),
        ("p.csv", b'scenario,seed\nnone,"0\ngan,0\n', "a quote in row 2 is never closed"),
        ("p.csv", "scenario,seed\nnone,0\n".encode("utf-16-le"), "UTF-8"),
    ],
)
def test_an_unreadable_file_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        compare(tmp_path / name)


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="no file of predictions"):
        compare(tmp_path / "absent.csv")


@pytest.fixture(params=["DataFrame", "file"])
def given(request, tmp_path):
    """A table as a user hands it over."""

    def saved(table):
        table.to_csv(tmp_path / "p.csv", index=False)
        return tmp_path / "p.csv"

    return saved if request.param == "file" else lambda table: table


@pytest.fixture(scope="module")
def small():
    return simulated.predictions(SKILLS, images=36, seeds=3).round(6)


@pytest.mark.parametrize("header", ["patient", "Group", "MRN", "Patient ID"])
def test_patients_are_found_under_any_usual_header(small, given, header):
    assert_same(compare(given(small.rename(columns={"group": header}))), compare(small))
    unchecked = compare(given(small.drop(columns="group")))
    assert list(unchecked.verdicts.groups) == [36, 36] and [note.topic for note in unchecked.notes] == ["leakage"]


def test_one_patient_in_two_spellings_is_one_patient(small, given):
    number = small.group.str.rpartition("-")[2].astype(int) + 100 * (small.split == "val")
    patient = number.astype(str).mask(small.index % 2 == 1, number.astype(float).astype(str))
    typed = small.assign(patient=patient, group=np.where(number % 2, "treated", "untreated"))
    assert_same(compare(given(typed)), compare(small))


def test_patients_in_file_names_are_found(small):
    named = small.assign(
        sample_id="patient"
        + small.group.factorize()[0].astype(str).astype(object)
        + "_slice"
        + (small.index % 2).astype(str)
        + ".png"
    )
    assert_same(compare(named.drop(columns="group")), compare(small))


def test_images_without_a_patient_stand_alone(small, given):
    result = compare(
        given(small.assign(group=small.group.replace({"test-patient-0": "unknown", "test-patient-1": ""})))
    )
    assert list(result.verdicts.groups) == [20, 20]
    assert str(result.notes[-1]) == "Images without a patient, for which patient leakage is unchecked: 4."


@pytest.mark.parametrize("header", ["set", "split", "phase", "fold"])
def test_training_rows_are_left_out(small, given, header):
    seen = small.query("split == 'val'").assign(split="Train", predicted=lambda rows: rows.label)
    seen = seen.assign(sample_id="t" + seen.sample_id, group="t" + seen.group)
    typed = pd.concat([seen, small.replace({"split": {"val": "Validation", "test": "TEST"}})])
    result = compare(given(typed.rename(columns={"split": header})))
    assert_same(result, compare(small))
    assert [str(note) for note in result.notes[1:]] == [f"Rows left out (training images): {len(seen)}."]


def test_patients_who_were_trained_on_are_reported(small):
    seen = small.query("split == 'test' and group == 'test-patient-3'").assign(split="train", sample_id="other")
    by_image = small.query("split == 'test'").assign(fold=lambda rows: rows.index % 2)
    for table, count in ((pd.concat([small, seen]), 1), (by_image, 18)):
        assert compare(table).notes[-1].text.endswith(f"which makes the scores too high: {count}")


@pytest.mark.parametrize("columns", [["predicted"], ["label", "predicted"]])
@pytest.mark.parametrize("spelling", ["{}.0", "{},00"])
def test_equal_numbers_are_one_class(given, columns, spelling):
    table = simulated.predictions(SKILLS, classes=["0", "1"], images=24, seeds=3).round(6)
    typed = table.rename(columns={"p_1": "p_1.0"})
    for column in columns:
        typed[column] = table[column].mask(table.scenario == "none", table[column].map(spelling.format))
    assert_same(compare(given(typed), positive=1.0), compare(table, positive="1"))


def test_the_command_warns_where_leakage_is_unchecked(small, tmp_path, capsys):
    small.drop(columns="group").to_csv(tmp_path / "p.csv", index=False)
    assert main(["compare", str(tmp_path / "p.csv")]) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert "Train with good." in text and "Warning: The table names no patients" in text
    assert main(["compare", str(tmp_path / "p.csv"), "--score-by", "patient"]) == 2


def test_a_patients_probabilities_are_averaged(table):
    keys = ["model", "scenario", "seed", "split", "group", "label"]
    means = table.groupby(keys, sort=False)[["p_covid", "p_normal", "p_viral"]].mean()
    means = means.assign(predicted=means.idxmax(axis=1).str[2:]).reset_index().assign(sample_id=lambda rows: rows.group)
    assert_same(compare(table, score_by="patient", metric="auc"), compare(means, metric="auc"))


def test_without_probabilities_a_patients_images_vote():
    rows = {"patient": list("aaabbbcd"), "label": list("xxxyyyxy"), "predicted": list("xyxxxyxy")}
    table = pd.DataFrame(rows).assign(scenario="none", seed=0, sample_id=range(8))
    assert compare(table, score_by="patient").metrics.query("metric == 'accuracy'").value.item() == 0.75


def test_a_test_set_of_one_class_is_scored_for_what_it_allows():
    table = simulated.predictions(SKILLS, splits=["test", "hospital"]).query("split == 'test' or label == 'covid'")
    result = compare(table, metric="auc")
    assert set(result.metrics.query("split == 'hospital'").metric) == {"accuracy"}
    verdicts = result.verdicts.query("split == 'hospital'").set_index("scenario")
    recall = run_scores(table, "hospital", lambda _, call: (call == "covid").mean()).groupby("scenario").mean()
    assert verdicts.difference["bad"] == pytest.approx(recall["bad"] - recall["none"])
    assert (verdicts.metric["bad"], verdicts.verdict["bad"]) == ("accuracy", "worse")


@pytest.fixture(scope="module")
def folded():
    return simulated.predictions(
        SKILLS, classes=["a", "b"], splits=["val", "test", "hospital"], folds=4, seeds=2, images=48
    )


def test_folds_get_a_t_test_and_a_jackknife_over_all_patients(folded):
    def gain(rows):
        auc = {key: roc_auc_score(run.label, run.p_b) for key, run in rows.groupby(["scenario", "seed"])}
        return np.mean([auc["bad", seed] - auc["none", seed] for seed in (0, 1)])

    folds = [rows for _, rows in folded.query("split == 'test' and scenario != 'good'").groupby("fold")]
    gains = list(map(gain, folds))
    left_out = [[gain(rows[rows.group != group]) for group in set(rows.group)] for rows in folds]
    error = np.sqrt(sum((len(values) - 1) * np.var(values) for values in left_out)) / 4
    expected = [stats.ttest_1samp(gains, 0).pvalue, 2 * stats.norm.sf(abs(np.mean(gains)) / error)]
    result = compare(folded, metric="auc")
    tests = result.significance.query("split == 'test' and scenario_a == 'bad' and scenario_b == 'none'")
    assert list(tests.p_value[:2]) == pytest.approx(expected)
    [verdict] = result.verdicts.query("split == 'test' and scenario == 'bad'").itertuples()
    assert (verdict.difference, verdict.p_value, verdict.groups) == pytest.approx((np.mean(gains), max(expected), 24))


def test_on_an_external_set_folds_are_readers_of_the_same_images(folded):
    one_seed = folded.query("split == 'hospital' and seed == 0")
    as_seeds = one_seed.assign(seed=one_seed.fold).drop(columns="fold")
    columns = ["difference", "ci_low", "ci_high", "p_value"]
    assert_frame_equal(compare(one_seed).verdicts[columns], compare(as_seeds).verdicts[columns])


def test_with_folds_each_image_is_predicted_once_by_a_best_run(folded):
    table = folded.copy()
    table.loc[table.eval("split == 'val' and seed == fold % 2"), "predicted"] = table.label
    table.loc[table.eval("split == 'val' and seed != fold % 2"), "predicted"] = "a"
    result = compare(table)
    assert result.best[["fold", "seed"]].to_numpy().tolist() == [[0, 0]] * 3
    best = table.query("(split == 'test' and seed == fold % 2) or (split == 'hospital' and fold == 0 and seed == 0)")
    accuracy = (best.label == best.predicted).groupby([best.split, best.scenario]).mean()
    for row in result.significance.query("test == 'mcnemar'").itertuples():
        assert row.difference == pytest.approx(
            accuracy[row.split, row.scenario_a] - accuracy[row.split, row.scenario_b]
        )


def test_a_class_with_one_patient_a_fold_is_still_tested():
    table = simulated.predictions(SKILLS, folds=5, seeds=1, images=120, splits=["test"])
    rare = table[(table.label != "viral") | (table.group.str.rpartition("-")[2].astype(int) < 15)]
    assert compare(rare).verdicts.p_value.notna().all()
    by_class = table.assign(fold=table.label.factorize()[0])
    assert set(compare(by_class).verdicts.note) == {"a fold has test images of one class only"}
