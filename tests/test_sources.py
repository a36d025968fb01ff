import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from studies import noise_pack

from raybench.augment.offline import albumentations
from raybench.sources import kinds
from raybench.sources.added import AddedImages
from raybench.sources.classical import Classical
from raybench.sources.duplicate import Duplicate
from raybench.sources.snapshots import GeneratorTraining
from raybench.sources.source import Recipe
from raybench.sources.stylegan import StyleGAN
from raybench.storage.task import Timer

GAN = StyleGAN(kimg=0.08, snapshots=2, batch_size=4, width=128, max_width=8, latent=8).for_size(16)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("kind", [kind for kind in kinds().values() if issubclass(kind, Recipe)])
def test_every_recipe_follows_its_seed_and_leaves_real_images_alone(kind, channels):
    real = np.random.default_rng(0).integers(0, 256, (5, 16, 16, channels), np.uint8)
    real.flags.writeable = False
    drawn = kind().draw(real, 12, seed=2**62)
    assert (drawn.shape, drawn.dtype) == ((12, 16, 16, channels), np.uint8)
    assert np.array_equal(drawn, kind().draw(real, 12, seed=2**62))
    assert not np.array_equal(drawn, kind().draw(real, 12, seed=1))


def test_duplicates_are_spread_evenly():
    real = np.arange(5, dtype=np.uint8).reshape(5, 1, 1, 1)
    assert sorted(np.bincount(Duplicate().draw(real, 12, 0).ravel())) == [2, 2, 2, 3, 3]


def test_brightness_multiplies_and_borders_repeat_the_edge():
    drawn = Classical(geometry=10, zoom=0, brightness=40).draw(np.full((1, 32, 32, 1), 100, np.uint8), 300, 0)
    assert (np.ptp(drawn, axis=(1, 2, 3)) == 0).all()
    assert 59 <= drawn.min() < 65
    assert 135 < drawn.max() <= 140


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    "options", [{}, {"geometry": 0, "interpolation": "bilinear"}, {"geometry": 30, "flip": 50, "noise": 5}]
)
def test_classical_images_are_those_of_albumentations_to_the_bit(channels, options):
    source, seed = Classical(**options), 2**62 + 5
    real = np.random.default_rng(0).integers(0, 256, (7, 45, 45, channels), np.uint8)
    shift, light = source.geometry / 100, source.brightness / 100
    shear = math.degrees(math.atan(shift))
    steps = [
        albumentations.Affine(
            rotate=(-source.geometry, source.geometry),
            translate_percent=(-shift, shift),
            shear=(-shear, shear),
            scale=(1, 1 + source.zoom / 100),
            keep_ratio=True,
            interpolation={"bicubic": cv2.INTER_CUBIC, "bilinear": cv2.INTER_LINEAR}[source.interpolation],
            border_mode=cv2.BORDER_REPLICATE,
            p=1,
        ),
        albumentations.MultiplicativeNoise((1 - light, 1 + light), per_channel=False, p=1),
    ]
    if source.flip:
        steps += [albumentations.HorizontalFlip(p=0.5), albumentations.GaussNoise((0, 0.05), per_channel=False, p=1)]
    transform = albumentations.Compose(steps, seed=seed, strict=True)
    expected = [transform(image=image)["image"] for image in Duplicate().draw(real, 100, seed)]
    np.testing.assert_array_equal(source.draw(real, 100, seed), expected)


def test_zoom_is_inward_and_shift_stays_in_its_range():
    square = np.zeros((1, 100, 100, 1), np.uint8)
    square[:, 30:70, 30:70] = 200
    sides = (Classical(geometry=0, zoom=20, brightness=0).draw(square, 200, 0)[:, 50] > 100).sum(axis=(1, 2))
    assert (sides.min(), sides.max()) == (40, 48)
    moved = Classical(geometry=10, zoom=0, brightness=0).draw(square, 200, 0)[..., 0]
    for profile in (moved.sum(1), moved.sum(2)):
        assert 8.5 < np.abs(profile @ np.arange(100) / profile.sum(1) - 49.5).max() < 12.5


def test_a_generator_supplies_only_the_classes_asked_for(context):
    real = noise_pack(context.store, counts=(6, 6, 6))
    (training := GeneratorTraining.plan(GAN, real, labels=(0, 2))).run(context)
    assert [snapshot.kimg for snapshot in training.snapshots] == [0.04, 0.08]
    drawn = AddedImages(training.snapshots[0], (1, 0, 3)).draw(real.open(context.store), 0, context)
    assert (drawn.labels.tolist(), drawn.pixels.shape) == ([0, 2, 2, 2], (4, 16, 16, 1))


def test_an_interrupted_generator_resumes_to_the_same_snapshots(context, monkeypatch, tmp_path):
    other = replace(context, store=type(context.store)(str(tmp_path / "other")), checkpoints=Timer(0))
    noise_pack(other.store)
    (training := GeneratorTraining.plan(GAN, noise_pack(context.store), labels=(0, 1))).run(context)
    reported = []

    def interrupt_once(task, done):
        reported.append(round(done * 20))
        if len(reported) == 15:
            raise KeyboardInterrupt

    monkeypatch.setattr(other, "report", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        training.run(other)
    assert training.result(other.store) is None
    training.run(other)
    assert reported == [*range(1, 16), *range(15, 21)]
    for snapshot in training.snapshots:
        torch.testing.assert_close(*(w.store.weights(snapshot.key) for w in (context, other)), atol=0, rtol=0)


@pytest.mark.parametrize(("gpus", "workers"), [(0, 1), (1, 1), (3, 2), (4, 4), (16, 8)])
def test_a_generator_uses_the_most_gpus_that_can_share_its_batch(context, gpus, workers):
    assert GeneratorTraining.plan(StyleGAN(), noise_pack(context.store), (0, 1)).workers(gpus) == workers
