"""The decision on GPU speed-ups: on the CPU with planted failures, and on a GPU if there is one."""

import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from rich.console import Console
from studies import noise_pack

from raybench.classify.check import classifier_check
from raybench.classify.settings import Train
from raybench.classify.spec import TrainingSpec
from raybench.classify.tasks import Run
from raybench.config.settings import Gpu
from raybench.data.phantoms import phantom
from raybench.engine.progress import Progress
from raybench.hardware.device import Device
from raybench.nn import speedups
from raybench.nn.settings import Backbone
from raybench.nn.speedups import Check, checked, failure
from raybench.sources.check import generator_check
from raybench.sources.snapshots import GeneratorTraining
from raybench.sources.stylegan import StyleGAN
from raybench.storage.pack import Images
from raybench.storage.task import TaskContext

CPU = Device(torch.device("cpu"))
AUTOMATIC = replace(CPU, automatic=("half", "graphs"))
TINY = Backbone(name="tiny_cnn", weights="none")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def phantoms():
    labels = np.arange(32) % 4
    pixels = np.stack([phantom(label, np.random.default_rng(n)).pixels[::2, ::2] for n, label in enumerate(labels)])
    return Images(pixels[..., None], labels)


def planted(fault, build, device):
    """The real stepper, but `fault` is done to its trainer where a graph would be used."""
    stepper = build(replace(device, graphs=False))
    if device.graphs:
        fault(stepper.trainer)
    return stepper


def check_with(fault):
    check = classifier_check(TINY, Train(batch_size=8), phantoms(), 4)
    return replace(check, build=partial(planted, fault, check.build))


def nothing(trainer):
    pass


def stale_images(trainer):
    trainer._gather = lambda: trainer.parts[0][:8]


def frozen_lr(trainer):
    trainer.lr = None


def no_update(trainer):
    trainer.optimizer.step = lambda: None


def gradients_add_up(trainer):
    trainer.optimizer.zero_grad = lambda: None


def overflow(trainer):
    trainer.network.normalise.scale.fill_(np.inf)


def capture_error(trainer):
    raise RuntimeError("operation not permitted when stream is capturing")


def out_of_memory(trainer):
    raise torch.OutOfMemoryError("CUDA out of memory")


@pytest.fixture
def in_process(monkeypatch):
    """Saves starting a process for each check. Gives the list of the speed-ups that were checked."""
    ran = []

    def run(device, speed_up, check):
        ran.append(speed_up)
        return failure(device, speed_up, check)

    monkeypatch.setattr(speedups, "_failure_in_subprocess", run)
    return ran


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (stale_images, "off the plain step's"),
        (frozen_lr, "off the plain step's"),
        (no_update, "off the plain step's"),
        (gradients_add_up, "off the plain step's"),
        (overflow, "not numbers"),
        (capture_error, "when stream is capturing"),
        (out_of_memory, "ran out of memory"),
    ],
)
def test_a_speed_up_that_fails_is_switched_off_with_a_line(fault, reason, context, in_process):
    said = []
    device = checked(replace(CPU, automatic=("graphs",)), check_with(fault), context.store, said.append)
    assert device == CPU
    (line,) = said
    assert line.startswith("gpu.graphs is switched off for tiny_cnn on cpu: ")
    assert reason in line


def test_speed_ups_that_pass_are_on(context, in_process):
    device = checked(AUTOMATIC, check_with(nothing), context.store, pytest.fail)
    assert device == Device(CPU.torch, torch.bfloat16, graphs=True)


def test_a_check_runs_once_for_each_card_library_and_network(context, in_process, monkeypatch):
    check, said = check_with(capture_error), []
    for _ in range(2):
        assert checked(AUTOMATIC, check, context.store, said.append) == Device(CPU.torch, torch.bfloat16)
    assert (in_process, len(said)) == (["half", "graphs"], 2)

    graphs = replace(CPU, automatic=("graphs",))
    in_process.clear()
    checked(graphs, check, context.store, said.append)
    for lr, batch_size in ((0.1, 8), (0.1, 4)):
        identity = classifier_check(TINY, Train(batch_size=batch_size, lr=lr), phantoms(), 4).identity
        checked(graphs, replace(check, identity=identity), context.store, said.append)
    assert len(in_process) == 2
    monkeypatch.setattr(Device, "card", "another card")
    checked(graphs, check, context.store, said.append)
    monkeypatch.setattr(speedups, "version", lambda library: "99")
    checked(graphs, check, context.store, said.append)
    assert len(in_process) == 4


def test_a_check_that_could_not_run_is_tried_again(context, in_process):
    said = []
    for _ in range(2):
        assert checked(AUTOMATIC, Check("net", "net", out_of_memory, 1), context.store, said.append) == CPU
    assert len(in_process) == 4
    assert "could not be checked, as the plain step ran out of memory" in said[0]


def test_a_check_that_dies_or_hangs_takes_only_its_own_process(monkeypatch):
    exits = Check("net", "net", sys.exit, 1)
    monkeypatch.setattr(speedups, "SECONDS", 100)
    assert speedups._failure_in_subprocess(CPU, "graphs", exits) == "its check crashed with exit code 1"
    monkeypatch.setattr(speedups, "START_SECONDS", -100)
    assert "took over" in speedups._failure_in_subprocess(CPU, "graphs", exits)


def test_the_outcome_comes_back_from_the_checks_process(monkeypatch):
    monkeypatch.setattr(speedups, "SECONDS", 100)
    assert speedups._failure_in_subprocess(CPU, "graphs", check_with(nothing)) is None


@pytest.mark.parametrize(
    ("gpu", "half", "graphs", "automatic"),
    [
        (Gpu(), None, False, ("half", "graphs")),
        (Gpu(half=True), torch.float16, False, ("graphs",)),
        (Gpu(half=False, graphs=True), None, True, ()),
    ],
)
def test_true_and_false_force_a_speed_up(gpu, half, graphs, automatic, monkeypatch):
    monkeypatch.setattr("raybench.hardware.device.check_gpus", lambda: None)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: False)
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)
    assert Device.pick(gpu) == Device(torch.device("cuda", 0), half, graphs, automatic)


def test_a_run_trains_with_what_passed_and_the_terminal_says_the_rest_once(context, monkeypatch):
    monkeypatch.setattr(
        speedups, "_failure_in_subprocess", lambda _, which, __: "planted" if which == "graphs" else None
    )
    images, console = noise_pack(context.store), Console(record=True)
    progress = Progress(context.store, console)
    for seed in range(2):
        run = Run(TrainingSpec(TINY, Train(batch_size=8, epochs=1), images, (), images, "accuracy", None, seed, 2), 1)
        run.run(TaskContext(context.store, AUTOMATIC))
        progress.poll(())
        assert run.result(context.store).device == "cpu (bfloat16)"
    assert console.export_text() == "gpu.graphs is switched off for tiny_cnn on cpu: planted.\n"


def test_a_generator_is_checked_before_it_trains(context, in_process):
    generator = StyleGAN(width=64, max_width=8, latent=8, batch_size=4, kimg=0.004, snapshots=1).for_size(16)
    context = TaskContext(context.store, replace(CPU, automatic=("half",)))
    GeneratorTraining.plan(generator, noise_pack(context.store), (0, 1)).run(context)
    assert in_process == ["half"]
    assert context.device == Device(CPU.torch, torch.bfloat16)


@needs_gpu
def test_stylegan_passes_on_a_gpu(context):
    check = generator_check(StyleGAN().for_size(32), phantoms(), 4, workers=1)
    assert checked(Device.pick(Gpu()), check, context.store, pytest.fail).graphs


@needs_gpu
@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
@pytest.mark.parametrize("name", ["efficientnet_b0", "vit_tiny_patch16_224"])
def test_classifiers_pass_on_a_gpu(name, optimizer, context):
    check = classifier_check(Backbone(name=name, weights="none"), Train(optimizer=optimizer), phantoms(), 4)
    device = checked(Device.pick(Gpu()), check, context.store, pytest.fail)
    assert device.graphs
    assert device.half


def waits_for_the_device(build, device):
    stepper = build(device)
    trainer = stepper.trainer
    trainer._launch = device.replayed(lambda: (trainer._step(), trainer.totals[0].item()))
    return stepper


@needs_gpu
def test_a_failed_capture_leaves_the_gpu_usable(context):
    check, said = classifier_check(TINY, Train(), phantoms(), 4), []
    broken = replace(check, build=partial(waits_for_the_device, check.build))
    device = checked(Device.pick(Gpu(half=False)), broken, context.store, said.append)
    assert (device.graphs, len(said)) == (False, 1)
    stepper = check.build(device)
    stepper.step()
    assert np.isfinite(stepper.statistics()["loss"])
