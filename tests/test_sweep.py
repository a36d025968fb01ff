"""Whole sweeps, through the real command and real Ray."""

import ipaddress
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.metrics import balanced_accuracy_score
from studies import CLASSES, command, stored

import raybench
from raybench.cli import main
from raybench.results.tables import DERIVED, MEASURED


def test_every_stage_fills_its_table(swept):
    results = raybench.load(swept.out)
    assert results.samples.label.value_counts().to_dict() == CLASSES
    assert sorted(results.search.epochs) == [1, 1, 3, 3]
    assert results.search[results.search.selected].score.item() == results.search.query("epochs == 3").score.max()
    assert set(results.snapshots.label) == {"haze", "fluid"}
    assert set(results.snapshots.features) == {"tiny_cnn (untrained)"}
    chosen = results.snapshots[results.snapshots.selected].kimg.unique().item()
    assert chosen == results.snapshots.groupby("kimg").fid.mean().idxmin()
    assert len(results.runs) == 4 * 3
    assert results.runs.groupby("scenario").best.sum().eq(1).all()
    assert results.runs.steps.nunique() == 1  # equal effort
    assert len(results.epochs) == 4 * 3 * 3
    assert set(results.significance.test) == {"obuchowski-rockette", "patient-jackknife", "stuart-maxwell", "mcnemar"}
    assert [*zip(results.verdicts.scenario, results.verdicts.baseline, strict=True)] == [
        ("balanced", "none"),
        ("classical", "none"),
        ("classical", "balanced"),
        ("gan", "none"),
    ]
    assert results.failures.empty
    assert [picture.kind for picture in results.pictures] == ["real", *["source"] * 3, "nearest", *["saliency"] * 4]
    assert len(results.distances) == 3
    assert results.copies[["label", "samples"]].to_numpy().tolist() == [["fluid", 16], ["haze", 16]]
    assert len(results.attention) == 4 * 3
    assert set(results.shortcuts.probe) == {"file properties", "border", "outside the mask"}
    pairs = results.similarity.query("metric == 'ssim' and source.isna()").groupby(["set_a", "set_b"])["count"].sum()
    assert (pairs["clear", "clear"], pairs["fluid", "haze"]) == (20 * 19 / 2, 8 * 12)


def test_tables_agree_with_each_other(swept):
    results = raybench.load(swept.out)
    for (scenario, seed), rows in results.predictions.query("split == 'val'").groupby(["scenario", "seed"]):
        mine = f"scenario == {scenario!r} and seed == {seed}"
        epochs, kept = results.epochs.query(mine).set_index("epoch"), results.runs.query(mine).epoch.item()
        assert kept == epochs.index.max()
        assert balanced_accuracy_score(rows.label, rows.predicted) == pytest.approx(epochs.val_score[kept])
        assert np.allclose(rows.filter(like="p_").sum(axis=1), 1)


def test_the_terminal_shows_verdicts_and_none_of_rays_logs(swept):
    assert "Verdicts" in swept.stdout
    assert "report.html" in swept.stdout
    assert str(swept.out) in swept.stderr.splitlines()[0]
    assert all("elapsed" in line for line in swept.stderr.splitlines()[2:])
    log = (swept.out / "ray.log").read_text()
    # On a busy machine Ray Train logs this timeout, which it then retries.
    assert log.count("Traceback") == log.count("Failed to send resource request")


def test_local_mode_opens_no_outside_connection(swept):
    if swept.network is None:
        pytest.skip("needs network namespaces")
    assert swept.network["control"] > 0
    assert swept.network["outside"] == 0
    addresses = [ipaddress.ip_address(address) for address in swept.network["listeners"]]
    assert addresses
    assert all((getattr(address, "ipv4_mapped", None) or address).is_loopback for address in addresses)


def test_what_was_fitted_is_frozen_and_no_checkpoint_is_left(swept):
    generator = yaml.safe_load((swept.out / "study.yaml").read_text())["sources"]["stylegan"]
    assert (generator["classes"], generator["resolution"], generator["workers"]) == (["fluid", "haze"], 16, 1)
    assert not (swept.out / "store" / "scratch").exists()


@pytest.mark.parametrize("resolved", [False, True])
def test_a_finished_study_reruns_without_ray_or_torch(swept, copy, resolved):
    study = copy / "study.yaml" if resolved else swept.study
    program = f"import raybench, sys; raybench.sweep({str(study)!r}, out={str(copy)!r}); print(*sys.modules)"
    before, log = stored(copy), (copy / "ray.log").read_bytes()
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert not {"ray", "torch"} & set(modules.split())
    assert (stored(copy), (copy / "ray.log").read_bytes()) == (before, log)
    assert not (copy / "archive").exists()


def test_more_seeds_train_only_the_new_runs_and_archive_the_old_tables(swept, copy, inline):
    before = stored(copy)
    assert main(["sweep", str(swept.study), "--out", str(copy), "--set", "seeds=4"]) == 0
    after = stored(copy)
    assert before.items() <= after.items()
    assert sorted(key.partition("/")[0] for key in after.keys() - before) == sorted(
        ["attention", "prediction", "run"] * 4
    )
    old, (archived,) = raybench.load(swept.out), (copy / "archive").iterdir()
    pd.testing.assert_frame_equal(raybench.load(archived).predictions, old.predictions)
    kept = raybench.load(copy).predictions.query("seed < 3").reset_index(drop=True)
    pd.testing.assert_frame_equal(kept, old.predictions)


def test_report_rebuilds_from_the_tables_alone(swept, copy):
    shutil.rmtree(copy / "store")
    for name in ("report.html", *(f"{name}.parquet" for name in DERIVED)):
        (copy / name).unlink()
    assert "Verdicts" in command("report", copy, check=True).stdout
    assert (copy / "report.html").read_bytes() == (swept.out / "report.html").read_bytes()
    for name in (*MEASURED, *DERIVED):
        pd.testing.assert_frame_equal(getattr(raybench.load(copy), name), getattr(raybench.load(swept.out), name))


def test_compare_gives_the_sweeps_statistics(swept, tmp_path):
    done = command("compare", swept.out / "predictions.parquet", "--baseline", "none", "--out", tmp_path / "new")
    assert "Verdicts" in done.stdout
    written = pd.read_parquet(tmp_path / "new" / "significance.parquet")
    pd.testing.assert_frame_equal(written, raybench.load(swept.out).significance)


def test_results_from_a_newer_format_are_refused_not_misread(copy):
    provenance = json.loads((copy / "provenance.json").read_text())
    (copy / "provenance.json").write_text(json.dumps(provenance | {"format": 99}))
    with pytest.raises(raybench.InputError, match="newer raybench"):
        raybench.load(copy)


def test_help_loads_no_heavy_library():
    done = command("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "sweep" in done.stdout
    assert not {"numpy", "pandas", "pydantic", "rich"} & set(done.stderr.split())
