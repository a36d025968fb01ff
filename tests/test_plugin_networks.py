"""Models and transforms from a user's file."""

import numpy as np
import pytest
import torch
from studies import noise_pack

from raybench.augment.augmenter import Augmenter
from raybench.augment.settings import Transform
from raybench.classify.memory import footprint
from raybench.classify.network import Classifier
from raybench.classify.saliency import attention
from raybench.classify.settings import Model, Train
from raybench.classify.spec import TrainingSpec
from raybench.classify.training import Training
from raybench.config import plugins
from raybench.errors import InputError
from raybench.nn.settings import Backbone
from raybench.storage.store import digest

pytestmark = pytest.mark.filterwarnings("ignore:Overwriting")

CODE = """
import albumentations
import numpy as np
import timm
from timm.models import resnet18
from torch import nn

@timm.models.register_model
def my_cnn(pretrained=False, num_classes=2, **options):
    return nn.Sequential(
        nn.Conv2d(3, 8, 3, 2), nn.ReLU(True), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, num_classes)
    )

@timm.models.register_model
def my_mlp(pretrained=False, num_classes=2, **options):
    return nn.Sequential(nn.Flatten(), nn.Linear(3 * 16 * 16, num_classes))

@timm.models.register_model
def my_mistake(pretrained=False, **options):
    return nn.Sequential(nn.Flatten(), nn.Linear(3 * 16 * 16, options["classes"]))

class Speckle(albumentations.ImageOnlyTransform):
    def apply(self, img, **params):
        return np.where(np.random.random(img.shape) < 0.1, np.uint8(255), img)
"""


@pytest.fixture(autouse=True)
def plugin():
    plugins.activate([plugins.Plugin("mine.py", CODE)])
    yield
    plugins.activate([])


@pytest.mark.parametrize("name", ["my_cnn", "my_mlp"])
def test_a_plain_module_trains_from_random_weights_and_has_saliency(name, context):
    backbone = Model.model_validate(name).backbone
    assert backbone.weights == "none"
    images = noise_pack(context.store)
    speckle = Transform.model_validate("Speckle")
    spec = TrainingSpec(backbone, Train(batch_size=8, epochs=3), images, (), images, "accuracy", None, 0, 5, speckle)
    training = Training(spec, 3, context, True)
    training.finish(lambda done: None)
    assert training.history[-1].val_loss < training.history[0].val_loss
    for method in ("gradient", "grad-cam"):
        maps, _ = attention(training.network, training.val.pixels, method, context.device)
        assert maps.shape == (len(training.val.labels), 16, 16)
        assert maps.std((1, 2)).max() > 0


def test_an_edit_to_the_file_changes_the_keys_of_what_it_defines_and_no_others():
    def keys():
        transforms = [{"OneOf": {"transforms": ["Speckle", "blur"]}}, "HorizontalFlip"]
        things = [Backbone(name="my_cnn"), Backbone(name="resnet18"), *map(Transform.model_validate, transforms)]
        return np.array([digest(thing) for thing in things])

    before = keys()
    plugins.activate([plugins.Plugin("mine.py", CODE.replace("0.1", "0.2"))])
    assert (keys() != before).tolist() == [True, False, True, False]


def test_a_transform_that_uses_numpys_global_generator_repeats():
    augment = Augmenter([("Speckle", {"p": 1})], 16)
    first, other, again = (augment(np.zeros((2, 16, 16, 1), np.uint8), seed) for seed in (1, 2, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("name", "size", "head", "message"),
    [
        ("my_mistake", 16, "linear", "mine.py, line 20: KeyError"),
        ("my_mlp", 32, "linear", "my_mlp fails on images of 32 px"),
        ("my_cnn", 16, "fedoruk", "needs a network with `forward_features`"),
    ],
)
@pytest.mark.filterwarnings("ignore:Initializing zero-element")
def test_a_model_that_cannot_work_is_refused_before_training(name, size, head, message):
    with pytest.raises(InputError, match=message):
        footprint(Backbone(name=name), Train(head=head), size, 2)


def test_a_plain_module_takes_its_weights_from_a_file(tmp_path):
    saved = Classifier(Backbone(name="my_cnn"), "linear", 16, 2).body.state_dict()
    torch.save(saved, tmp_path / "mine.pth")
    network = Classifier(Backbone(name="my_cnn", weights=str(tmp_path / "mine.pth")), "linear", 16, 2)
    torch.testing.assert_close(network.body.state_dict(), saved)
