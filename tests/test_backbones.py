"""Backbones and their weights. No test here goes online: the hub is a server on loopback."""

import json
import threading
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.error import URLError

import numpy as np
import pytest
import timm
import torch
from huggingface_hub import constants
from safetensors.torch import save, save_file
from torchvision import models

from raybench.classify.network import Classifier, restore
from raybench.classify.settings import Train
from raybench.classify.step import ClassifierTrainer
from raybench.errors import InputError
from raybench.hardware.device import Device
from raybench.nn.backbones import create
from raybench.nn.inference import infer
from raybench.nn.settings import VERSIONS, Backbone
from raybench.storage.pack import Images
from raybench.storage.store import digest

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
    trainer = ClassifierTrainer(network, Train(batch_size=2), [IMAGES], Device(torch.device("meta")))
    trainer.optimizer.step = lambda: None  # slow without values, and the same for any network
    trainer.step(torch.zeros(2, dtype=torch.long, device="meta"))
    first, *_, last = network.parameters()
    assert (first.grad.shape, last.grad.shape) == (first.shape, (2,))


@pytest.mark.parametrize("head", ["linear", "fedoruk"])
def test_cached_googlenet_weights_act_as_in_torchvision_and_survive_training_and_storing(
    googlenet, head, requests, tmp_path, context
):
    (cache := tmp_path / "hub" / "checkpoints").mkdir(parents=True)
    torch.save(googlenet.state_dict(), cache / Path(models.GoogLeNet_Weights.DEFAULT.url).name)
    network, seen = Classifier(Backbone(name="googlenet"), head, 64, 2).eval(), []
    assert not requests
    with torch.no_grad(), googlenet.inception5b.register_forward_hook(lambda _, __, output: seen.append(output)):
        googlenet(as_imagenet(IMAGES.pixels))
        features = network.features(torch.tensor(IMAGES.pixels))
        torch.testing.assert_close(features, seen[0], atol=1e-4, rtol=1e-4)
        torch.testing.assert_close(network.classify(features), network(torch.tensor(IMAGES.pixels)))

    ClassifierTrainer(network.train(), Train(batch_size=2), [IMAGES], context.device).step(torch.arange(2))
    assert not torch.equal(network.body.conv1.conv.weight, googlenet.conv1.conv.weight)
    context.store.write("run/a", {}, weights=network.state_dict())
    again = restore("googlenet", head, 64, 2, context.store.weights("run/a"), context.device)
    assert not again.training
    assert torch.equal(*(infer(each, IMAGES.pixels, context.device) for each in (network, again)))


def test_alexnet_from_a_file_acts_as_in_torchvision(tmp_path):
    published = models.AlexNet().eval()
    save_file(published.state_dict(), tmp_path / "a.safetensors")
    network = Classifier(Backbone(name="alexnet", weights=str(tmp_path / "a.safetensors")), "linear", 64, 2).eval()
    published.classifier[6], pixels = network.body.classifier[6], torch.tensor(IMAGES.pixels)
    for logits in (network(pixels), network.classify(network.features(pixels))):
        torch.testing.assert_close(logits, published(as_imagenet(IMAGES.pixels)), atol=1e-6, rtol=0)


@pytest.mark.parametrize("name", ["alexnet", "googlenet"])
def test_weights_that_cannot_be_had_are_refused_with_advice(name, requests):
    with pytest.raises(InputError, match=rf"'{name}' are not cached .*{name}.*\.pth .*`weights: none`"):
        create(Backbone(name=name), 64)
    assert requests == [models.get_model_weights(name).DEFAULT.url]
    with pytest.raises(InputError, match=f"did you mean '{name}'"):
        create(Backbone(name=name[:-1]), 64)


@pytest.mark.parametrize("name", ["test_resnet", "tiny_cnn"])
def test_the_weights_of_another_network_are_refused(name, tmp_path):
    save_file(timm.create_model("test_vit").state_dict(), tmp_path / "other.safetensors")
    with pytest.raises(InputError, match=f"other.safetensors does not hold weights for {name}"):
        create(Backbone(name=name, weights=str(tmp_path / "other.safetensors")), 64, num_classes=2)


def test_a_backbones_version_changes_its_key_alone(monkeypatch):
    plain = {"name": "resnet18.a1_in1k", "weights": "pretrained"}
    monkeypatch.setitem(VERSIONS, "resnet34", 2)
    assert digest(Backbone(**plain)) == digest(plain)
    monkeypatch.setitem(VERSIONS, "resnet18", 2)
    assert digest(Backbone(**plain)) != digest(plain)


def test_a_transformer_sees_the_border_that_its_patches_do_not_fill(context):
    backbone = Backbone(name="vit_tiny_patch16_224", weights="none")
    pixels = torch.zeros(2, 20, 20, 1, dtype=torch.uint8)
    pixels[1, -3:] = 255
    for whole_patches in (True, False):  # weights of format 2 were trained without that border
        network = Classifier(backbone, "linear", 20, 2, whole_patches).eval()
        logits = restore(backbone.name, "linear", 20, 2, network.state_dict(), context.device)(pixels)
        torch.testing.assert_close(logits, network(pixels))
        assert torch.allclose(*logits) != whole_patches


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A model hub that holds `lab/net`, and answers 429 to its first `busy` requests."""
    network = timm.create_model("test_resnet", num_classes=5)
    config = {
        "architecture": "test_resnet",
        "num_classes": 5,
        "pretrained_cfg": {"mean": [0.1] * 3, "classifier": "fc"},
    }
    files = {"config.json": json.dumps(config).encode(), "model.safetensors": save(network.state_dict())}
    state = SimpleNamespace(network=network, busy=0, requests=0, files=files)

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            state.requests += 1
            body = files.get(Path(self.path).name, b"") if self.path.startswith("/lab/net/") else b""
            body = b"" if state.requests <= state.busy else body
            self.send_response(429 if state.requests <= state.busy else 200 if body else 404)
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", sha256(body).hexdigest())
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr("time.sleep", lambda seconds: None)
        yield state
        server.shutdown()


def test_a_model_on_a_busy_hub_is_waited_for_and_downloaded_once(hub):
    hub.busy = 20
    backbone = Backbone(name="hf-hub:lab/net")
    network = Classifier(backbone, "linear", 32, 2)
    assert torch.equal(network.body.conv1[0].weight, hub.network.conv1[0].weight)
    assert list(network.body.pretrained_cfg["mean"]) == [0.1] * 3
    assert network(torch.zeros(2, 32, 32, 1)).shape == (2, 2)
    asked = hub.requests
    Classifier(backbone, "linear", 32, 2)
    assert hub.requests == asked > hub.busy


def test_what_the_hub_cannot_give_is_refused_with_the_cause(hub):
    with pytest.raises(InputError, match="HTTP 404"):
        create(Backbone(name="hf-hub:lab/typo"), 32)
    assert hub.requests <= 2
    with pytest.raises(InputError, match="write hf-hub:lab/net"):
        create(Backbone(name="lab/net"), 32)
    hub.files["config.json"] = b'{"architectures": ["Dinov2Model"]}'
    with pytest.raises(InputError, match="is not a timm model"):
        create(Backbone(name="hf-hub:lab/net"), 32)
    hub.busy = 10**6
    with pytest.raises(InputError, match="HTTP 429"):
        create(Backbone(name="hf-hub:lab/other"), 32)
