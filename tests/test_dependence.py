"""What results depend on, and what they must not."""

import re
import shutil
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from studies import untimed, write_study

import raybench
from raybench.errors import IncompleteError


def weights(out):
    return {file.parent.name: file.read_bytes() for file in out.glob("store/*/*/weights.safetensors")}


def test_test_pixels_change_no_choice_and_no_weight(swept, inline, tmp_path):
    """The two sweeps also differ in where and in what order their tasks run."""
    first, study = raybench.load(swept.out), write_study(tmp_path)
    rng = np.random.default_rng(0)
    for path in first.samples.query("split == 'test'").path:
        Image.fromarray(rng.integers(0, 256, (64, 64), np.uint8)).save(tmp_path / "images" / path)
    second = raybench.sweep(study, out=tmp_path / "out", quiet=True)

    assert len(weights(swept.out)) == 12 + 2
    assert weights(second.folder) == weights(swept.out)
    for name in ("samples", "shortcuts", "search", "snapshots", "fidelity", "similarity", "copies", "epochs", "runs"):
        pd.testing.assert_frame_equal(*(untimed(getattr(results, name)) for results in (first, second)))
    changed = second.predictions.p_clear != first.predictions.p_clear
    assert changed.tolist() == (first.predictions.split == "test").tolist()


def runs(count):
    return {"run": count, "prediction": count, "attention": count}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"margin": 0.05, "name": "other", "scenarios.gan.against": "balanced", "gpu.graphs": True}, {}),
        ({"sources.unused": {"kind": "stylegan2-ada"}}, {}),
        ({"models": [{"name": "tiny_cnn", "weights": "none", "label": "renamed"}]}, {}),
        ({"sources.stylegan.workers": 2}, {}),
        ({"scenarios.balanced.add.copies": "2x"}, runs(3) | {"examples": 1}),
        ({"scenarios.control": {"seed_offset": 1}}, runs(1)),
        ({"train.lr": 0.002}, {"trial": 4 + 2} | runs(12)),
        ({"train.effort": "per-scenario"}, {"trial": 4 + 2} | runs(9)),
        ({"search.halving": False}, {"trial": 2}),
        ({"quality.samples": 12}, {"score": 2, "copies": 1, "fidelity": 2}),
        ({"quality.features.size": 24}, {"features": 3 + 2, "score": 2, "distances": 1, "fidelity": 2}),
        ({"sources.stylegan.snapshots": 4}, {"generator": 1, "score": 2}),
        ({"sources.stylegan.seed": 1}, {"generator": 1, "score": 2}),
    ],
    ids=lambda value: next(iter(value), "nothing"),
)
def test_a_change_reruns_exactly_what_depends_on_it(swept, copy, inline, change, expected):
    before, after = raybench.load(swept.out), raybench.sweep(swept.study, out=copy, overrides=change, quiet=True)
    # A source that ends up with another setting or snapshot needs new pictures and runs too.
    expected = Counter(expected)
    if chosen(before.search, ["geometry", "zoom"]) != chosen(after.search, ["geometry", "zoom"]):
        expected.update({"examples": 1} | runs(0 if expected["run"] else 3))
    if chosen(before.snapshots, ["kimg"]) != chosen(after.snapshots, ["kimg"]) or "sources.stylegan.seed" in change:
        expected.update({"examples": 1, "copies": 1, "similarity": 2, "fidelity": 2} | runs(3))
    assert Counter(task.stage for task in inline) == expected


def chosen(table, columns):
    return table.loc[table.selected, columns].iloc[0].tolist()


def test_moved_data_rerun_nothing_and_a_changed_test_image_only_predictions(swept, copy, inline, tmp_path):
    data = shutil.copytree(swept.study.parent / "images", tmp_path / "moved")
    results = raybench.sweep(swept.study, data=data, out=copy, quiet=True)
    assert inline == []
    file = data / results.samples.query("split == 'test'").path.iloc[0]
    Image.open(file).rotate(5).save(file)
    raybench.sweep(swept.study, data=data, out=copy, quiet=True)
    assert Counter(task.stage for task in inline) == {"prediction": 12, "attention": 12}


@pytest.mark.parametrize(
    ("pattern", "stage"),
    [("run/*/weights.safetensors", "run"), ("trial/*/entry.json", "trial"), ("snapshot/*/weights.*", "generator")],
)
def test_a_file_cut_short_is_made_again(swept, copy, inline, pattern, stage):
    file = min((copy / "store").glob(pattern))
    whole = file.read_bytes()
    file.write_bytes(whole[: len(whole) // 2])
    raybench.sweep(swept.study, out=copy, quiet=True)
    assert [task.stage for task in inline] == [stage]
    untimed_bytes = partial(re.sub, rb'"seconds": [^,}]+', b"")
    assert untimed_bytes(file.read_bytes()) == untimed_bytes(whole)


def test_a_diverged_model_is_named_and_gets_no_verdict(swept, copy, inline, capsys):
    tiny = {"name": "tiny_cnn", "weights": "none"}
    wild = tiny | {"label": "wild", "optimizer": "sgd", "lr": 1e9}
    with pytest.raises(IncompleteError):
        raybench.sweep(swept.study, out=copy, overrides={"models": [tiny, wild]})
    results = raybench.load(copy)
    assert len(results.failures) == 12
    assert results.failures.error.str.contains("the loss is nan").all()
    assert set(results.verdicts.model) == {"tiny_cnn"}
    assert "wild, gan, seed 1" in capsys.readouterr().out


def test_a_scenario_that_loses_one_seed_gets_no_verdict(swept, copy, inline, monkeypatch):
    def fail(*_):
        raise RuntimeError("broken")

    monkeypatch.setattr("raybench.sources.classical.Classical.draw", fail)
    with pytest.raises(IncompleteError):
        raybench.sweep(swept.study, out=copy, overrides={"seeds": 4}, quiet=True)
    results = raybench.load(copy)
    assert results.failures.name.tolist() == ["tiny_cnn, classical, seed 3"]
    assert set(results.verdicts.scenario) == {"balanced", "gan"}
    assert len(results.runs) == 15


def test_a_sweep_in_which_everything_fails_still_reports(swept, copy, inline):
    with pytest.raises(IncompleteError):
        raybench.sweep(swept.study, out=copy, overrides={"train.optimizer": "sgd", "train.lr": 1e9}, quiet=True)
    results = raybench.load(copy)
    assert results.runs.empty
    assert results.verdicts.empty
    assert "classical with" in (copy / "report.html").read_text()
