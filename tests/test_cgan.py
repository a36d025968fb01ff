"""The CGAN's networks against the paper's description, and the course of its training."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
import torch.distributed as dist
from pydantic import ValidationError
from torch import nn
from torch.testing import assert_close

from raybench.hardware.device import Device
from raybench.sources.cgan import CGAN
from raybench.storage.pack import Images

CPU = Device(torch.device("cpu"))
CLASSES = 3


def trained(steps, size=16, channels=1, device=CPU, **settings):
    pixels = np.random.default_rng(0).integers(256, size=(12, size, size, channels), dtype=np.uint8)
    run = CGAN(**{"batch_size": 16} | settings).trainer(Images(pixels, np.arange(12) % CLASSES), CLASSES, device)
    return continued(run, steps)


def continued(run, steps):
    for _ in range(steps):
        run.step()
    return run


@pytest.mark.parametrize("width", [1, 3])
def test_the_layers_are_the_papers(width):
    run = trained(0, channels=3, width=width)

    def layers(network, kind):
        return [layer for layer in network.modules() if isinstance(layer, kind)]

    up, down = layers(run.G, nn.ConvTranspose2d), layers(run.D, nn.Conv2d)
    assert [layer.out_channels for layer in up] == [20 * width, 10 * width, 5 * width, 3]
    assert [layer.out_channels for layer in down] == [5 * width, 10 * width, 20 * width, 40 * width]
    assert {layer.kernel_size for layer in up + down} == {(5, 5)}
    assert [len(layers(run.G, kind)) for kind in (nn.ReLU, nn.BatchNorm2d, nn.Tanh)] == [3, 3, 1]
    assert [len(layers(run.D, kind)) for kind in (nn.LeakyReLU, nn.BatchNorm2d)] == [3, 2]


def test_it_learns_what_tells_the_classes_apart():
    """Both classes are equally bright: one on the left, the other on the right."""
    labels = np.arange(32) % 2
    bright = (np.arange(16) // 8 == labels[:, None])[:, None, :, None]
    pixels = np.random.default_rng(0).normal(60 + 130 * bright, 10, (32, 16, 16, 1)).astype(np.uint8)
    settings = CGAN(batch_size=8, latent=4, lr=0.005)
    run = continued(settings.trainer(Images(pixels, labels), 2, CPU), 140)
    made = settings.sample(run.snapshot(), labels, 16, 0, CPU)
    halves = made.reshape(32, 16, 2, 8).mean((1, 3))
    assert halves == pytest.approx(60 + 130 * np.eye(2)[labels], abs=40)


@pytest.mark.parametrize(("size", "channels", "resolution"), [(16, 1, None), (20, 3, None), (40, 1, 16)])
def test_samples_are_like_the_images_and_follow_their_seed(size, channels, resolution):
    run = trained(1, size, channels, resolution=resolution)
    weights = safetensors.torch.load(safetensors.torch.save(run.snapshot()))
    first, again, other, none = (
        run.settings.sample(weights, np.arange(count) % CLASSES, size, seed, CPU)
        for count, seed in [(35, 0), (35, 0), (35, 1), (0, 0)]
    )
    assert (first.shape, first.dtype, len(none)) == ((35, size, size, channels), np.uint8, 0)
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_a_sample_does_not_depend_on_the_rest_of_its_batch():
    run = trained(1)
    weights = run.snapshot()
    alone, among = (run.settings.sample(weights, np.array(labels), 16, 0, CPU) for labels in ([1], [1] + [2] * 20))
    assert alone.std() > 3
    assert alone[0] == pytest.approx(among[0].astype(int), abs=1)  # kernels round by batch size


def test_resuming_is_exact_and_snapshots_do_not_disturb():
    whole = trained(3)
    saved, facts = safetensors.torch.save(whole.state()), whole.statistics()
    whole.snapshot()
    resumed = trained(0)
    resumed.restore(safetensors.torch.load(saved))
    assert (resumed.steps, resumed.statistics()) == (3, facts)
    assert_close(continued(resumed, 3).state(), continued(whole, 3).state(), rtol=0, atol=0)
    assert_close(resumed.snapshot(), whole.snapshot(), rtol=0, atol=0)


def test_the_seed_alone_decides_the_run():
    first, again, other = (trained(1, seed=seed).ema for seed in (0, 0, 1))
    assert first.equal(again) and not first.equal(other)


def test_a_step_never_waits_for_the_device():
    """Meta tensors have no values to read and do not mix with CPU tensors."""
    assert trained(1, size=20, device=Device(torch.device("meta"))).ema.is_meta


def test_two_workers_hold_the_same_weights_as_each_other_and_nearly_as_one(tmp_path):
    subprocess.run([sys.executable, __file__, tmp_path], check=True, timeout=120)
    first, second = (safetensors.torch.load_file(tmp_path / str(rank)) for rank in range(2))
    assert_close(first, second, rtol=0, atol=0)
    assert_close(first, trained(2).state(), rtol=1e-3, atol=1e-4)  # a tenth of one of Adam's steps


@pytest.mark.parametrize(("size", "resolution"), [(8, 16), (224, 224), (225, 240)])
def test_the_resolution_holds_the_images(size, resolution):
    assert CGAN().for_size(size).resolution == resolution


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"batch_size": 12}, "multiple of 8"),
        ({"batch_size": 24, "workers": 2}, "multiple of 16"),
        ({"resolution": 40}, "multiple of 16"),
    ],
)
def test_impossible_settings_are_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        CGAN(**settings)


def train_as_one_of_two(rank, folder):
    dist.init_process_group("gloo", init_method=(folder / "meeting").as_uri(), rank=rank, world_size=2)
    safetensors.torch.save_file(trained(2).state(), folder / str(rank))
    dist.destroy_process_group()


if __name__ == "__main__":  # a fresh process, which can safely fork
    os.environ["GLOO_SOCKET_IFNAME"] = "lo" if sys.platform == "linux" else "lo0"
    torch.set_num_threads(1)
    trained(0)  # imports all that both workers need
    torch.multiprocessing.start_processes(train_as_one_of_two, (Path(sys.argv[1]),), nprocs=2, start_method="fork")
