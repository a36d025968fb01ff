import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.metrics import balanced_accuracy_score
from statsmodels.stats.proportion import proportion_confint

from raybench.data import shortcuts
from raybench.data.shortcuts import probe_shortcuts
from raybench.results.tables import MEASURED

ROWS, COLUMNS = np.indices((32, 32))


def innocent(counts=(120, 80), per_group=1, seed=0):
    """Arguments in which nothing tells the class. A group's images are all alike."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    n, own = len(labels), np.repeat(np.arange(len(labels)), per_group)
    properties = {"width": 299, "bytes": rng.integers(9000, 20000, n), "format": rng.choice(["PNG", "JPEG"], n)}
    return {
        "properties": pd.DataFrame(properties).iloc[own],
        "thumbnails": rng.normal(rng.uniform(60, 160, (n, 1, 1)), 10, (n, 32, 32)).astype(np.uint8)[own],
        "masks": discs(rng.uniform(5, 8, n))[own],
        "labels": labels[own],
        "groups": own.astype(str),
    }


def discs(radii):
    return np.hypot(ROWS - 16, COLUMNS - 16) < radii[:, None, None]


def claimed(data):
    return {row["probe"] for row in probe_shortcuts(**data) if row["ci_low"] > row["chance"]}


@pytest.mark.parametrize(("column", "values"), [("width", [299, 300]), ("mode", ["L", "RGB"]), ("bits", [8, np.nan])])
def test_a_file_property_gives_the_class_away(column, values):
    data = innocent()
    data["properties"] = data["properties"].assign(**{column: np.take(values, data["labels"])})
    assert claimed(data) == {"file properties"}


@pytest.mark.parametrize(
    ("corner", "probes"), [(0, {"border", "outside the mask"}), (3, {"outside the mask"}), (14, set())]
)
def test_a_mark_is_found_by_the_probes_that_cover_it(corner, probes):
    data = innocent()
    data["thumbnails"][data["labels"] == 1, corner : corner + 3, corner : corner + 3] = 255
    assert claimed(data) == probes


def test_neither_a_masks_outline_nor_its_edge_is_outside():
    data = innocent()
    radii = 5 + 4 * data["labels"]
    data["masks"] = discs(radii)
    data["thumbnails"][discs(radii + 1.5)] = 255
    before = data["thumbnails"].copy()
    assert claimed(data) == set()
    assert np.array_equal(data["thumbnails"], before)


def test_shuffling_the_labels_removes_every_claim():
    data = innocent()
    data["properties"] = data["properties"].assign(width=data["labels"])
    data["thumbnails"][data["labels"] == 1, :3, :3] = 255
    assert len(claimed(data)) == 3
    assert claimed(data | {"labels": np.random.default_rng(1).permutation(data["labels"])}) == set()


def test_false_claims_are_as_rare_as_the_interval_says_though_groups_could_be_learned():
    rows = pd.DataFrame([row for seed in range(20) for row in probe_shortcuts(**innocent((30, 15), 3, seed))])
    assert binomtest((rows.ci_low > rows.chance).sum(), len(rows), 0.025, alternative="greater").pvalue > 0.05
    assert rows.score.mean() == pytest.approx(0.5, abs=0.04)


def test_the_score_is_balanced_accuracy_with_wilsons_interval():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1], [300, 100])
    predicted = np.where(rng.random(400) < 0.6, labels, 0)
    row = shortcuts._score(predicted == labels, labels, np.arange(400))
    assert row["score"] == pytest.approx(balanced_accuracy_score(labels, predicted))
    worth = 4 / (1 / 300 + 1 / 100) / 2
    expected = proportion_confint(row["score"] * worth, worth, method="wilson")
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(expected, abs=1e-4)


def test_a_sample_of_many_classes_keeps_the_small_ones_and_repeats(monkeypatch):
    monkeypatch.setattr(shortcuts, "MAX_IMAGES", 400)
    data = innocent([1500, *[6] * 49])
    data["properties"] = data["properties"].assign(width=data["labels"], height=data["labels"] % 7, bytes=1)
    rows = probe_shortcuts(**data)
    assert rows == probe_shortcuts(**data)
    assert [(list(row), row["images"], row["chance"]) for row in rows] == [(list(MEASURED["shortcuts"]), 400, 0.02)] * 3
    assert claimed(data) == {"file properties"}


def test_classes_with_too_few_groups_take_no_part():
    assert {(row["images"], row["chance"]) for row in probe_shortcuts(**innocent((30, 1, 25, 4)))} == {(55, 0.5)}
    assert probe_shortcuts(**innocent((60, 4))) == []


@pytest.mark.parametrize("masks", [None, np.ones((200, 32, 32), bool)])
def test_constant_data_scores_chance_and_nothing_outside_gives_no_probe(masks):
    constant = {"properties": pd.DataFrame({"width": [9] * 200}), "thumbnails": np.zeros((200, 32, 32), np.uint8)}
    rows = probe_shortcuts(**innocent() | constant | {"masks": masks})
    assert [row["probe"] for row in rows] == ["file properties", "border"]
    assert [row["score"] for row in rows] == pytest.approx([0.5, 0.5], abs=0.02)


def test_groups_may_span_classes():
    for seed in range(5):
        data = innocent((60, 5, 5), seed=seed)
        data["groups"] = (pd.Series(data["labels"]).groupby(data["labels"]).cumcount() % 25).to_numpy(str)
        assert [row["chance"] for row in probe_shortcuts(**data)] == [1 / 3] * 3
