from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import simulated
from scipy import stats
from statsmodels.stats import contingency_tables, multitest

from raybench.stats.comparison import compare
from raybench.stats.metrics import Outcome, jackknife, measure
from raybench.stats.significance import Finding, holm, mcnemar, obuchowski_rockette, stuart_maxwell
from raybench.stats.verdict import decide, remedy

VAN_DYKE = Path(__file__).parents[2] / "shared/data/samples/van-dyke.csv"


@pytest.mark.skipif(not VAN_DYKE.exists(), reason="Van Dyke's reader study is not part of the repository")
@pytest.mark.parametrize(
    ("metric", "cases", "expected"),
    [
        ("accuracy", [1], (-0.0977778, 0.0378045, 15.71732, 0.0200882)),
        ("auc", [0, 1], (-0.0438003, 0.0207486, 15.25967, 0.0516657)),
    ],
)
def test_van_dykes_reader_study(metric, cases, expected):
    names = {"treatment": "scenario", "reader": "seed", "case": "sample_id", "truth": "label"}
    table = pd.read_csv(VAN_DYKE).rename(columns=names)
    table = table.assign(predicted=(table.rating >= 3).astype(int), p_1=table.rating / 5, p_0=1 - table.rating / 5)
    tests = compare(table[table.label.isin(cases)], metric=metric).significance
    row = tests.set_index("test").loc["obuchowski-rockette"]
    assert (row.difference, row.difference / row.statistic, row.df, row.p_value) == pytest.approx(expected, 3e-6)


def alarm_rate(gain, seeds, images, studies):
    rng = np.random.default_rng(0)
    groups = np.arange(images) // 2
    labels = groups % 3
    alarms = 0
    for _ in range(studies):
        scores = simulated.probabilities(rng, labels, groups, [1.5 + gain, 1.5], seeds)
        runs = [Outcome(labels, predicted, 3) for predicted in scores.argmax(-1).reshape(-1, images)]
        values = np.array([measure("balanced_accuracy", run) for run in runs])
        left_out = np.array([jackknife("balanced_accuracy", run, groups) for run in runs])
        finding = obuchowski_rockette(values[:seeds] - values[seeds:], left_out[:seeds] - left_out[seeds:])
        alarms += finding.p_value < 0.05
    return alarms / studies


TOO_EAGER = pytest.mark.xfail(strict=True, reason="with two seeds the test exceeds 8 %, and reports say so")


@pytest.mark.parametrize(("seeds", "images"), [pytest.param(2, 200, marks=TOO_EAGER), (3, 200), (5, 62), (5, 400)])
def test_equal_scenarios_rarely_raise_an_alarm(seeds, images):
    assert 0.02 <= alarm_rate(0, seeds, images, studies=1000) <= 0.08


def test_a_real_gain_is_found():
    assert alarm_rate(0.5, seeds=5, images=400, studies=100) >= 0.8


def test_negative_covariance_leaves_a_t_test_over_seeds():
    differences = np.array([0.02, 0.05])
    finding = obuchowski_rockette(differences, np.array([[0.01, 0.03], [0.06, 0.04]]))
    expected = stats.ttest_1samp(differences, 0)
    assert (finding.df, finding.p_value) == pytest.approx((1, expected.pvalue))
    assert (finding.ci_low, finding.ci_high) == pytest.approx(tuple(expected.confidence_interval()))


def test_seeds_that_agree_use_the_normal_distribution():
    finding = obuchowski_rockette(np.full(3, 0.1), np.tile([0.05, 0.15], (3, 1)))
    assert (finding.df, finding.p_value) == pytest.approx((np.inf, 2 * stats.norm.sf(0.1 / 0.05)))


def test_rounding_error_is_not_evidence():
    differences = np.array([0.3 - 0.2, 0.2 - 0.1, 0.8 - 0.7])
    assert differences.var() > 0
    assert np.isnan(obuchowski_rockette(differences, np.tile(differences[:, None], 7)).p_value)


def calls(table):
    """Two models' predictions with this cross-table."""
    return np.divmod(np.repeat(np.arange(np.size(table)), np.ravel(table)), len(table))


def test_stuart_maxwell_equals_statsmodels():
    table = [[20, 10, 0, 2], [3, 30, 15, 0], [0, 5, 40, 1], [1, 0, 0, 9]]
    expected = contingency_tables.SquareTable(np.array(table), shift_zeros=False).homogeneity()
    finding = stuart_maxwell(*calls(table), 4)
    assert (finding.statistic, finding.df, finding.p_value) == pytest.approx((expected.statistic, 3, expected.pvalue))


def test_stuart_maxwell_counts_only_classes_that_disagree():
    finding = stuart_maxwell(*calls([[9, 8, 0, 0], [2, 9, 0, 0], [0, 0, 9, 1], [0, 0, 4, 9]]), 5)
    statistic = (8 - 2) ** 2 / 10 + (1 - 4) ** 2 / 5
    assert (finding.statistic, finding.df, finding.p_value) == pytest.approx(
        (statistic, 2, stats.chi2.sf(statistic, 2))
    )


def test_stuart_maxwell_of_identical_predictions():
    finding = stuart_maxwell(np.arange(3), np.arange(3), 3)
    assert (finding.statistic, finding.df, finding.p_value) == (0, 0, 1)


@pytest.mark.parametrize(("only_b", "only_a"), [(3, 12), (12, 3), (5, 5), (0, 0), (700, 800)])
def test_mcnemar_equals_statsmodels(only_b, only_a):
    table = [[4, only_b], [only_a, 30]]
    a, b = calls(table)
    finding = mcnemar(a == 1, b == 1)
    assert finding.p_value == pytest.approx(contingency_tables.mcnemar(table, exact=True).pvalue)
    assert finding.difference == pytest.approx(a.mean() - b.mean())


def test_holm_equals_statsmodels():
    p_values = np.array([0.04, 0.001, 0.6, 0.011, 0.01, 0.04, 0.9])
    np.testing.assert_allclose(holm(p_values), multitest.multipletests(p_values, method="holm")[1])


def test_a_test_without_a_p_value_still_counts_for_holm():
    np.testing.assert_allclose(holm(np.array([np.nan, 0.02, 0.01])), [np.nan, 0.04, 0.03])


@pytest.mark.parametrize(
    ("low", "high", "p_adjusted", "verdict"),
    [
        (0.02, 0.04, 0.01, "better"),
        (0.002, 0.004, 0.01, "better"),
        (-0.04, -0.02, 0.01, "worse"),
        (-0.009, 0.005, 0.5, "equivalent"),
        (-0.011, 0.005, 0.5, "inconclusive"),
        (0.02, 0.04, 0.05, "inconclusive"),
        (np.nan, np.nan, np.nan, "inconclusive"),
    ],
)
def test_verdict_rules(low, high, p_adjusted, verdict):
    assert decide(Finding((low + high) / 2, low, high), p_adjusted, margin=0.01) == verdict


@pytest.mark.parametrize(
    ("difference", "seed_error", "image_error", "needs"),
    [
        (0.02, 0.005, 0.02, "test images"),
        (0.02, 0.02, 0.002, "seeds"),
        (0.001, 0.02, 0.002, "seeds"),
        (0.02, 0.02, 0.015, "seeds and test images"),
    ],
)
def test_remedy_follows_the_source_of_doubt(difference, seed_error, image_error, needs):
    finding = Finding(difference, p_value=0.4, seed_variance=seed_error**2, image_variance=image_error**2)
    assert remedy(finding, margin=0.01, family=1) == needs
