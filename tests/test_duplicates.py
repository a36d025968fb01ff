"""Different images must not be joined, however smooth, small or empty they are, while their copies still are."""

import io

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageFilter
from studies import real_data

from raybench.data.duplicates import MAX_CHAIN, duplicate_pairs, fingerprint, join, thumbnail


def pairs_of(images):
    return duplicate_pairs(np.stack([fingerprint(image, thumbnail(image)) for image in images])).tolist()


def largest_set(pairs, count):
    return np.unique(join([str(n) for n in range(count)], np.array(pairs)), return_counts=True)[1].max()


def altered(image, how):
    if how == 0:
        return image.resize((image.width * 3 // 4,) * 2)
    if how == 1:
        return ImageEnhance.Brightness(image).enhance(1.2)
    image.save(file := io.BytesIO(), "JPEG", quality=75)
    return Image.open(file)


def on_canvas(image, side, canvas, level=0):
    padded = Image.new("L", (canvas, canvas), level)
    padded.paste(image.resize((side, side)), ((canvas - side) // 2,) * 2)
    return padded


@pytest.fixture(scope="module")
def chests():
    return [Image.open(file).convert("L") for file in sorted(real_data("radiography/Normal/images").iterdir())[:200]]


@pytest.mark.parametrize(("size", "surround", "noise"), [(28, 0, 1), (28, 20, 6), (112, 20, 1)])
def test_smooth_eyes_are_not_joined_but_an_exact_copy_is(size, surround, noise):
    rng = np.random.default_rng(0)
    y, x = np.mgrid[-1:1:112j, -1:1:112j]
    eyes = []
    for _ in range(30):
        disc = np.exp(-((x - rng.choice([-0.75, 0.75])) ** 2 + (y - rng.uniform(-0.2, 0.2)) ** 2) / 0.01)
        light = rng.normal((1 - 0.35 * (x**2 + y**2) + 0.05 * disc) * rng.uniform(120, 170), noise)
        eyes.append(Image.fromarray(np.where(np.hypot(x, y) < 0.97, light, surround).astype(np.uint8)))
    assert pairs_of([eye.resize((size, size)) for eye in [*eyes, eyes[3]]]) == [[3, 30]]


@pytest.mark.parametrize("level", [0, 100, 255])
def test_small_x_rays_on_a_plain_canvas_are_joined_to_their_copies_alone(chests, level):
    images = [on_canvas(image, 64, 256, level) for image in chests]
    pairs = pairs_of(images + [altered(image, n % 3) for n, image in enumerate(images[:60])])
    assert set(np.diff(pairs).flat) == {200}
    assert len(pairs) >= 57


@pytest.mark.parametrize(
    "spoil",
    [
        lambda image: image.resize((8, 8)),
        lambda image: image.filter(ImageFilter.GaussianBlur(8)),
        lambda image: on_canvas(image, 32, 512),
    ],
)
def test_x_rays_with_little_detail_left_are_not_joined(chests, spoil):
    assert pairs_of(map(spoil, chests)) == []


def test_blank_slices_do_not_link_their_patients():
    assert pairs_of([Image.new("L", (64, 64), level) for level in (0, 0, 0, 90, 90)]) == []


def test_a_chain_of_neighbouring_slices_does_not_become_one_group():
    layers = np.random.default_rng(0).normal(0, 5, (100, 32, 32))
    slices = np.stack([128 + layers[n : n + 40].sum(0) for n in range(60)]).clip(0, 255).astype(np.uint8)
    pairs = duplicate_pairs(slices)
    assert len(pairs) > 40
    assert largest_set(pairs, len(slices)) <= MAX_CHAIN


def test_many_copies_of_one_picture_are_one_group():
    rng = np.random.default_rng(0)
    copies = rng.normal(rng.uniform(60, 200, (32, 32)), 3, (40, 32, 32)).astype(np.uint8)
    assert largest_set(duplicate_pairs(copies), len(copies)) == 40


def test_thousands_of_images_in_one_frame_are_not_refused_and_their_copies_are_found(monkeypatch):
    monkeypatch.setattr("raybench.data.duplicates.MAX_PAIRS", 1000)
    inside = np.hypot(*np.mgrid[-1:1:32j, -1:1:32j]) < 0.9
    eyes = np.random.default_rng(0).normal(180, 3, (300, 32, 32)) * inside
    pairs = duplicate_pairs(np.concatenate([eyes, 0.9 * eyes[:20]]).round().astype(np.uint8))
    assert pairs.tolist() == [[n, 300 + n] for n in range(20)]
