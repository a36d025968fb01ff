import numpy as np
import pytest
from sklearn import metrics as sk

from raybench.stats.metrics import METRICS, Predictions, depends_on_positive, score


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
        "auprc": lambda: np.mean([sk.average_precision_score(labels == k, probabilities[:, k]) for k in chosen]),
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


@pytest.mark.parametrize("metric", ["auc", "auprc", "specificity"])
def test_metrics_that_need_negatives_are_undefined_without(metric):
    assert np.isnan(score(metric, np.zeros(3, int), np.eye(2)[[0, 1, 0]]))


def test_loeys_values():
    labels = np.repeat([1, 0], [94, 105])
    probabilities = np.eye(2)[np.repeat([1, 0, 0, 1], [73, 21, 92, 13])]
    published = {"accuracy": 82.91, "recall": 77.66, "specificity": 87.62, "balanced_accuracy": 82.64}
    assert {name: round(100 * score(name, labels, probabilities, 1), 2) for name in published} == published


@pytest.mark.parametrize("metric", [name for name in METRICS if name != "auprc"])
@pytest.mark.parametrize("positive", [None, 1])
@pytest.mark.parametrize("size", [90, 17], ids=["single images", "groups of mixed classes"])
def test_jackknife_equals_scoring_again_without_each_group(metric, positive, size):
    labels, probabilities = sample(3)
    groups = np.random.default_rng(0).permutation(90) % size
    run = Predictions(labels, probabilities.argmax(1), 3, probabilities)
    again = [score(metric, labels[groups != g], probabilities[groups != g], positive) for g in range(size)]
    np.testing.assert_allclose(METRICS[metric](run, positive, groups)[1:], again, atol=1e-12)


@pytest.mark.parametrize("size", [300, 60], ids=["single images", "groups of mixed classes"])
def test_auprcs_jackknife_is_close_to_scoring_again(size):
    rng = np.random.default_rng(0)
    labels, groups = (rng.random(300) < 0.3).astype(int), np.arange(300) % size
    scores = rng.normal(1.2 * labels)
    run = Predictions(labels, labels, 2, np.stack([-scores, scores], 1))
    again = [sk.average_precision_score(labels[groups != g], scores[groups != g]) for g in range(size)]
    left_out = METRICS["auprc"](run, 1, groups)[1:]
    assert left_out.std() == pytest.approx(np.std(again), rel=0.05) and np.corrcoef(left_out, again)[0, 1] > 0.99


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("classes", [2, 4])
def test_which_metrics_depend_on_the_positive_class(metric, classes):
    labels, probabilities = sample(classes)
    values = {round(score(metric, labels, probabilities, positive), 12) for positive in (None, *range(classes))}
    assert depends_on_positive(metric, classes) == (len(values) > 1)


@pytest.mark.parametrize(("others", "collapsed"), [(0, True), (2, True), (3, False)])
def test_a_classifier_that_finds_some_of_a_rare_class_has_not_collapsed(others, collapsed):
    labels = np.repeat([0, 1], [10_000, 100])
    assert Predictions(labels, np.repeat([0, 1], [10_100 - others, others]), 2).collapsed() == collapsed
