from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats import contingency_tables

from benchmarks import verdicts
from raybench.stats.comparison import compare
from raybench.stats.jackknife import Scores
from raybench.stats.significance import Finding, both_tests, holm, mcnemar, obuchowski_rockette, stuart_maxwell
from raybench.stats.verdict import decide, needs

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


FOLDS, ONE_SPLIT = verdicts.Design(5, 3), verdicts.Design(1, 5, generator_per_seed=True)


@pytest.mark.parametrize("null", verdicts.NULLS)
def test_equal_scenarios_rarely_raise_an_alarm_when_refitted_in_folds(null):
    assert verdicts.significant(null, FOLDS, patients=300, studies=200) <= 0.06


def test_one_generators_luck_passes_for_a_gain():
    assert verdicts.significant(verdicts.NULLS[2], verdicts.Design(1, 5), patients=300, studies=200) > 0.1


def test_folds_find_more_of_the_real_gains():
    one, folds = (verdicts.significant(verdicts.GAIN, each, patients=300, studies=200) for each in (ONE_SPLIT, FOLDS))
    assert 0.4 < one < 0.6 and folds >= 1.4 * one


def of_seeds(differences, left_out):
    return Scores.of([np.column_stack([differences, left_out])], [np.arange(np.shape(left_out)[1])])


def test_negative_covariance_leaves_a_t_test_over_seeds():
    differences = np.array([0.02, 0.05])
    finding = obuchowski_rockette(of_seeds(differences, [[0.01, 0.03], [0.06, 0.04]]))
    expected = stats.ttest_1samp(differences, 0)
    assert (finding.df, finding.p_value) == pytest.approx((1, expected.pvalue))
    assert (finding.ci_low, finding.ci_high) == pytest.approx(tuple(expected.confidence_interval()))


def test_seeds_that_agree_use_the_normal_distribution():
    finding = obuchowski_rockette(of_seeds(np.full(3, 0.1), np.tile([0.05, 0.15], (3, 1))))
    assert (finding.df, finding.p_value) == pytest.approx((np.inf, 2 * stats.norm.sf(0.1 / 0.05)))


def test_seeds_that_agree_by_luck_do_not_pass_the_second_test():
    # Each seed wins on 12 patients of its own and loses on 8, so the seeds have no variance and hardly any covariance.
    wins = np.kron(np.eye(3), np.repeat([1, -1], [12, 8]))
    wins[0, 0] = 0
    scores = of_seeds(wins.mean(1), (wins.sum(1, keepdims=True) - wins) / 59)
    mean = wins.mean(0)
    finding = both_tests(scores)
    assert obuchowski_rockette(scores).p_value < 0.01
    assert finding.p_value == pytest.approx(2 * stats.norm.sf(mean.mean() / stats.sem(mean))) and finding.p_value > 0.1
    assert (finding.ci_low, finding.ci_high) == pytest.approx(stats.norm.interval(0.95, mean.mean(), stats.sem(mean)))


def test_rounding_error_is_not_evidence():
    differences = np.array([0.3 - 0.2, 0.2 - 0.1, 0.8 - 0.7])
    assert differences.var() > 0
    assert np.isnan(both_tests(of_seeds(differences, np.tile(differences[:, None], 7))).p_value)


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
def test_mcnemar_is_the_exact_binomial_test(only_b, only_a):
    table = [[4, only_b], [only_a, 30]]
    a, b = calls(table)
    finding = mcnemar(a == 1, b == 1)
    assert finding.p_value == pytest.approx(stats.binomtest(only_a, only_a + only_b).pvalue if only_a else 1)
    assert finding.difference == pytest.approx(a.mean() - b.mean())


def test_a_test_without_a_p_value_still_counts_for_holm():
    np.testing.assert_allclose(holm(np.array([np.nan, 0.02, 0.01])), [np.nan, 0.04, 0.03])


@pytest.mark.parametrize(
    ("low", "high", "p_adjusted", "verdict"),
    [
        (0.02, 0.04, 0.01, "better"),
        (0.002, 0.004, 0.01, "better"),
        (-0.04, -0.02, 0.01, "worse"),
        (-0.009, 0.005, 0.5, "equivalent"),
        (-0.011, 0.005, 0.5, "no gain"),
        (-0.04, -0.001, 0.06, "no gain"),
        (-0.04, 0.011, 0.5, "inconclusive"),
        (0.02, 0.04, 0.05, "inconclusive"),
        (np.nan, np.nan, np.nan, "inconclusive"),
    ],
)
def test_verdict_rules(low, high, p_adjusted, verdict):
    assert decide(Finding((low + high) / 2, low, high), p_adjusted, margin=0.01) == verdict


@pytest.mark.parametrize(
    ("seed_error", "patient_error", "seeds", "expected"),
    [
        (0.002, 0.02, 5, {"needs": "test images", "needs_groups": 860}),
        (0.02, 0.002, 5, {"needs": "seeds", "needs_seeds": 43}),
        (0.02, 0.015, 5, {"needs": "seeds and test images", "needs_seeds": 79, "needs_groups": 890}),
        (0.02, 0, None, {"needs": "test images", "needs_groups": 790}),
    ],
)
def test_the_study_that_is_asked_for_has_80_percent_power(seed_error, patient_error, seeds, expected):
    half_width = stats.norm.isf(0.025) * np.hypot(seed_error, patient_error)
    finding = Finding(0.02, 0.02 - half_width, 0.02 + half_width, p_value=0.4, shared_variance=patient_error**2)
    assert needs(finding, margin=0.01, family=1, seeds=seeds, groups=100) == expected
    more_patients = expected.get("needs_groups", 100) / 100
    more_runs = expected.get("needs_seeds", 5) / 5 if seeds else more_patients
    error = np.sqrt(seed_error**2 / more_runs + patient_error**2 / more_patients)
    assert stats.norm.sf(stats.norm.isf(0.025) - 0.02 / error) == pytest.approx(0.805, abs=0.006)
