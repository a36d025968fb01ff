"""StyleGAN2-ADA's fast networks against the papers' plain formulas, and the course of its training."""

import subprocess
import sys
from math import isfinite, sqrt

import numpy as np
import pytest
import safetensors.torch
import torch
import torch.nn.functional as F
from pydantic import ValidationError
from torch import Tensor
from torch.testing import assert_close

from raybench.hardware.device import Device
from raybench.sources.stylegan import StyleGAN
from raybench.sources.stylegan.convolution import convolve
from raybench.sources.stylegan.discriminator import Discriminator
from raybench.sources.stylegan.generator import Generator
from raybench.sources.stylegan.layers import Architecture, activate
from raybench.sources.stylegan.training import StyleGANTrainer
from raybench.storage.pack import Images

CPU = Device(torch.device("cpu"))
TINY = {"width": 64, "max_width": 8, "latent": 8, "batch_size": 4}
CLASSES = 3


@pytest.fixture(autouse=True)
def _seeded_on_one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)


def training(size: int = 8, channels: int = 1, device: Device = CPU, **settings) -> StyleGANTrainer:
    pixels = np.random.default_rng(0).integers(256, size=(12, size, size, channels), dtype=np.uint8)
    pixels.flags.writeable = False
    return StyleGAN(**TINY | settings).trainer(Images(pixels, np.arange(12) % CLASSES), CLASSES, device)


def trained(run: StyleGANTrainer, steps: int) -> StyleGANTrainer:
    for _ in range(steps):
        run.step()
    return run


# The networks as the papers write them, channels first and with nothing fused.


def nchw(x: Tensor) -> Tensor:
    return x.permute(0, 3, 1, 2)


def plain_activate(x: Tensor) -> Tensor:
    return (F.leaky_relu(x, 0.2) * sqrt(2)).clamp(-256, 256)


def plain_normalise(x: Tensor) -> Tensor:
    return x / (x.square().mean(1, keepdim=True) + 1e-8).sqrt()


def equalised(weight: Tensor) -> Tensor:
    return weight / sqrt(weight[0].numel())


def plain_dense(layer, x: Tensor, lr: float = 1) -> Tensor:
    return F.linear(x, equalised(layer.weight) * lr, layer.bias * lr)


def plain_mapping(layers, x: Tensor) -> Tensor:
    for layer in layers[::2]:
        x = plain_activate(plain_dense(layer, x, lr=0.01))
    return x


def blur(x: Tensor, before: int, after: int) -> Tensor:
    taps = x.new_tensor([1, 3, 3, 1]) / 8
    padded = F.pad(x, [before, after] * 2)
    return F.conv2d(padded, taps.outer(taps).expand(x.shape[1], 1, 4, 4), groups=x.shape[1])


def with_zeros_between(x: Tensor) -> Tensor:
    return torch.kron(x.contiguous(), x.new_tensor([[4, 0], [0, 0]]))


def plain_styled(layer, x: Tensor, w: Tensor, noise: Tensor, up: bool) -> Tensor:
    weights = nchw(layer.weight) * plain_dense(layer.style, w)[:, None, :, None, None]
    weights = weights / (weights.square().sum((2, 3, 4), keepdim=True) + 1e-8).sqrt()
    x, weights = (blur(with_zeros_between(x), 3, 2), weights.flip(3, 4)) if up else (F.pad(x, [1] * 4), weights)
    x = torch.stack([F.conv2d(image, weight) for image, weight in zip(x, weights, strict=True)])
    return plain_activate(x + layer.noise_strength * noise.view_as(x[:, :1]) + layer.bias[:, None, None])


def plain_generator(G: Generator, ws, noise: Tensor) -> Tensor:
    x, image = nchw(G.constant).expand(len(noise), -1, -1, -1), None
    for index, (layer, pixels) in enumerate(zip(G.convs, noise.split(G.noise_sizes, 1), strict=True)):
        x = plain_styled(layer, x, ws[index], pixels, up=index % 2 == 1)
        if index % 2 == 0:
            out = G.to_image[index // 2]
            y = torch.einsum("bihw,ci,bi->bchw", x, equalised(out.weight), plain_dense(out.style, ws[index + 1]))
            y = (y + out.bias[:, None, None]).clamp(-256, 256)
            image = y if image is None else y + blur(with_zeros_between(image), 2, 1)
    return image.permute(0, 2, 3, 1)


def plain_discriminator(D: Discriminator, images: Tensor, classes: Tensor) -> Tensor:
    def conv(layer, x: Tensor, **options) -> Tensor:
        return plain_activate(F.conv2d(x, equalised(nchw(layer.weight)), layer.bias, **options))

    x = nchw(plain_activate(plain_dense(D.from_image, images)))
    for block in D.blocks:
        skip = blur(F.conv2d(x, equalised(block.skip.T)[:, :, None, None]), 1, 1)[:, :, ::2, ::2]
        x = (skip + conv(block.down, blur(conv(block.conv, x, padding=1), 2, 2), stride=2)) / sqrt(2)
    deviations = [(group.var(0, correction=0) + 1e-8).sqrt().mean().expand(4, 1, 4, 4) for group in x.split(4)]
    x = conv(D.conv, torch.cat([x, torch.cat(deviations)], 1), padding=1)
    x = plain_dense(D.out, plain_activate(plain_dense(D.dense, x.permute(0, 2, 3, 1).flatten(1))))
    direction = plain_mapping(D.mapping, plain_normalise(plain_dense(D.embedding, classes)))
    return (x * direction).sum(1) / sqrt(x.shape[1])


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("name", ["generator", "path", "discriminator", "r1"])
def test_each_phase_has_the_loss_and_gradient_of_the_plain_networks(name, channels):
    run = training(16, channels, batch_size=8)
    for optimizer in (run.g, run.d):  # so that biases and noise matter
        optimizer.weights += 0.3 * torch.randn_like(optimizer.weights)
    run.p.fill_(0.5)
    run.sampler.draw(seed=1)
    phase = run.phases[name]
    phase.differentiate()
    fast = phase.optimizer.message.clone()

    G, D = run.G, run.D
    G.map = lambda z, classes: plain_mapping(
        G.mapping, torch.cat([plain_normalise(z), plain_normalise(plain_dense(G.embedding, classes))], 1)
    )
    G.forward = lambda ws, noise: plain_generator(G, ws, noise)
    D.forward = lambda images, classes: plain_discriminator(D, images, classes)
    phase.differentiate()
    assert fast[:-2].norm() > 0
    assert_close(fast, phase.optimizer.message, rtol=1e-4, atol=1e-5 * float(fast[:-2].abs().max()))


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("stride", "padding", "groups"), [(1, 1, 1), (2, 0, 1), (1, 2, 4), (2, 1, 4)])
def test_convolution_has_pytorchs_gradient_of_a_gradient(stride, padding, groups, transposed):
    x = torch.randn(2, 7, 7, 4, dtype=torch.float64, requires_grad=True)
    weight = torch.randn(4, 3, 3, 4 // groups, dtype=torch.float64, requires_grad=True)
    bias = torch.randn(4, dtype=torch.float64, requires_grad=True)
    options = {"stride": stride, "padding": padding, "groups": groups}

    def gradients(y: Tensor) -> tuple[Tensor, ...]:
        (dx,) = torch.autograd.grad(y.sin().sum(), x, create_graph=True)
        return torch.autograd.grad(dx.square().sum(), [x, weight, bias])

    plain = (F.conv_transpose2d if transposed else F.conv2d)(nchw(x), nchw(weight), bias, **options)
    assert_close(gradients(convolve(x, weight, bias, transposed=transposed, **options)), gradients(plain))


def test_activations_are_clamped():
    x = torch.tensor([-2000.0, -10, 10, 300], requires_grad=True)
    y = activate(x.clone())
    assert y.tolist() == [-256, -2, 10, 256]
    assert torch.autograd.grad(y.sum(), x)[0].tolist() == pytest.approx([0, 0.2, 1, 0])


def test_parameter_counts_at_full_size():
    net = Architecture.of(StyleGAN().for_size(128), channels=1, classes=3, device=CPU)
    with torch.device("meta"):
        counts = [sum(p.numel() for p in network(net).parameters()) for network in (Generator, Discriminator)]
    assert counts == [23_208_593, 26_247_552]


@pytest.mark.parametrize(("half", "channels"), [(None, 1), (torch.bfloat16, 3), (torch.float16, 1)])
def test_a_step_never_waits_for_the_device(half, channels):
    """Meta tensors have no values to read and do not mix with CPU tensors. Step 0 has all four phases."""
    run = training(7, channels, Device(torch.device("meta"), half))
    run.step()
    run.steps = 3  # the next one also moves p
    run.step()
    assert run.p.is_meta and run.ema.is_meta


@pytest.mark.parametrize("half", [torch.bfloat16, torch.float16])
def test_half_precision_gives_nearly_the_same_gradients(half):
    runs = [training(16, device=Device(CPU.torch, dtype)) for dtype in (None, half)]
    for name in runs[0].phases:
        for run in runs:
            run.sampler.draw(seed=1)
            run.phases[name].differentiate()
        full, halved = (run.phases[name].optimizer.gradient for run in runs)
        assert not full.equal(halved)
        assert F.cosine_similarity(full, halved, dim=0) > 0.98, name


def test_resuming_is_exact():
    whole = trained(training(ada_kimg=0.1), 6)  # between two updates of p
    whole.p.fill_(0.5)
    saved, facts = safetensors.torch.save(whole.state()), whole.statistics()
    resumed = training(ada_kimg=0.1)
    resumed.restore(safetensors.torch.load(saved))
    assert (resumed.steps, resumed.statistics()) == (6, facts)
    assert_close(trained(resumed, 11).state(), trained(whole, 11).state(), rtol=0, atol=0)


def test_the_seed_alone_decides_the_run():
    first, again, other = (trained(training(seed=seed), 1).ema for seed in (0, 0, 1))
    assert first.equal(again) and not first.equal(other)


def test_regularisers_are_lazy():
    state = trained(training(), 17).state()
    assert (state["G.step"], state["D.step"]) == (17 + 5, 17 + 2)
    assert state["path_mean"] > 0


@pytest.mark.parametrize(("logit", "start", "end"), [(1, 0, 0.2), (-1, 0.5, 0.3), (-1, 0.1, 0), (1, 0.95, 1)])
def test_p_follows_the_discriminators_confidence(logit, start, end):
    run = training(ada_kimg=0.16)  # 0.1 every 4 steps
    run.D.register_forward_hook(lambda module, inputs, logits: logits.tanh() / 2 + logit)
    run.p.fill_(start)
    assert trained(run, 8).statistics()["p"] == pytest.approx(end)


@pytest.mark.parametrize(("steps", "half_life"), [(99, 0.05 * 400), (99_999, 10_000)])
def test_the_average_has_its_half_life(steps, half_life):
    run = training()
    run.steps = steps
    run.ema.zero_()
    run.step()
    assert_close(run.ema, run.g.weights * (1 - 0.5 ** (4 / half_life)))


def test_it_learns_what_tells_the_classes_apart():
    labels = np.arange(16) % 2
    pixels = np.random.default_rng(0).normal(70 + 110 * labels, 10, (1, 8, 8, 16)).T.astype(np.uint8)
    settings = StyleGAN(**TINY | {"batch_size": 8, "lr": 0.02, "gamma": 1})
    run = trained(settings.trainer(Images(pixels, labels), 2, CPU), 200)
    made = settings.sample(run.snapshot(), np.repeat([0, 1], 32), 8, 0, CPU)
    assert made.reshape(2, -1).mean(1) == pytest.approx([70, 180], abs=30)


@pytest.mark.parametrize(("size", "channels", "resolution"), [(8, 1, None), (12, 3, None), (12, 1, 8)])
def test_samples_are_like_the_images_and_follow_their_seed(size, channels, resolution):
    run = trained(training(size, channels, resolution=resolution), 1)
    assert all(map(isfinite, run.statistics().values()))
    weights = safetensors.torch.load(safetensors.torch.save(run.snapshot()))
    first, again, other, none = (
        run.settings.sample(weights, np.arange(count) % CLASSES, size, seed, CPU)
        for count, seed in [(35, 0), (35, 0), (35, 1), (0, 0)]
    )
    assert (first.shape, first.dtype, len(none)) == ((35, size, size, channels), np.uint8, 0)
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_defaults_are_fitted_and_given_values_kept():
    paper = StyleGAN().for_size(100)
    assert (paper.resolution, paper.gamma, paper.ada_kimg) == (128, pytest.approx(0.1024), 500)
    short = StyleGAN(kimg=10, gamma=0, resolution=32).for_size(100)
    assert (short.resolution, short.gamma, short.ada_kimg) == (32, 0, 6)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"batch_size": 6}, "multiple of 4"),
        ({"batch_size": 12, "workers": 2}, "multiple of 8"),
        ({"resolution": 48}, "power of two from 8 up, such as 64"),
        ({"resolution": 4}, "power of two"),
        ({"width": 32}, "no feature map at 64 px"),
    ],
)
def test_impossible_settings_are_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        StyleGAN(**settings).for_size(64)


def test_settings_do_not_import_torch():
    code = "import sys, raybench.sources.stylegan; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
