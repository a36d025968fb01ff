import numpy as np
import pytest
import torch
from torch.nn.functional import interpolate

from raybench.classify.network import Classifier
from raybench.classify.saliency import MARK, attention, fraction_inside, overlay
from raybench.classify.settings import Train
from raybench.classify.step import ClassifierTrainer
from raybench.data.phantoms import SIZE, phantom
from raybench.nn.batches import batches
from raybench.nn.inference import PIXELS_PER_BATCH
from raybench.nn.settings import Backbone
from raybench.storage.pack import Images


def untrained(name, head):
    torch.manual_seed(0)
    return Classifier(Backbone(name=name, weights="none"), head, 64, 3).eval()


def noise(channels):
    return np.random.default_rng(0).integers(0, 256, (3, 64, 64, channels), np.uint8)


def patches(tokens):
    return tokens[-16:].reshape(4, 4, -1).permute(2, 0, 1)


@pytest.fixture
def in_pairs(monkeypatch):
    monkeypatch.setitem(PIXELS_PER_BATCH, "cpu", 8 * 64**2)


@pytest.mark.parametrize(("name", "head", "channels"), [("tiny_cnn", "linear", 1), ("test_vit", "fedoruk", 3)])
def test_gradients_equal_a_backward_pass_for_each_image(context, in_pairs, name, head, channels):
    network, pixels = untrained(name, head), noise(channels)
    with torch.no_grad():
        maps, predicted = attention(network.train(), pixels, "gradient", context.device)
    assert maps.dtype == np.float32
    assert all(parameter.grad is None for parameter in network.parameters())
    for image, found, label in zip(pixels, maps, predicted, strict=True):
        x = torch.tensor(image[None], dtype=torch.float32, requires_grad=True)
        (logits,) = network.eval()(x)
        logits.max().backward()
        assert label == logits.argmax()
        np.testing.assert_allclose(found, x.grad[0].abs().amax(2), atol=1e-4 * found.max())


@pytest.mark.parametrize(
    ("name", "head", "layer", "as_maps"),
    [
        ("tiny_cnn", "linear", "features", lambda x: x),
        ("tiny_cnn", "fedoruk", "features", lambda x: x),
        ("test_mambaout", "linear", "stages", lambda x: x.permute(2, 0, 1)),
        ("test_vit", "linear", "blocks.5.norm1", patches),  # its head reads only the class token
        ("test_vit", "fedoruk", "norm", patches),
    ],
)
def test_grad_cam_equals_one_from_hooks(context, in_pairs, name, head, layer, as_maps):
    network, pixels, seen = untrained(name, head), noise(1), []
    maps, predicted = attention(network, pixels, "grad-cam", context.device)
    assert maps.max() > 0
    assert not any(each._forward_hooks for each in network.modules())
    network.body.get_submodule(layer).register_forward_hook(lambda _, __, output: seen.append(output))
    for image, found, label in zip(pixels, maps, predicted, strict=True):
        (logits,) = network(torch.tensor(image[None]))
        seen[-1].retain_grad()
        logits.max().backward()
        pairs = zip(as_maps(seen[-1].grad[0]), as_maps(seen[-1][0].detach()), strict=True)
        heat = sum((slope.mean() if head == "linear" else slope) * channel for slope, channel in pairs).clamp(min=0)
        assert label == logits.argmax()
        expected = interpolate(heat[None, None], 64, mode="bilinear")[0, 0]
        np.testing.assert_allclose(found, expected, atol=1e-3 * maps.max())


@pytest.mark.filterwarnings("error")
def test_fraction_inside():
    maps = np.array([[[1, 3], [0, 4]], [[0, 0], [0, 0]]], np.float32)
    np.testing.assert_array_equal(
        fraction_inside(maps, np.array([[[False, True], [True, False]]] * 2)), [3 / 8, np.nan]
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("channels", [1, 3])
def test_overlays(channels):
    pixels = np.full((2, 10, 10, channels), 100, np.uint8)
    maps = np.stack([np.arange(100), np.zeros(100)]).reshape(2, 10, 10).astype(np.float32)
    marked, heat = overlay(pixels, maps, "gradient"), overlay(pixels, maps, "grad-cam")
    assert (marked.shape, marked.dtype) == (heat.shape, heat.dtype) == ((2, 10, 10, 3), np.uint8)
    assert marked.reshape(-1, 3).tolist() == [[100] * 3] * 90 + [list(MARK)] * 10 + [[100] * 3] * 100
    viridis_ends = np.array([[68, 1, 84], [253, 231, 37]])
    assert heat[0, [0, 9], [0, 9]].tolist() == ((viridis_ends + 100) // 2).tolist()
    assert (heat[1] == heat[0, 0, 0]).all()


def test_attention_falls_on_the_phantoms_lesions(context):
    """Run with -s to see the figures."""
    rng, labels = np.random.default_rng(0), np.arange(800) % 4
    drawn = [phantom(label, rng) for label in labels]
    pixels, lesions = np.stack([each.pixels for each in drawn])[..., None], np.stack([each.lesions for each in drawn])
    torch.manual_seed(0)
    network = Classifier(Backbone(name="tiny_cnn", weights="none"), "linear", SIZE, 4)
    trainer = ClassifierTrainer(network, Train(batch_size=16), [Images(pixels[:600], labels[:600])], context.device)
    for step, batch in enumerate(torch.tensor(batches(0, 600, 16, steps=400, epoch=0))):
        trainer.optimizer.param_groups[0]["lr"] = 0.006 * (1 - step / 400)  # so that it settles, on any processor
        trainer.step(batch)
    ill = 600 + np.flatnonzero(labels[600:])
    area = lesions[ill].mean((1, 2))
    for method in ("gradient", "grad-cam"):
        maps, predicted = attention(network, pixels[ill], method, context.device)
        share, accuracy = fraction_inside(maps, lesions[ill]), np.mean(predicted == labels[ill])
        print(f"{method}: {share.mean():.1%} on {area.mean():.1%} of the area; above it in {np.mean(share > area):.0%}")
        assert accuracy > 0.8
        assert share.mean() > 2 * area.mean()
        assert np.mean(share > area) > 0.7
