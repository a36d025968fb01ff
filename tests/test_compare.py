import numpy as np
import pandas as pd
import pytest
import simulated
from pandas.testing import assert_frame_equal
from sklearn.metrics import balanced_accuracy_score, recall_score
from statsmodels.stats.multitest import multipletests

from raybench.data.predictions import read_predictions
from raybench.errors import InputError
from raybench.stats.comparison import compare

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
    assert result.significance.groupby(["split", "test"]).size().tolist() == [10] * 6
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


def test_one_seed_gives_no_verdict(table):
    result = compare(table.query("seed == 0"))
    assert result.verdicts.empty
    assert result.significance.groupby("test").p_value.count().to_dict() == {
        "mcnemar": 3,
        "obuchowski-rockette": 0,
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
    table = simulated.predictions({"none": 1.5, "same": 1.5})
    assert [compare(table, margin=margin).verdicts.verdict[0] for margin in (0.01, 0.3)] == [
        "inconclusive",
        "equivalent",
    ]


def with_cell(column, value):
    return lambda table: table.assign(**{column: table[column].astype(object).mask(table.index == 6, value)})


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda t: t.drop(columns=["seed", "label"]), "lack the columns seed, label"),
        (lambda t: t.rename(columns={"group": "Group"}), "'Group': name it 'group'"),
        (lambda t: t.rename(columns={"group": "label"}), "two columns 'label'"),
        (with_cell("label", None), "'label' is blank in row 7"),
        (with_cell("group", " "), "'group' is blank in row 7"),
        (with_cell("p_viral", None), "'p_viral' is blank in row 7"),
        (with_cell("p_viral", "0,5"), "'p_viral' is '0,5' in row 7"),
        (with_cell("seed", 0.5), "must be a whole number"),
        (with_cell("label", "viral"), "disagree on the label of val image 'val-6'"),
        (with_cell("group", "other"), "disagree on the group of val image 'val-6'"),
        (with_cell("predicted", "Viral "), "'Viral ' where 'label' has 'viral'"),
        (lambda t: t.assign(predicted=t.predicted.str.len()), "share no class"),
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
        assert_same(compare(read_predictions(tmp_path / name), positive="01"), compare(table, positive="01"))


@pytest.mark.parametrize("form", ["cp1252", "utf-16", "xlsx"])
def test_a_table_saved_by_a_spreadsheet_gives_the_same_answer(tmp_path, form):
    table = simulated.predictions(SKILLS, classes=["Lésion", "NA"], images=12, splits=["test"]).round(4)
    typed = table.rename(columns={"sample_id": "Sample ID", "group": "Group ", "p_Lésion": "P(lésion)"})
    if form == "xlsx":
        typed.to_excel(path := tmp_path / "p.xlsx", startrow=2, startcol=1, index=False)
    else:
        text = "Results, by scenario;;\r\n\r\n" + typed.to_csv(sep=";", decimal=",", index=False) + ";;;\r\n"
        (path := tmp_path / "p.csv").write_bytes(text.encode(form))
    assert_same(compare(read_predictions(path), metric="auc"), compare(table, metric="auc"))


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
        read_predictions(tmp_path / name)


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="no file of predictions"):
        read_predictions(tmp_path / "absent.csv")
