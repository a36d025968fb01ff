import copy
import shutil
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from studies import noise_pack

from raybench.classify.network import Classifier
from raybench.classify.settings import PLAIN, Train
from raybench.classify.spec import TrainingSpec, steps_per_epoch
from raybench.classify.step import ClassifierTrainer
from raybench.classify.tasks import Prediction, Run, Trial
from raybench.hardware.device import Device
from raybench.nn.batches import batches
from raybench.nn.depthwise import speed_up_depthwise
from raybench.nn.settings import Backbone
from raybench.sources.added import AddedImages
from raybench.sources.classical import Classical
from raybench.storage.pack import Images
from raybench.storage.store import digest
from raybench.storage.task import Timer

TINY = Backbone(name="tiny_cnn", weights="none")


def images(count, size, seed=0):
    rng = np.random.default_rng(seed)
    return Images(rng.integers(0, 256, (count, size, size, 1), np.uint8), rng.integers(0, 3, count))


@pytest.fixture
def spec(context):
    supply = AddedImages(Classical(), (0, 4))
    real, val = noise_pack(context.store), noise_pack(context.store, seed=1)
    return TrainingSpec(TINY, Train(batch_size=8), real, (supply,), val, "accuracy", None, seed=7, steps=3)


@pytest.mark.parametrize(
    ("optimizer", "plain"),
    [
        ("adam", lambda parameters: torch.optim.Adam(parameters, 1e-3)),
        ("rmsprop", lambda parameters: torch.optim.RMSprop(parameters, 1e-3, alpha=0.9, eps=1e-7)),
    ],
)
def test_the_fast_step_equals_a_plain_one(context, optimizer, plain):
    torch.manual_seed(0)
    network = Classifier(TINY, "linear", 16, 3)
    reference, parts = copy.deepcopy(network.body), [images(6, 16), images(3, 16, 1), images(4, 16, 2)]
    trainer = ClassifierTrainer(network, Train(**PLAIN, batch_size=8, optimizer=optimizer), parts, context.device)
    pixels = torch.tensor(np.concatenate([part.pixels for part in parts])).permute(0, 3, 1, 2).repeat(1, 3, 1, 1)
    labels, stepper = torch.tensor(np.concatenate([part.labels for part in parts])), plain(reference.parameters())
    total = 0
    for batch in torch.tensor(batches(0, 13, 8, steps=4, epoch=0)):
        trainer.step(batch)
        loss = torch.nn.functional.cross_entropy(reference((pixels[batch] / 255 - 0.5) / 0.25), labels[batch])
        stepper.zero_grad()
        loss.backward()
        stepper.step()
        total += loss.item()
    assert trainer.totals[0].item() == pytest.approx(total, rel=1e-5)
    torch.testing.assert_close(network.body.state_dict(), reference.state_dict(), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("kernel", "stride", "size"), [(5, 1, 8), (5, 2, 7), (5, 2, 4), (3, 1, 2), (3, 2, 1), (7, 1, 5)]
)
def test_depthwise_gradients_equal_pytorchs(kernel, stride, size):
    torch.manual_seed(0)
    plain = torch.nn.Conv2d(16, 16, kernel, stride, kernel // 2, groups=16)
    speed_up_depthwise(fast := copy.deepcopy(plain))
    x = torch.randn(3, 16, size, size).to(memory_format=torch.channels_last).requires_grad_()
    assert "InStrips" in fast(x).grad_fn.name()
    mine, theirs = (torch.autograd.grad(layer(x).sin().sum(), [x, *layer.parameters()]) for layer in (fast, plain))
    torch.testing.assert_close(mine, theirs, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "head", "optimizer"), [("efficientnet_b0", "linear", "adam"), ("inception_v3", "fedoruk", "rmsprop")]
)
def test_a_step_neither_waits_for_its_device_nor_leaves_it(name, head, optimizer):
    """The meta device holds no values, so reading one fails, and so does mixing in a tensor from elsewhere."""
    network = Classifier(Backbone(name=name, weights="none"), head, 75, 3).train()
    parts = [images(4, 75), images(2, 75)]
    trainer = ClassifierTrainer(
        network, Train(**PLAIN, batch_size=4, optimizer=optimizer), parts, Device(torch.device("meta"))
    )
    trainer.step(torch.zeros(4, dtype=torch.long, device="meta"))
    assert all(parameter.grad.is_meta for parameter in network.parameters())
    assert all(tensor.is_meta for tensor in trainer.state().values())


def test_the_papers_head():
    network = Classifier(Backbone(name="efficientnet_b0", weights="none"), "fedoruk", 128, 4)
    assert [tuple(p.shape) for p in network.head.parameters()][::2] == [(10, 4 * 4 * 1280), (20, 10), (4, 20)]
    assert [type(layer).__name__ for layer in network.head][2::2] == ["ELU", "ELU"]


def test_weights_come_from_a_file_and_count_by_content(tmp_path):
    published = timm.create_model("test_resnet")
    save_file(published.state_dict(), tmp_path / "a.safetensors")
    shutil.copy(tmp_path / "a.safetensors", tmp_path / "b.safetensors")
    a, b = (Backbone(name="test_resnet", weights=str(tmp_path / f"{name}.safetensors")) for name in "ab")
    assert torch.equal(Classifier(a, "linear", 32, 3).body.conv1[0].weight, published.conv1[0].weight)
    assert digest(a) == digest(b)
    save_file(timm.create_model("test_resnet").state_dict(), tmp_path / "b.safetensors")
    assert digest(a) != digest(b)


def test_batches_show_every_image_once_before_any_twice():
    stream = np.concatenate([batches(3, 10, 4, steps=3, epoch=epoch).ravel() for epoch in range(5)])
    assert np.sort(stream.reshape(6, 10)).tolist() == [list(range(10))] * 6
    assert len({tuple(shuffle) for shuffle in stream.reshape(6, 10)}) == 6


@pytest.mark.parametrize(
    ("train", "steps"), [({}, 3), ({"effort": "per-scenario", "batch_size": 4}, 6), ({"min_steps": 250}, 10)]
)
def test_steps_per_epoch(train, steps):
    assert steps_per_epoch(Train(**{"batch_size": 8} | train), whole=20, own=24) == steps


def test_a_round_continues_its_checkpoint_to_the_same_result(spec, context, monkeypatch):
    whole = Trial(spec, 4, continues=False)
    whole.run(context)
    expected = whole.result(context.store)
    Trial(spec, 1, continues=True).run(context)
    steps = []
    monkeypatch.setattr(
        ClassifierTrainer, "step", lambda *given, step=ClassifierTrainer.step: steps.append(step(*given))
    )
    whole.run(context)
    assert replace(whole.result(context.store), seconds=0) == replace(expected, seconds=0)
    assert len(steps) == 3 * spec.steps


@pytest.mark.parametrize("damaged", [False, True])
def test_an_interrupted_run_ends_with_the_same_weights(spec, context, monkeypatch, tmp_path, damaged):
    run = Run(spec, 5)
    run.run(context)
    expected, weights = run.result(context.store).epochs, context.store.weights(run.key)

    def interrupt(task, done):
        if done > 0.7:
            raise KeyboardInterrupt

    context.checkpoints = Timer(0)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(context, "report", interrupt)
        run.run(context)
    (checkpoint,) = tmp_path.glob("store/scratch/course/*")
    if damaged:
        checkpoint.write_bytes(checkpoint.read_bytes()[:-100])
    run.run(context)
    assert run.result(context.store).epochs == expected
    torch.testing.assert_close(context.store.weights(run.key), weights, atol=0, rtol=0)
    assert not checkpoint.exists()


def test_predictions_come_from_the_best_epochs_weights(spec, context):
    run = Run(replace(spec, train=Train(**PLAIN, batch_size=8, lr=0.05, head="fedoruk")), 8)
    run.run(context)
    assert run.result(context.store).kept < 8
    (again := Prediction(run, spec.val)).run(context)
    assert np.array_equal(*(context.store.array(task.key, "probabilities") for task in (run, again)))
