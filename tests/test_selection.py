"""Which run or generator `predict`, `export` and `generate` use, and when they run a plug-in."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open
from studies import write_images

import raybench
from raybench import InputError
from raybench.cli import main
from raybench.cli.generate import _folder_names
from raybench.config import plugins
from raybench.pipeline.publish.pictures import _by_class
from raybench.results.best import ranked
from raybench.storage.pack import Images

STUDY = """
data: {path: images, size: 16, split: {val: 2, test: 2}}
sources: {gan: {kind: cgan, kimg: 0.016, snapshots: 1, batch_size: 8, latent: 8}}
scenarios: {none: {}, gan: {add: {gan: 2}}}
models: [{name: tiny_cnn, weights: none}]
train: {epochs: 1, batch_size: 4}
seeds: 1
quality: {features: {name: tiny_cnn, weights: none}, samples: 4, similarity: 0}
saliency: none
"""
GENERATE = "generate res --count 2 --to new"
PLUGIN = """
import pathlib, raybench, timm, torch
pathlib.Path("ran").write_text("as stored")

@timm.models.register_model
def selection_net(pretrained=False, num_classes=0, **options):
    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 16 * 16, num_classes))

class Noise(raybench.Generator):
    def network(self, size, channels, classes):
        return torch.nn.Embedding(classes, 1)

    def loss(self, network, images, labels):
        return (network(labels)[:, 0] - images.mean((1, 2, 3))).square().mean()

    def generate(self, network, labels):
        return (network(labels)[..., None, None] + torch.randn(len(labels), 1, 16, 16)).tanh()
"""


@pytest.fixture
def sweep(tmp_path, monkeypatch, inline):
    monkeypatch.chdir(tmp_path)
    write_images(tmp_path / "images", {"clear": 12, "haze": 12})
    Path("study.yaml").write_text(STUDY)
    yield lambda overrides: raybench.sweep(out="res", overrides=overrides, quiet=True)
    plugins.activate([])


def exported(**choice):
    return json.loads(safe_open(raybench.export("res", **choice), "np").metadata()["raybench"])


def test_a_tie_goes_to_the_lowest_fold_and_then_the_lowest_seed():
    rows = [
        ("a", 1, 0, 0.1 + 0.2),
        ("a", 0, 2, 0.3),
        ("a", 0, 1, 0.3),
        ("a", 0, 0, np.nan),
        ("b", 0, 0, 0),
        ("b", 2, 1, 1),
    ]
    runs = pd.DataFrame(rows, columns=["scenario", "fold", "seed", "score"]).assign(model="m")
    assert ranked(runs).index.tolist() == [5, 2, 1, 0, 4, 3]


def test_with_folds_the_default_is_the_reports_run_and_any_fold_can_be_named(sweep, capsys):
    results = sweep({"data.split": {"folds": 3, "val": 2}})
    means = results.metrics.query("split == 'val' and metric == 'balanced_accuracy'").groupby("scenario").value.mean()
    best = results.runs[results.runs.best & results.runs.scenario.isin(means.index[means == means.max()])]
    assert any(f"{run.scenario}, fold {run.fold}, seed 0" in exported()["run"] for run in best.itertuples())

    expected = results.predictions.query("scenario == 'gan' and fold == 2 and split == 'test'").set_index("sample_id")
    again = raybench.predict("res", "images", scenario="gan", fold=2, quiet=True).set_index("path")
    np.testing.assert_allclose(again.p_haze[expected.index], expected.p_haze, atol=1e-5)
    with pytest.raises(InputError, match="no run with the fold '7'"):
        exported(fold=7)

    lowest = results.snapshots.groupby("fold").fid.mean().idxmin()
    for options, fold in {"": lowest, f"--fold {(lowest + 1) % 3}": (lowest + 1) % 3}.items():
        assert main(f"generate res --count 1 --to new{fold} {options}".split()) == 0
        assert f"gan, fold {fold}," in capsys.readouterr().err
    assert len({file.read_bytes() for file in Path().glob("new*/haze/*.png")}) == 2


@pytest.mark.filterwarnings("ignore:Overwriting selection_net")
def test_a_plugin_runs_only_on_trust_and_as_it_was_stored(sweep, capsys):
    Path("mine.py").write_text(PLUGIN)
    models = ["selection_net", {"name": "tiny_cnn", "weights": "none"}]
    generator = {"kind": "Noise", "kimg": 0.016, "snapshots": 1, "batch_size": 8}
    results = sweep({"plugins": ["mine.py"], "models": models, "sources.gan": generator})
    plugins.activate([])
    Path("ran").unlink()
    Path("mine.py").write_text("raise SystemExit")

    raybench.load("res")
    assert main(["report", "res", "--share", "shared"]) == 0
    assert "mine.py" not in Path("shared/report.html").read_text()
    assert exported(model="tiny_cnn")["plugin"] is None
    for command in ("predict res images --model selection_net", "export res --model selection_net", GENERATE):
        assert main(command.split()) == 2
        assert "plug-in mine.py" in capsys.readouterr().err
    assert not Path("ran").exists()

    again = raybench.predict(
        "res", "images", model="selection_net", scenario="none", trust_plugins=True, quiet=True
    ).set_index("path")
    expected = results.predictions.query("model == 'selection_net' and scenario == 'none'").set_index("sample_id")
    np.testing.assert_allclose(again.p_haze[expected.index], expected.p_haze, atol=1e-5)
    assert Path("ran").read_text() == "as stored"
    plugins.activate([])
    assert main([*GENERATE.split(), "--trust-plugins"]) == 0
    assert len(list(Path("new").glob("*/*.png"))) == 4


def test_any_class_name_makes_a_folder(tmp_path):
    names = _folder_names(["肺" * 120, "肺" * 121, "a/b", "..", "A/b"])
    for name in names:
        (tmp_path / name).mkdir()
    assert sorted(folder.name for folder in tmp_path.iterdir()) == names
    assert _folder_names(["肺" * 120, "clear"]) == ["肺" * 80, "clear"]


def test_a_sheet_is_a_seeded_sample_of_each_class():
    images = Images(np.arange(2000), np.arange(2000) // 1000)
    rows = _by_class(images, ["a", "b"])
    assert rows["a"].max() < 1000 <= rows["b"].min()
    assert all(len(set(row)) == len(row) > 4 and np.ptp(row) > 300 for row in rows.values())
    np.testing.assert_array_equal(_by_class(images, ["a", "b"])["a"], rows["a"])
