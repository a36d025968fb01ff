"""Optimisers, the schedule, label smoothing, a frozen backbone, the head's start and the kept epoch."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from studies import noise_pack
from torch.nn.functional import cross_entropy
from torch.optim import lr_scheduler

from raybench.classify.network import initialise
from raybench.classify.settings import PLAIN, Train
from raybench.classify.spec import TrainingSpec
from raybench.classify.step import ClassifierTrainer, default_lr
from raybench.classify.training import Training, cosine
from raybench.hardware.device import Device
from raybench.nn.settings import Backbone
from raybench.storage.store import digest

TINY = Backbone(name="tiny_cnn", weights="none")
REFERENCES = {
    "adamw": torch.optim.AdamW,
    "adam": torch.optim.Adam,
    "sgd": lambda groups, lr: torch.optim.SGD(groups, lr, momentum=0.9, nesterov=True),
    "rmsprop": lambda groups, lr: torch.optim.RMSprop(groups, lr, alpha=0.9, eps=1e-7),
}


@pytest.fixture
def spec(context):
    real, val = noise_pack(context.store), noise_pack(context.store, seed=1)
    return TrainingSpec(TINY, Train(batch_size=8, epochs=4), real, (), val, "accuracy", None, 7, steps=5)


def trained(spec, epochs, context):
    training = Training(spec, epochs, context, True)
    return training, training.finish(lambda done: None)


def pytorchs_schedule(optimizer):
    """For 20 steps, of which 2 warm up."""
    warm_up = lr_scheduler.LinearLR(optimizer, start_factor=0.5, total_iters=1)
    return lr_scheduler.SequentialLR(optimizer, [warm_up, lr_scheduler.CosineAnnealingLR(optimizer, 18)], [2])


@pytest.mark.parametrize("optimizer", REFERENCES)
def test_scheduled_steps_with_decay_and_smoothing_equal_a_plain_loop(optimizer, spec, context):
    torch.manual_seed(0)
    train = Train(batch_size=8, optimizer=optimizer, lr=0.002, weight_decay=0.5, label_smoothing=0.2, schedule="cosine")
    network, images = initialise(TINY, train, 16, 2), spec.real.open(context.store)
    reference, trainer = copy.deepcopy(network), ClassifierTrainer(network, train, [images], context.device)
    matrices = [each for each in reference.parameters() if each.ndim > 1]
    vectors = [each for each in reference.parameters() if each.ndim == 1]
    plain = REFERENCES[optimizer](
        [{"params": matrices, "weight_decay": 0.5}, {"params": vectors, "weight_decay": 0}], 0.002
    )
    schedule = pytorchs_schedule(plain)
    for step in range(20):
        assert 0.002 * cosine(step, 20) == pytest.approx(schedule.get_last_lr()[0])
        batch = torch.randperm(len(images.labels))[:8]
        trainer.step(batch, lr_factor=cosine(step, 20))
        plain.zero_grad()
        logits = reference(torch.tensor(images.pixels)[batch])
        cross_entropy(logits, torch.tensor(images.labels)[batch], label_smoothing=0.2).backward()
        plain.step()
        schedule.step()
    torch.testing.assert_close(network.state_dict(), reference.state_dict(), atol=2e-4, rtol=0)


@pytest.mark.parametrize("options", [*({"optimizer": each} for each in REFERENCES), {"freeze": True}, {"keep": "best"}])
def test_a_scheduled_run_resumes_to_the_bit(options, spec, context):
    spec = replace(spec, train=Train(batch_size=8, epochs=4, weight_decay=0.1, schedule="cosine", **options))
    whole, expected = trained(spec, 4, context)
    trained(spec, 1, context)[0].save()
    resumed, result = trained(spec, 4, context)
    assert result == expected
    assert resumed.trainer.lr < 0.01 * result.lr
    torch.testing.assert_close(resumed.trainer.state(), whole.trainer.state(), atol=0, rtol=0)
    torch.testing.assert_close(resumed.best_weights, whole.best_weights, atol=0, rtol=0)


def test_the_last_epoch_is_kept_though_an_earlier_one_was_better(spec, context):
    options = {"batch_size": 8, "epochs": 8, "lr": 0.05, "head": "fedoruk"}
    _, best = trained(replace(spec, train=Train(**options, keep="best")), 8, context)
    training, last = trained(replace(spec, train=Train(**options, keep="last")), 8, context)
    assert best.kept < last.kept == 8
    assert last.loss == best.epochs[-1].val_loss
    torch.testing.assert_close(training.best_weights, training.network.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize("head", ["linear", "fedoruk"])
def test_a_frozen_backbone_keeps_its_weights_and_statistics(head, spec, context):
    training = Training(replace(spec, train=Train(batch_size=8, epochs=2, freeze=True, head=head)), 2, context, True)
    before = copy.deepcopy(training.network.state_dict())
    training.finish(lambda done: None)
    changed = {name for name, after in training.network.state_dict().items() if not torch.equal(after, before[name])}
    assert changed == {name for name in before if "head." in name}


@pytest.mark.parametrize("name", ["tiny_cnn", "test_efficientnet", "test_vit", "test_convnext"])
def test_a_head_that_starts_at_zero_finds_all_classes_equally_likely(name):
    network = initialise(Backbone(name=name, weights="none"), Train(head_init="zero"), 32, 3)
    assert not network(torch.randint(256, (2, 32, 32, 1))).any()
    assert sum(not parameter.any() for parameter in network.parameters() if parameter.ndim > 1) == 1


@pytest.mark.parametrize(("name", "low"), [("test_resnet", False), ("test_vit", True), ("test_convnext", True)])
def test_only_pretrained_networks_without_batch_norm_get_a_low_rate(name, low):
    network = initialise(Backbone(name=name, weights="none"), Train(), 32, 2)
    assert default_lr(network, Train()) == 1e-3
    network.pretrained = True
    assert (default_lr(network, Train()) <= 1e-4) == low
    assert default_lr(network, Train(freeze=True)) >= 1e-3


def test_a_scheduled_step_never_waits_for_its_device(spec, context, monkeypatch):
    """The meta device lacks the fused kernel that takes the rate as a tensor, so that is only watched."""
    rates = []
    monkeypatch.setattr(torch, "_fused_adamw_", lambda *_, lr, **__: rates.append(lr))
    train = Train(batch_size=4, weight_decay=0.1)
    trainer = ClassifierTrainer(
        initialise(TINY, train, 16, 2), train, [spec.real.open(context.store)], Device(torch.device("meta"))
    )
    trainer.step(torch.zeros(4, dtype=torch.long, device="meta"), lr_factor=0.5)
    assert [rate is trainer.lr for rate in rates] == [True, True]


def test_settings_that_are_off_leave_the_key_of_format_2():
    plain = Train(**PLAIN, optimizer="adam", lr=0.001)
    assert digest(plain) == digest({"batch_size": 32, "lr": 0.001, "optimizer": "adam", "head": "linear"})
    on = {"weight_decay": 0.1, "schedule": "cosine", "label_smoothing": 0.1, "keep": "last", "freeze": True}
    others = [plain.at({name: value}) for name, value in (on | {"head_init": "zero", "lr": None}).items()]
    assert len(np.unique([digest(each) for each in (plain, *others)])) == 8


def test_the_length_of_a_run_counts_only_with_a_schedule():
    for schedule, same in (("constant", True), ("cosine", False)):
        assert (digest(Train(schedule=schedule, epochs=3)) == digest(Train(schedule=schedule, epochs=9))) == same
