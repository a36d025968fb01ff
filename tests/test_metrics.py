import numpy as np
import pytest
from sklearn import metrics as sk

from raybench.stats.metrics import METRICS, Outcome, jackknife, score


def sample(classes, images=90):
    """Imbalanced labels, and probabilities coarse enough to tie."""
    rng = np.random.default_rng(classes)
    labels = rng.choice(classes, images, p=np.arange(2, classes + 2) / np.arange(2, classes + 2).sum())
    votes = rng.multinomial(6, np.ones(classes) / classes, images) + np.eye(classes)[labels]
    return labels, votes / 7


def reference(metric, labels, probabilities, positive):
    predicted = probabilities.argmax(1)
    chosen = np.unique(labels) if positive is None else [positive]
    macro = {"labels": chosen, "average": "macro", "zero_division": 0}
    return {
        "accuracy": lambda: sk.accuracy_score(labels, predicted),
        "balanced_accuracy": lambda: sk.balanced_accuracy_score(labels, predicted),
        "precision": lambda: sk.precision_score(labels, predicted, **macro),
        "recall": lambda: sk.recall_score(labels, predicted, **macro),
        "f1": lambda: sk.f1_score(labels, predicted, **macro),
        "specificity": lambda: np.mean([sk.recall_score(labels != k, predicted != k) for k in chosen]),
        "mcc": lambda: sk.matthews_corrcoef(labels, predicted),
        "auc": lambda: np.mean([sk.roc_auc_score(labels == k, probabilities[:, k]) for k in chosen]),
    }[metric]()


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("classes", "positive"), [(2, None), (2, 0), (4, None), (4, 2)])
def test_metrics_equal_scikit_learns(metric, classes, positive):
    labels, probabilities = sample(classes)
    expected = reference(metric, labels, probabilities, positive)
    assert score(metric, labels, probabilities, positive) == pytest.approx(expected, abs=1e-12)


@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
@pytest.mark.parametrize("metric", METRICS)
def test_a_class_never_predicted_or_never_present(metric):
    labels, probabilities = sample(4)
    for case in [
        (labels, np.tile([0.7, 0.1, 0.1, 0.1], (90, 1))),
        (labels[labels > 0], probabilities[labels > 0]),
    ]:
        assert score(metric, *case) == pytest.approx(reference(metric, *case, None), abs=1e-12)


@pytest.mark.parametrize("metric", ["auc", "specificity"])
def test_metrics_that_need_negatives_are_undefined_without(metric):
    assert np.isnan(score(metric, np.zeros(3, int), np.eye(2)[[0, 1, 0]]))


def test_loeys_values():
    labels = np.repeat([1, 0], [94, 105])
    probabilities = np.eye(2)[np.repeat([1, 0, 0, 1], [73, 21, 92, 13])]
    published = {"accuracy": 82.91, "recall": 77.66, "specificity": 87.62, "balanced_accuracy": 82.64}
    assert {name: round(100 * score(name, labels, probabilities, 1), 2) for name in published} == published


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("positive", [None, 1])
@pytest.mark.parametrize("size", [90, 17], ids=["single images", "groups of mixed classes"])
def test_jackknife_equals_scoring_again_without_each_group(metric, positive, size):
    labels, probabilities = sample(3)
    groups = np.random.default_rng(0).permutation(90) % size
    outcome = Outcome(labels, probabilities.argmax(1), 3, probabilities, positive)
    again = [score(metric, labels[groups != g], probabilities[groups != g], positive) for g in range(size)]
    np.testing.assert_allclose(jackknife(metric, outcome, groups), again, atol=1e-12)
