"""What the benchmarks claim beside speed, and that the one for GPUs runs at all."""

import pytest
import yaml

import raybench
from benchmarks.gpu import Scale, gpu, paper_hours
from benchmarks.planted import BEST, planted_study
from benchmarks.preparation import preparation
from raybench.sources.diffusion import Diffusion


def test_halving_recovers_a_planted_best_setting_at_a_quarter_of_the_cost(inline, tmp_path):
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(planted_study(tmp_path / "images"), sort_keys=False))
    search = raybench.sweep(tmp_path / "study.yaml", out=tmp_path / "out", overrides={"seeds": 1}, quiet=True).search
    assert search.loc[search.selected, list(BEST)].to_dict("records") == [BEST]
    assert search.epochs.value_counts().to_dict() == {3: 18, 8: 6, 25: 3}


def test_the_gpu_command_runs_on_whatever_device_there_is(tmp_path):
    tiny = {"gan": (64, 4, 4), "diffusion": Diffusion(widths=(8,), blocks=1, patch=4, batch_size=2, sampling_steps=2)}
    rows = list(gpu(tmp_path, scale=Scale(("tiny_cnn",), size=16, steps=2, shares=(1,), **tiny)))
    assert [row for row in rows if row.passed is False] == []
    assert [row.unit for row in rows[-3:]] == ["images/s", "s/kimg", "hours"]


def test_the_projection_counts_the_papers_images():
    runs, grid = 5 * 25 * (13_893 + 3 * 28_616), (27 * 3 + 9 * 5 + 3 * 17) * 28_616
    assert paper_hours([1, 1], 2) * 3600 == pytest.approx(2 * runs + grid + 2 * 876)


def test_the_preparation_benchmark_runs(tmp_path):
    assert [row.unit for row in preparation(tmp_path, images=100)] == ["s", "GB", "s"]
