"""The five backbones of Loey et al. No test here goes online."""

from pathlib import Path
from urllib.error import URLError

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torchvision import models

from raybench.classify.network import Classifier, restore
from raybench.classify.settings import Train
from raybench.classify.step import Learner
from raybench.errors import InputError
from raybench.hardware.device import Device
from raybench.nn.backbones import create
from raybench.nn.classics import GoogLeNet
from raybench.nn.inference import infer
from raybench.nn.settings import Backbone
from raybench.storage.pack import Images

DROPOUT = {"alexnet": [0.5, 0.5], "googlenet": [0.2], "vgg16": [0.5, 0.5], "vgg19": [0.5, 0.5], "resnet50": []}
IMAGES = Images(np.random.default_rng(0).integers(0, 256, (2, 64, 64, 3), np.uint8), np.array([0, 1]))


@pytest.fixture(autouse=True)
def requests(monkeypatch, tmp_path):
    """An empty cache, and a host that cannot be reached. Gives the addresses that were asked for."""
    asked = []

    def refuse(url, *_, **__):
        asked.append(url)
        raise URLError("unreachable")

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(torch.hub, "download_url_to_file", refuse)
    return asked


@pytest.fixture(scope="module")
def googlenet():
    """As torchvision builds it for its published weights, here with random ones that keep signals alive."""
    torch.manual_seed(0)
    network = models.GoogLeNet(transform_input=True, init_weights=False).eval()
    for layer in network.modules():
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight)
    return network


def as_imagenet(pixels):
    mean, std = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
    return ((torch.tensor(pixels) / 255 - mean) / std).permute(0, 3, 1, 2)


@pytest.mark.parametrize(
    ("name", "head"), [*((name, "linear") for name in DROPOUT), ("alexnet", "fedoruk"), ("vgg16", "fedoruk")]
)
def test_each_takes_a_step_at_64_px_with_its_own_dropout(name, head):
    """On the meta device, as VGG's real step takes seconds."""
    with torch.device("meta"):
        network = Classifier(Backbone(name=name, weights="none"), head, 64, 2).train()
    assert [each.p for each in network.modules() if isinstance(each, torch.nn.Dropout) and each.p] == DROPOUT[name]
    learner = Learner(network, Train(batch_size=2), [IMAGES], Device(torch.device("meta")))
    learner.optimizer.step = lambda: None  # slow without values, and the same for any network
    learner.step(torch.zeros(2, dtype=torch.long, device="meta"))
    first, *_, last = network.parameters()
    assert (first.grad.shape, last.grad.shape) == (first.shape, (2,))


@pytest.mark.parametrize("head", ["linear", "fedoruk"])
def test_cached_googlenet_weights_act_as_in_torchvision_and_survive_training_and_storing(
    googlenet, head, requests, tmp_path, worker
):
    (cache := tmp_path / "hub" / "checkpoints").mkdir(parents=True)
    torch.save(googlenet.state_dict(), cache / Path(GoogLeNet.url).name)
    network, seen = Classifier(Backbone(name="googlenet"), head, 64, 2).eval(), []
    assert not requests
    with torch.no_grad(), googlenet.inception5b.register_forward_hook(lambda _, __, output: seen.append(output)):
        googlenet(as_imagenet(IMAGES.pixels))
        features = network.features(torch.tensor(IMAGES.pixels))
        torch.testing.assert_close(features, seen[0], atol=1e-4, rtol=1e-4)
        torch.testing.assert_close(network.classify(features), network(torch.tensor(IMAGES.pixels)))

    Learner(network.train(), Train(batch_size=2), [IMAGES], worker.device).step(torch.arange(2))
    assert not torch.equal(network.body.conv1.conv.weight, googlenet.conv1.conv.weight)
    worker.store.write("run/a", {}, weights=network.state_dict())
    again = restore("googlenet", head, 64, 2, worker.store.weights("run/a"), worker.device)
    assert not again.training
    assert torch.equal(*(infer(each, IMAGES.pixels, worker.device) for each in (network, again)))


def test_alexnet_from_a_file_acts_as_in_torchvision(tmp_path):
    published = models.AlexNet().eval()
    save_file(published.state_dict(), tmp_path / "a.safetensors")
    network = Classifier(Backbone(name="alexnet", weights=str(tmp_path / "a.safetensors")), "linear", 64, 2).eval()
    published.classifier[6], pixels = network.body.classifier[6], torch.tensor(IMAGES.pixels)
    for logits in (network(pixels), network.classify(network.features(pixels))):
        torch.testing.assert_close(logits, published(as_imagenet(IMAGES.pixels)), atol=1e-6, rtol=0)


@pytest.mark.parametrize("name", ["alexnet", "googlenet"])
def test_weights_that_cannot_be_had_are_refused_with_advice(name, requests, tmp_path):
    save_file({"other": torch.zeros(1)}, tmp_path / "other.safetensors")
    with torch.device("meta"):
        with pytest.raises(InputError, match=rf"'{name}' are not cached .*{name}.*\.pth .*`weights: none`"):
            create(Backbone(name=name), 64)
        with pytest.raises(InputError, match=f"other.safetensors does not hold weights for {name}"):
            create(Backbone(name=name, weights=str(tmp_path / "other.safetensors")), 64)
    assert requests == [models.get_model_weights(name).DEFAULT.url]
    with pytest.raises(InputError, match=f"did you mean '{name}'"):
        create(Backbone(name=name[:-1]), 64)
