import numpy as np
import pytest
import torch
from pytorch_fid import inception
from sklearn.metrics.pairwise import polynomial_kernel

from benchmarks.frechet import reference
from raybench.quality.distances import frechet, kernel
from raybench.quality.features import FeatureNetwork
from raybench.quality.settings import Features


def features(count, width, seed):
    rng = np.random.default_rng(seed)
    return np.maximum(0, rng.normal(size=(count, width)) @ rng.normal(size=(width, width)) / width**0.5 + seed / 5)


@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
@pytest.mark.parametrize(
    ("first", "second", "tolerance"), [(500, 300, 1e-10), (40, 300, 1e-6), (50, 30, 1e-6), (55, 60, 1e-6)]
)
def test_frechet_distance_equals_pytorch_fids(first, second, tolerance):
    """With fewer images than features, the reference itself is only good to the root of the rounding error."""
    a, b = features(first, 64, 1), features(second, 64, 2)
    assert frechet(a, b) == pytest.approx(reference(a, b), rel=tolerance)
    assert frechet(b, a) == pytest.approx(frechet(a, b))
    assert frechet(a, a) == pytest.approx(0, abs=1e-8)


def test_dead_features_and_collapsed_sets():
    a, b = features(200, 16, 1), features(200, 16, 2)
    assert frechet(*(np.pad(x, [(0, 0), (3, 0)]) for x in (a, b))) == pytest.approx(reference(a, b), rel=1e-10)
    assert frechet(a, np.zeros_like(b)) == pytest.approx(np.sum(a.mean(0) ** 2) + np.trace(np.cov(a.T)))


def test_kid_is_the_unbiased_mmd():
    a, b = features(2100, 8, 1), features(70, 8, 2)
    within = [polynomial_kernel(x)[~np.eye(len(x), dtype=bool)].mean() for x in (a, b)]
    assert kernel(a, b) == pytest.approx(sum(within) - 2 * polynomial_kernel(a, b).mean())


def test_pytorch_fids_network_loads_from_a_path_and_gives_its_features(context, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:  # its published weights are a download, so keep the random ones
        patch.setattr(inception, "load_state_dict_from_url", lambda *_, **__: None)
        patch.setattr(torch.nn.Module, "load_state_dict", lambda *_: None)
        original = inception.fid_inception_v3()
    for layer in original.modules():
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight)
    torch.save(original.state_dict(), tmp_path / "fid.pth")
    pixels = np.random.default_rng(0).integers(0, 256, (2, 32, 32, 1), np.uint8)
    mine = FeatureNetwork(Features(name="pytorch-fid", weights=str(tmp_path / "fid.pth"))).extract(
        pixels, context.device
    )

    monkeypatch.setattr(inception, "fid_inception_v3", lambda: original)
    (expected,) = inception.InceptionV3().eval()(torch.tensor(pixels).permute(0, 3, 1, 2).repeat(1, 3, 1, 1) / 255)
    assert np.abs(mine[0] - mine[1]).max() > 0.01
    np.testing.assert_allclose(mine, expected.flatten(1), atol=1e-4, rtol=1e-3)


def test_kid_of_large_sets_estimates_that_over_all_pairs_whatever_their_order(monkeypatch):
    rng = np.random.default_rng(0)
    a, b = (rng.normal(mean, 1, (count, 8)) for mean, count in ((0, 1500), (0.5, 700)))
    a, b = a[a[:, 0].argsort()], b[b[:, 0].argsort()]  # as a patient's images follow each other
    exact = kernel(a, b)
    monkeypatch.setattr("raybench.quality.distances.SUBSET", 200)
    assert 0 < abs(kernel(a, b) - exact) < 0.03 * exact
