import numpy as np
import pytest
import simulated
from scipy import stats
from sklearn import metrics as sklearn
from sklearn.calibration import calibration_curve

from raybench.stats import curves
from raybench.stats.arrange import arrange
from raybench.stats.assessment import Assessment
from raybench.stats.calibration import brier_score, calibration_error, reliability
from raybench.stats.intervals import over_runs
from raybench.stats.panel import Fold, Panel, Split
from raybench.stats.ranking import Ranking

CLASSES = ["covid", "normal", "viral"]


@pytest.fixture(scope="module")
def predictions():
    return simulated.predictions({"none": 1.0}, splits=["test"])


def assessed(predictions, positive=None):
    panel = arrange(predictions)
    return Assessment(panel, panel.splits["test"], 0, positive)


def test_the_interval_over_runs_is_students():
    values = np.array([0.81, 0.85, 0.79, 0.9])
    assert over_runs(values)[1:] == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
    assert np.isnan(over_runs(values[:1]).ci_low)


def test_one_seeds_interval_for_accuracy_is_the_normal_one(predictions):
    run = predictions.query("seed == 0").drop(columns="group")
    right, row = run.label == run.predicted, assessed(run).score("accuracy")
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(stats.norm.interval(0.95, right.mean(), stats.sem(right)))


def coverage(studies, images=120):
    """How often each interval holds the mean over all studies."""
    rng, groups = np.random.default_rng(0), np.arange(images) // 2
    labels, found = groups % 2, []

    def split():
        scores = simulated.probabilities(rng, labels, groups, [1], 5)
        return Split([Fold(0, 2, np.arange(images), labels, groups, scores.argmax(-1), scores)])

    validation = split()  # like the training set, it is taken as given
    for _ in range(studies):
        test = split()
        assessment = Assessment(Panel(["a", "b"], [], None, [], [], {"val": validation}, "", []), test, 0, 1)
        rows = {metric: assessment.score(metric) for metric in ("auc", "auprc")}
        rows["seeds only"] = over_runs(test.scores(0, "auc", 1).values)._asdict()
        rows["sensitivity"] = next(assessment.operating_point(1))
        rows |= {kind: list(assessment.curve(kind))[15] for kind in curves.GRIDS}
        found.append([[row["mean"], row["ci_low"], row["ci_high"]] for row in rows.values()])
    mean, low, high = np.transpose(found, (2, 0, 1))
    return dict(zip(rows, ((low < mean.mean(0)) & (mean.mean(0) < high)).mean(0).tolist(), strict=True))


def test_only_intervals_over_patients_too_cover_the_truth():
    covered = coverage(150)
    assert covered.pop("seeds only") < 0.88
    assert min(covered.values()) >= 0.9 and max(covered.values()) < 1


def test_scores_by_class_agree_with_scikit_learn(predictions):
    runs = [run for _, run in predictions.groupby("seed")]
    recall = np.mean([sklearn.recall_score(run.label, run.predicted, average=None) for run in runs], 0)
    auc = [np.mean([sklearn.roc_auc_score(run.label == c, run[f"p_{c}"]) for run in runs]) for c in CLASSES]
    assessment = assessed(predictions)
    assert [assessment.of_class("recall", label)["mean"] for label in range(3)] == pytest.approx(recall)
    assert [assessment.of_class("auc", label)["mean"] for label in range(3)] == pytest.approx(auc)
    assert assessed(predictions, positive=2).score("auc")["mean"] == pytest.approx(auc[2])
    best = assessment.split.best_predictions(0, np.array([[4, 3, 2, 0, 1]]))
    assert (best.confusion() == sklearn.confusion_matrix(runs[3].label, runs[3].predicted)).all()


@pytest.mark.parametrize("folds", [None, 3])
def test_thresholds_come_from_each_runs_own_validation_images(folds):
    table = simulated.predictions({"none": 1.0}, folds=folds, seeds=2, images=90)
    expected = []
    for _, run in table.groupby(["seed", "fold"] if folds else "seed"):
        val, test = (run[run.split == split] for split in ("val", "test"))
        false, true, thresholds = sklearn.roc_curve(val.label == "viral", val.p_viral, drop_intermediate=False)
        best = (true - false).round(12).argmax()
        detected = test.p_viral >= thresholds[best : best + 2].mean()
        expected.append(sklearn.recall_score(test.label == "viral", detected, average=None)[::-1])
    assert [row["mean"] for row in assessed(table).operating_point(2)] == pytest.approx(np.mean(expected, 0))


@pytest.mark.parametrize(("images", "error"), [(200, 1e-12), (5000, 0.01)])
def test_curves_agree_with_scikit_learn(images, error):
    rng = np.random.default_rng(0)
    labels, blocks = rng.random(images) < 0.2, np.arange(images) % 4
    scores = rng.normal(1.5 * labels).round(1 if images == 200 else 6)
    roc, pr = (curves.curve(kind, Ranking.of(scores, labels), blocks) for kind in ("roc", "precision-recall"))
    for row, kept in ((0, blocks >= 0), (3, blocks != 2)):
        false, true, _ = sklearn.roc_curve(labels[kept], scores[kept], drop_intermediate=False)
        assert roc[row] == pytest.approx(np.interp(curves.GRIDS["roc"], false, true), abs=error)
        precision, recall, _ = sklearn.precision_recall_curve(labels[kept], scores[kept])
        reached = [precision[:-1][recall[:-1] >= max(x, 1e-6) - 1e-9][-1] for x in curves.GRIDS["precision-recall"]]
        assert pr[row] == pytest.approx(reached, abs=3 * error)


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
    values = np.array([0.9, 1, -0.5])
    assert over_runs(values) == (values.mean(), 0, 1) and over_runs(values, low=-1).ci_low == -1
