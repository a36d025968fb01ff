"""Cross-validation, and generators and subsets of their own for each seed."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedGroupKFold
from studies import BARE

import raybench
from raybench import InputError
from raybench.data.settings import Split
from raybench.data.split import assign_splits, in_fold
from raybench.storage.store import Store

SCENARIOS = {"none": {}, "classical": {"add": {"classical": "balance"}}, "gan": {"add": {"stylegan": "balance"}}}
SMALL = BARE | {"scenarios": SCENARIOS, "sources.stylegan.kimg": 0.016, "sources.classical.zoom": 5, "train.epochs": 1}


def patients(seed, count=90):
    """Of very different sizes, and some with images of two classes."""
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(count), rng.geometric(0.3, count))
    labels = np.where(rng.random(len(groups)) < 0.05, 0, rng.choice(3, count, p=[0.5, 0.3, 0.2])[groups])
    given = rng.choice(["train", "val", "test"], len(groups))
    return pd.DataFrame(
        {"label": labels.astype(str), "group": groups.astype(str), "split": given, "note": "", "marked": False}
    )


def imbalance(labels, folds):
    return pd.crosstab(np.asarray(folds), np.asarray(labels), normalize="columns").std().mean()


@pytest.mark.parametrize("seed", range(5))
def test_folds_test_every_patient_once_and_are_as_stratified_as_scikit_learns(seed):
    sizes = Split(folds=5, seed=seed)
    samples = assign_splits(patients(seed), sizes)
    divided = [in_fold(samples, fold, sizes) for fold in range(5)]
    assert (sum(each.split == "test" for each in divided) == 1).all()
    for each in divided:
        assert each.groupby("group").split.nunique().max() == 1
        assert (each.split == "val").mean() == pytest.approx(0.15, abs=0.03)
    reference = np.empty(len(samples), int)
    for fold, (_, test) in enumerate(StratifiedGroupKFold(5).split(samples, samples.label, samples.group)):
        reference[test] = fold
    assert imbalance(samples.label, samples.fold) <= imbalance(samples.label, reference) + 0.005
    shuffled = assign_splits(patients(seed).sample(frac=1, random_state=0), sizes)
    pd.testing.assert_series_equal(shuffled.fold.sort_index(), samples.fold)


def test_a_class_with_fewer_patients_than_folds_is_refused():
    rare = pd.DataFrame({"label": "rare", "group": list("abcd"), "split": "train", "note": "", "marked": False})
    with pytest.raises(InputError, match=r"'rare' has no test images in fold \d; lower data.split.folds"):
        assign_splits(pd.concat([patients(0), rare], ignore_index=True), Split(folds=5))


def test_nothing_that_is_fitted_in_a_fold_sees_its_test_images(swept, inline, tmp_path):
    results = raybench.sweep(swept.study, out=tmp_path, overrides=SMALL | {"data.split.folds": 3}, quiet=True)
    store = Store(str(tmp_path / "store"))

    def images(*packs):
        return {image.tobytes() for pack in packs for image in pack.open(store).pixels}

    tests = {task.trained.spec.real: images(task.images) for task in inline if task.stage == "prediction"}
    assert sum(map(len, tests.values())) == len(set().union(*tests.values())) == len(results.samples)
    for spec in (task.spec for task in inline if task.stage in ("run", "trial")):
        assert not images(spec.real, spec.val) & tests[spec.real]
        assert all(added.source.images == spec.real for added in spec.added if added.source.kimg)
    assert len({task.spec.seed for task in inline if task.stage == "run"}) == 3

    tested = results.predictions.query("split == 'test' and scenario == 'gan'").set_index("sample_id")
    assert tested.fold.to_dict() == results.samples.set_index("sample_id").fold.to_dict()
    assert tested.label.to_dict() == results.samples.set_index("sample_id").label.to_dict()
    assert results.search.groupby("fold").selected.sum().tolist() == [1, 1, 1]
    assert results.snapshots.query("selected").groupby("fold").key.nunique().tolist() == [1, 1, 1]
    assert results.verdicts.scenario.tolist() == ["classical", "gan"]


def test_each_seed_can_have_its_own_generator_and_its_own_subset(swept, inline, tmp_path):
    scenarios = {"gan": SCENARIOS["gan"], "half": {"fraction": 0.5}}
    each = {"sources.stylegan.replicates": "each", "data.split.replicates": "each", "scenarios": scenarios, "seeds": 2}
    results = raybench.sweep(swept.study, out=tmp_path, overrides=SMALL | each, quiet=True)
    specs = [task.spec for task in inline if task.stage == "run"]
    assert len({spec.added[0].source.generator.seed for spec in specs if spec.added}) == 2
    assert len({spec.real for spec in specs if spec.added}) == 1
    assert len({spec.real for spec in specs if not spec.added}) == 2
    assert results.snapshots.replicate.unique().tolist() == [0, 1]
    assert "fold" not in results.predictions


def test_naming_the_positive_class_retrains_only_if_the_metric_depends_on_it(swept, copy, inline):
    raybench.sweep(swept.study, out=copy, overrides={"positive": "haze"}, quiet=True)
    assert inline == []
    settings = BARE | {"metric": "f1", "scenarios": {"none": {}}}
    raybench.sweep(swept.study, out=copy, overrides=settings, quiet=True)
    raybench.sweep(swept.study, out=copy, overrides=settings | {"positive": "haze"}, quiet=True)
    assert [task.spec.positive for task in inline if task.stage == "run"] == [None, 2]


def test_an_amount_is_chosen_on_validation_and_added_images_can_stand_alone(swept, inline, tmp_path):
    scenarios = {
        "dose": {"add": {"copies": {"grid": ["0.5x", "1x", "2x", "4x"]}}},
        "alone": {"real": False, "add": {"copies": 5}},
    }
    results = raybench.sweep(swept.study, out=tmp_path, overrides=BARE | {"scenarios": scenarios}, quiet=True)
    search, runs = results.search.set_index("copies.amount"), results.runs.set_index("scenario")
    assert search.epochs.to_dict() == dict.fromkeys(["0.5x", "1x", "2x", "4x"], 3)
    assert search.score[search.selected].item() == search.score.max()
    assert runs.added["dose"] == float(search.selected.idxmax()[:-1]) * runs.real["dose"]
    assert runs.loc["alone", ["real", "added"]].tolist() == [0, 15]
    assert runs.steps.nunique() == 1
