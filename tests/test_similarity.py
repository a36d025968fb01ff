import json

import numpy as np
import pytest
import torch

from benchmarks.similarity import reference
from raybench.errors import InputError
from raybench.hardware.device import Device
from raybench.quality import similarity
from raybench.quality.similarity import all_pairs, histograms

CPU = Device(torch.device("cpu"))


def noise(count, size=12, channels=1, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (count, size, size, channels), np.uint8)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(similarity, "BLOCK", 4)
    monkeypatch.setitem(similarity.TILE, "cpu", 200)


@pytest.mark.parametrize(("size", "channels"), [(7, 1), (8, 1), (8, 3), (29, 3), (64, 1)])
def test_all_pairs_agree_with_scikit_image(size, channels):
    a = noise(10, size, channels)
    # Flat images, bright or dark, are where rounding shows most.
    a[0], a[1], a[2], a[3], a[4], a[5] = 0, 255, 255 - a[2] % 2, a[3] % 3, a[4] // 128 * 255, 253
    b = np.concatenate([a[:7], noise(2, size, channels, seed=1)])[:, :, ::-1]
    theirs = [[reference(x, y) for y in b] for x in a]
    for metric, matrix in all_pairs(a, b, CPU).items():
        np.testing.assert_allclose(matrix, [[pair[metric] for pair in row] for row in theirs], rtol=0, atol=1e-4)


def test_only_identical_images_have_no_sre():
    a = noise(3, 128)
    a[1] = a[0]
    a[1, 0, 0] ^= 1
    found = all_pairs(a, a, CPU)
    assert np.array_equal(np.isnan(found["sre"]), np.eye(3))
    assert found["rmse"][0, :2].tolist() == [0, pytest.approx(1 / 255 / 128)]


@pytest.mark.parametrize("within", [False, True])
def test_histograms_count_each_pair_in_its_bin(within):
    a, b = noise(11), noise(6, seed=1)
    pairs = [(x, y) for n, x in enumerate(a) for y in (a[n + 1 :] if within else b)]
    theirs = [reference(*pair) for pair in pairs]
    for metric, bins in json.loads(json.dumps(histograms(a, None if within else b, CPU))).items():
        values = np.array([pair[metric] for pair in theirs])[:, None]
        assert ((values >= bins["bin_low"]) & (values < bins["bin_high"])).sum(0).tolist() == bins["count"]
        assert (sum(bins["count"]), min(bins["count"]) > 0) == (len(pairs), True)


def test_identical_images_fall_in_the_outermost_bins():
    assert histograms(noise(1).repeat(3, axis=0), None, CPU) == {
        "rmse": {"bin_low": [0], "bin_high": [0.0025], "count": [3]},
        "sre": {"bin_low": [], "bin_high": [], "count": []},
        "ssim": {"bin_low": [0.995], "bin_high": [1], "count": [3]},
    }


@pytest.mark.parametrize(("a", "b"), [(noise(1), None), (noise(0), noise(2)), (noise(2), noise(0))])
def test_without_pairs_there_are_no_bins(a, b):
    assert [bins["count"] for bins in histograms(a, b, CPU).values()] == [[], [], []]


@pytest.mark.parametrize(("a", "b"), [(noise(2), noise(2, 16)), (noise(2), noise(2, 12, 3)), (noise(2, 6),) * 2])
def test_unlike_or_tiny_images_are_refused(a, b):
    with pytest.raises(InputError, match="one shape, of 7 px or more"):
        all_pairs(a, b, CPU)
