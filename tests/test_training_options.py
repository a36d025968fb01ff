"""Class weights, mixup, early stopping and transforms in training."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import stats
from sklearn.utils.class_weight import compute_class_weight
from studies import noise_pack
from torch.nn.functional import cross_entropy

from raybench.augment.settings import Transform
from raybench.classify.network import Classifier
from raybench.classify.settings import PLAIN, Train
from raybench.classify.spec import TrainingSpec
from raybench.classify.step import ClassifierTrainer
from raybench.classify.training import Training, mixup_lams
from raybench.hardware.device import Device
from raybench.nn.batches import batches
from raybench.nn.settings import Backbone
from raybench.sources.added import AddedImages
from raybench.sources.duplicate import Duplicate
from raybench.storage.pack import Images

TINY = Backbone(name="tiny_cnn", weights="none")
ALL = {"class_weights": "balanced", "mixup": 0.4}


@pytest.fixture
def spec(context):
    real, val = noise_pack(context.store), noise_pack(context.store, seed=1)
    return TrainingSpec(
        TINY, Train(batch_size=8), real, (AddedImages(Duplicate(), (0, 4)),), val, "accuracy", None, 7, steps=3
    )


@pytest.fixture
def parts():
    rng = np.random.default_rng(0)
    labels = [0] * 7 + [1, 2], [2, 2, 2, 1]
    return [Images(rng.integers(0, 256, (len(each), 16, 16, 1), np.uint8), np.array(each)) for each in labels]


def train(spec, epochs, context):
    training = Training(spec, epochs, context, keep_best=True)
    return training, training.finish(lambda done: None)


@pytest.mark.parametrize(
    ("options", "fed"), [({"class_weights": "balanced"}, False), ({"mixup": 1}, False), ({}, True), (ALL, True)]
)
def test_a_step_with_options_equals_a_plain_one(context, parts, options, fed):
    torch.manual_seed(0)
    network, settings = Classifier(TINY, "linear", 16, 3), Train(**PLAIN, batch_size=8, **options)
    reference, trainer = copy.deepcopy(network.body), ClassifierTrainer(network, settings, parts, context.device, fed)
    pixels, labels = np.concatenate([p.pixels for p in parts]), np.concatenate([p.labels for p in parts])
    weight = torch.tensor(compute_class_weight(settings.class_weights, classes=np.arange(3), y=labels)).float()
    pixels, labels = torch.tensor(255 - pixels if fed else pixels), torch.tensor(labels)
    inputs, stepper = (
        (pixels.permute(0, 3, 1, 2).repeat(1, 3, 1, 1) / 255 - 0.5) / 0.25,
        torch.optim.Adam(reference.parameters()),
    )
    totals = torch.zeros(2)
    lams = (0.3, 0.9, 0.6) if settings.mixup else (1, 1, 1)
    for batch, lam in zip(torch.tensor(batches(0, 13, 8, steps=3, epoch=0)), lams, strict=True):
        trainer.step(batch, pixels[batch] if fed else None, lam)
        mix = (lam, batch), (1 - lam, batch[[7, 0, 1, 2, 3, 4, 5, 6]])
        logits = reference(sum(part * inputs[which] for part, which in mix))
        loss = sum(part * cross_entropy(logits, labels[which], weight) for part, which in mix)
        stepper.zero_grad()
        loss.backward()
        stepper.step()
        accuracy = sum(part * (logits.argmax(1) == labels[which]).float().mean() for part, which in mix)
        totals += torch.stack([loss.detach(), accuracy])
    torch.testing.assert_close(trainer.totals, totals)
    torch.testing.assert_close(network.body.state_dict(), reference.state_dict(), atol=1e-4, rtol=0)


def test_options_neither_wait_for_the_device_nor_replace_the_tensors_that_a_graph_reads(parts):
    network = Classifier(TINY, "linear", 16, 3)
    trainer = ClassifierTrainer(
        network, Train(**PLAIN, batch_size=4, **ALL), parts, Device(torch.device("meta")), fed=True
    )
    tensors = {name: value for name, value in vars(trainer).items() if isinstance(value, torch.Tensor)}
    trainer.step(torch.zeros(4, dtype=torch.long, device="meta"), torch.tensor(parts[1].pixels), 0.3)
    assert all(parameter.grad.is_meta for parameter in network.parameters())
    assert all(tensor.is_meta and getattr(trainer, name) is tensor for name, tensor in tensors.items())


def test_mixup_lams_follow_their_beta_distribution():
    lams = np.concatenate([mixup_lams(0, 0.4, 100, epoch) for epoch in range(10)])
    assert len(set(lams)) == 1000
    assert stats.kstest(lams, stats.beta(0.4, 0.4).cdf).pvalue > 0.01


@pytest.mark.parametrize("patience", [1, 3])
def test_patience_stops_a_run_where_a_plain_counter_would_even_across_rounds(spec, context, patience):
    spec = replace(spec, train=Train(**PLAIN, batch_size=8, lr=0.02))
    best, waited, expected = (-1, 0), 0, []
    for epoch in train(spec, 14, context)[1].epochs:
        expected.append(epoch)
        merit = epoch.val_score, -epoch.val_loss
        best, waited = (merit, 0) if merit > best else (best, waited + 1)
        if waited == patience:
            break
    spec = replace(spec, train=Train(**PLAIN, batch_size=8, lr=0.02, patience=patience))
    _, whole = train(spec, 14, context)
    assert whole.epochs == expected
    assert whole.kept + patience == len(expected) < 13
    for epochs in (1, len(expected) - 1, 13, 14):
        training, result = train(spec, epochs, context)
        training.save()
        assert result.epochs == expected[:epochs]
    assert result == whole


@pytest.mark.parametrize("processes", [0, 1])
def test_a_run_with_every_option_resumes_to_the_same_weights(spec, context, monkeypatch, processes):
    transform = Transform.model_validate(["mixed", "trivial"])
    spec = replace(spec, train=Train(batch_size=8, **ALL), transform=transform)
    whole, expected = train(spec, 4, context)
    monkeypatch.setattr("raybench.augment.loader.processes_for", lambda device, cores: processes)
    train(spec, 2, context)[0].save()
    resumed, result = train(spec, 4, context)
    assert result == expected
    torch.testing.assert_close(resumed.trainer.state(), whole.trainer.state(), atol=0, rtol=0)


def test_a_transform_that_does_nothing_leaves_training_as_it_is(spec, context, monkeypatch):
    monkeypatch.setattr("raybench.nn.tiny.nn.ReLU", lambda inplace: torch.nn.Dropout())  # so that draws count
    idle = replace(spec, transform=Transform.model_validate("NoOp"))
    assert train(idle, 2, context)[1] == train(spec, 2, context)[1]


def test_real_and_added_images_are_drawn_anew_every_epoch(spec, context, monkeypatch):
    shown = []
    monkeypatch.setattr(ClassifierTrainer, "step", lambda self, batch, pixels, *_: shown.extend(pixels.numpy()))
    training, _ = train(replace(spec, transform=Transform.model_validate({"GaussNoise": {"p": 1}})), 2, context)
    stored = np.concatenate([part.pixels for part in training.parts])
    assert len(shown) == 2 * len(stored) == 48
    assert len(np.unique([*shown, *stored], axis=0)) == 48 + 20
