"""Checks and timings of every GPU path. It needs no Ray and no download, and takes under ten minutes."""

import math
import multiprocessing
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from benchmarks import gan, generators
from benchmarks.baseline import Files, Loop
from benchmarks.measure import Row, seconds
from raybench.classify.memory import footprint
from raybench.classify.network import Classifier
from raybench.classify.settings import Train
from raybench.classify.step import ClassifierTrainer
from raybench.config.settings import Gpu
from raybench.data.phantoms import phantom
from raybench.hardware.device import Device
from raybench.nn.settings import Backbone
from raybench.pipeline.stages.halving import rounds
from raybench.quality.features import FeatureNetwork
from raybench.quality.settings import Features
from raybench.sources.diffusion import Diffusion
from raybench.sources.stylegan import StyleGAN
from raybench.storage.pack import Images

FAST = Gpu(graphs=True, half=True)
BATCH, CLASSES = 32, 4


@dataclass(frozen=True)
class Scale:
    models: tuple[str, ...] = ("efficientnet_b0", "inception_v3")
    size: int = 128
    steps: int = 200
    shares: tuple[int, ...] = (1, 4)
    gan: tuple[int, int, int] = (16384, 512, 512)
    """width, max_width and latent"""
    diffusion: Diffusion = field(default_factory=Diffusion)


def gpu(folder: Path, nvidia: Path | None = None, scale: Scale | None = None) -> Iterator[Row]:
    """Every GPU path against the plain one, their speeds, and the paper's study projected from those."""
    scale, fast = scale or Scale(), Device.pick(FAST)
    yield from _checks(fast, scale)
    yield from generators.measure(scale.diffusion, scale.size, fast)
    rates = []
    for model in scale.models:
        baseline = _baseline_rate(model, scale, fast, folder)
        by_share = {share: _rate(model, scale, share) for share in scale.shares}
        for share, rate in by_share.items():
            yield Row(f"{model}, {scale.size} px, {share} at a time on {fast.name}", "images/s", rate, baseline)
        rates.append(max(by_share.values()))
    times = gan.measure(scale.size, *scale.gan, fast, 1, nvidia)
    against = "NVIDIA's" if nvidia else "our own eager float32 step"
    baseline = times.get("baseline") or gan.measure(scale.size, *scale.gan, Device(fast.torch), 1, None)["ours"]
    yield Row(f"StyleGAN2-ADA, {scale.size} px, against {against}", "s/kimg", times["ours"], baseline)
    yield Row("The paper's training, with the grid halved", "hours", paper_hours(rates, times["ours"]))


def paper_hours(rates: list[float], seconds_per_kimg: float) -> float:
    """From each model's images per second, the first of which scores the grid. Evaluation is not counted."""
    real, balanced, plan = 13_893, 4 * 7_154, rounds(27, 25, halving=True)
    starts = [0, *(each.epochs for each in plan)]
    grid = balanced * sum(each.settings * (each.epochs - start) for each, start in zip(plan, starts, strict=False))
    runs = 5 * 25 * (real + 3 * balanced)
    return (grid / rates[0] + sum(runs / rate for rate in rates) + 876 * seconds_per_kimg) / 3600


def _phantoms(size: int) -> Images:
    labels = np.arange(4 * BATCH) % CLASSES
    drawn = [Image.fromarray(phantom(label, np.random.default_rng(n)).pixels) for n, label in enumerate(labels)]
    return Images(np.stack([image.resize((size, size)) for image in drawn])[..., None], labels)


def _trainer(model: str, size: int, device: Device, optimizer: str = "adamw") -> ClassifierTrainer:
    torch.manual_seed(0)
    network = Classifier(Backbone(name=model, weights="none"), "linear", size, CLASSES).train()
    return ClassifierTrainer(network, Train(optimizer=optimizer), [_phantoms(size)] * 2, device)


def _train(trainer: ClassifierTrainer, steps: int) -> float:
    """The mean loss, which waits for the device."""
    trainer.totals.zero_()
    for batch in torch.arange(steps * BATCH, device=trainer.device.torch).view(steps, BATCH) % len(trainer.labels):
        trainer.step(batch)
    return trainer.totals[0].item() / steps


def _checks(fast: Device, scale: Scale) -> Iterator[Row]:
    plain, cpu = Device(fast.torch), Device(torch.device("cpu"))
    variants = {"float32": (plain, 0.01), "graphs": (replace(plain, graphs=fast.graphs), 0.01), "both": (fast, 0.05)}
    if fast.half:
        variants["float16"] = (replace(fast, half=torch.float16), 0.1)

    def close(work: str, mine: Any, expected: Any, tolerance: float) -> Row:
        error = float(np.linalg.norm(np.subtract(mine, expected)) / np.linalg.norm(expected))
        return Row(work, "error", error, passed=error <= tolerance)

    for optimizer in ("adamw", "sgd", "rmsprop"):
        expected = _train(_trainer("tiny_cnn", 32, cpu, optimizer), 12)
        for name, (device, tolerance) in variants.items():
            if optimizer == "rmsprop" and device.half == torch.float16:  # its loss scaling waits for the device
                device = replace(device, graphs=False)
            loss = _train(_trainer("tiny_cnn", 32, device, optimizer), 12)
            yield close(f"Loss over 12 steps of {optimizer}, {name} against the CPU", loss, expected, tolerance)

    images, small = _phantoms(32), StyleGAN(width=256, max_width=32, latent=32, batch_size=8, lr=0.0005)

    def samples(device: Device) -> tuple[np.ndarray, dict[str, float]]:
        trainer = small.trainer(images, CLASSES, device)
        while trainer.steps < 80:  # R1, the rarest phase, is replayed twice
            trainer.step()
        return small.sample(trainer.snapshot(), images.labels, 32, 0, device).astype(float), trainer.statistics()

    expected, _ = samples(plain)
    for name, (device, tolerance) in list(variants.items())[1:]:
        generated, statistics = samples(device)
        row = close(f"GAN samples after 80 steps, {name} against float32", generated, expected, 0.1 + tolerance)
        yield replace(row, passed=row.passed and all(map(math.isfinite, statistics.values())))

    def diffusion_loss(device: Device) -> float:
        trainer = Diffusion(widths=(16, 32), blocks=1, patch=2, batch_size=8, lr=0.002).trainer(images, CLASSES, device)
        while trainer.steps < 10:
            trainer.step()
        return trainer.statistics()["loss"]

    yield close("Diffusion loss after 10 steps, half against float32", *map(diffusion_loss, (fast, plain)), 0.05)

    network = FeatureNetwork(Features(name="tiny_cnn", weights="none"))
    yield close("FID features against the CPU", *(network.extract(images.pixels, d) for d in (fast, cpu)), 0.01)

    for model in scale.models if fast.torch.type == "cuda" else ():
        torch.cuda.empty_cache()
        _train(trainer := _trainer(model, scale.size, fast), 6)
        held, planned = (
            torch.cuda.memory_reserved(),
            footprint(Backbone(name=model, weights="none"), Train(), scale.size, CLASSES),
        )
        yield Row(f"Memory of {model}, as a share of what is planned for", "", held / planned, passed=held <= planned)
        del trainer


def _rate(model: str, scale: Scale, processes: int) -> float:
    """Images per second of so many trials together."""
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, context.Pool(processes) as pool:
        times = pool.starmap(_timed_trial, [(model, scale, manager.Barrier(processes))] * processes, chunksize=1)
    return processes * scale.steps * BATCH / max(times)


def _timed_trial(model: str, scale: Scale, ready: Any) -> float:
    torch.set_num_threads(1)
    _train(trainer := _trainer(model, scale.size, Device.pick(FAST)), 6)
    ready.wait(timeout=200)
    return seconds(lambda: _train(trainer, scale.steps))


def _baseline_rate(model: str, scale: Scale, device: Device, folder: Path) -> float:
    images, home = _phantoms(scale.size), Path(tempfile.mkdtemp(dir=folder))
    for n, pixels in enumerate(images.pixels):
        Image.fromarray(pixels[..., 0]).save(home / f"{n}.png")
    items = [(str(home / f"{n}.png"), int(label), n % 2 == 0) for n, label in enumerate(images.labels)]
    loop = Loop(model, False, CLASSES, 0.001, device.torch)
    loader = loop.loader(Files(items, scale.size, {"geometry": 5, "zoom": 15, "brightness": 40}), BATCH, scale.steps)

    def epoch() -> None:
        loop.epoch(loader)
        next(loop.network.parameters()).sum().item()  # waits for the device

    epoch()
    return scale.steps * BATCH / seconds(epoch)
