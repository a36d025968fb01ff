import numpy as np
import pytest
import simulated
from scipy import stats
from sklearn import metrics as sklearn
from sklearn.calibration import calibration_curve

from raybench.stats.assessment import Assessment, bounded
from raybench.stats.calibration import brier_score, calibration_error, reliability
from raybench.stats.intervals import over_seeds, over_seeds_and_images
from raybench.stats.metrics import Outcome, jackknife, measure
from raybench.stats.panel import arrange

CLASSES = ["covid", "normal", "viral"]


@pytest.fixture(scope="module")
def predictions():
    return simulated.predictions({"none": 1.0}, splits=["test"])


def assessed(predictions, positive=None):
    return Assessment.of(arrange(predictions), "test", ("net", "none"), positive)


def test_the_interval_over_seeds_is_students():
    values = np.array([0.81, 0.85, 0.79, 0.9])
    assert over_seeds(values)[1:] == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
    assert np.isnan(over_seeds(values[:1]).ci_low)


def test_one_seeds_interval_for_accuracy_is_the_normal_one():
    right = np.arange(200) % 5 > 0
    outcome = Outcome(np.ones(200, int), right.astype(int), 2)
    estimate = over_seeds_and_images(np.array([0.8]), jackknife("accuracy", outcome, np.arange(200))[None])
    assert estimate[1:] == pytest.approx(stats.norm.interval(0.95, 0.8, stats.sem(right)))


def test_only_the_interval_over_images_too_covers_the_true_auc():
    rng, groups = np.random.default_rng(0), np.arange(120) // 2
    labels, values, covered = groups % 2, [], []
    for _ in range(300):
        runs = [Outcome(labels, p.argmax(1), 2, p, 1) for p in simulated.probabilities(rng, labels, groups, [1], 5)[0]]
        values.append(np.array([measure("auc", run) for run in runs]))
        left_out = np.array([jackknife("auc", run, groups) for run in runs])
        covered.append([over_seeds_and_images(values[-1], left_out)[1:], over_seeds(values[-1])[1:]])
    truth, ends = np.mean(values), np.array(covered)
    both, seeds_only = ((ends[..., 0] < truth) & (truth < ends[..., 1])).mean(0)
    assert 0.92 <= both <= 0.98 and seeds_only < 0.88


def test_scores_by_class_agree_with_scikit_learn(predictions):
    runs = [run for _, run in predictions.groupby("seed")]
    recall = np.mean([sklearn.recall_score(run.label, run.predicted, average=None) for run in runs], 0)
    auc = [np.mean([sklearn.roc_auc_score(run.label == c, run[f"p_{c}"]) for run in runs]) for c in CLASSES]
    assessment = assessed(predictions)
    assert [row["mean"] for row in assessment.by_class("recall")] == pytest.approx(recall)
    assert [row["mean"] for row in assessment.by_class("auc")] == pytest.approx(auc)
    assert assessed(predictions, positive="viral").score("auc")["mean"] == pytest.approx(auc[2])
    assert (assessment.confusion(3) == sklearn.confusion_matrix(runs[3].label, runs[3].predicted)).all()


def test_calibration_agrees_with_scikit_learn(predictions):
    scores, labels = (
        predictions[[f"p_{c}" for c in CLASSES]].to_numpy(),
        predictions.label.map(CLASSES.index).to_numpy(),
    )
    accuracy, confidence = calibration_curve(scores.argmax(1) == labels, scores.max(1), n_bins=10)
    images, *curve = reliability(labels, scores)
    assert np.allclose(curve, [confidence, accuracy]) and images.sum() == len(labels)
    assert calibration_error(labels, scores) == pytest.approx(abs(accuracy - confidence) @ images / len(labels))
    brier = sum(sklearn.brier_score_loss(labels == k, scores[:, k]) for k in range(3))
    assert brier_score(labels, scores) == pytest.approx(brier)


def test_an_interval_ends_where_the_metric_does():
    estimate = over_seeds(np.array([0.9, 1, -0.5]))
    assert estimate.ci_low < -1 and estimate.ci_high > 1
    assert bounded(estimate, "auc") == {"mean": estimate.mean, "ci_low": 0, "ci_high": 1}
    assert bounded(estimate, "mcc")["ci_low"] == -1
