import io

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageFilter, ImageOps
from studies import real_data

from raybench.data import duplicates
from raybench.data.duplicates import SAME, detail, duplicate_pairs, thumbnail
from raybench.data.phantoms import phantom
from raybench.errors import InputError
from raybench.quality import copies
from raybench.quality.copies import nearest


def recompressed(image):
    image.save(file := io.BytesIO(), "JPEG", quality=75)
    return Image.open(file)


def noisy(image):
    pixels = np.random.default_rng(0).normal(image, 5)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


ALTERATIONS = [
    Image.Image.copy,
    lambda image: image.resize((image.width * 3 // 4,) * 2).resize(image.size),
    recompressed,
    lambda image: ImageEnhance.Brightness(image).enhance(1.2),
    lambda image: image.filter(ImageFilter.GaussianBlur(0.5)),
    noisy,
    ImageOps.mirror,
]


def planted(images):
    return [ALTERATIONS[n % len(ALTERATIONS)](image) for n, image in enumerate(images)]


def stack(images):
    return np.stack([np.atleast_3d(image) for image in images])


def found_and_false(images, real):
    """The share of planted copies of the first `real` images that are traced, and the others called copies."""
    places, copied = nearest(stack(planted(images[:70]) + images[real:]), stack(images[:real]))
    return np.mean(copied[:70] & (places[:70] == np.arange(70))), copied[70:].sum()


@pytest.fixture(scope="module")
def phantoms():
    return [Image.fromarray(phantom(n % 4, np.random.default_rng(n)).pixels) for n in range(300)]


@pytest.fixture(scope="module")
def chests():
    """X-rays of different patients, and their masks."""
    files = sorted(real_data("radiography/Normal/images").iterdir())[:240]
    images = [Image.open(file).convert("L") for file in files]
    return images, [Image.open(file.parents[1] / "masks" / file.name).convert("1").resize((160, 160)) for file in files]


@pytest.mark.parametrize("size", [28, 64, 128])
@pytest.mark.parametrize("view", ["full", "masked", "one outline"])
def test_copies_of_x_rays_are_found_and_other_patients_are_not(chests, size, view):
    images, masks = chests
    if view != "full":
        masks = masks if view == "masked" else masks[:1] * len(masks)
        black = Image.new("L", images[0].size)
        images = [Image.composite(x, black, mask).crop(mask.getbbox()) for x, mask in zip(images, masks, strict=True)]
    found, false = found_and_false([image.resize((size, size)) for image in images], real=160)
    assert found >= (0.9 if size == 28 else 0.98)
    assert false == 0


@pytest.mark.parametrize("colour", [False, True])
def test_phantoms_look_alike_but_are_no_copies(phantoms, colour, monkeypatch):
    monkeypatch.setattr(copies, "BLOCK", 64)
    images = [ImageOps.colorize(image, "navy", "orange") for image in phantoms] if colour else phantoms
    found, false = found_and_false(images, real=200)
    assert found >= 0.95
    assert false == 0


def test_a_picture_that_is_often_among_the_real_ones_can_be_copied(phantoms):
    real = stack(phantoms[:1] * 20 + phantoms[1:50])
    assert nearest(stack([noisy(phantoms[0])]), real)[1].all()
    assert nearest(stack([noisy(phantoms[0])]), real[:1])[1].all()


@pytest.mark.parametrize("size", [16, 256])
def test_exact_copies_are_found_at_any_size(phantoms, size):
    real = stack([image.resize((size, size)) for image in phantoms[:20]])
    places, copied = nearest(real[::-1], real)
    assert (places.tolist(), copied.all()) == (list(range(20))[::-1], True)


def test_drawings_without_texture_are_told_by_their_outline():
    dots = (np.random.default_rng(0).random((20, 32, 32, 1)) < 0.1).astype(np.uint8) * 255
    assert nearest(dots, dots[:10])[1].tolist() == [True] * 10 + [False] * 10


def test_blank_images_copy_nothing_and_lie_nearest_to_their_like(phantoms):
    blanks = np.ones((3, 64, 64, 1), np.uint8) * np.uint8([0, 90, 255])[:, None, None, None]
    places, copied = nearest(blanks, np.concatenate([blanks, stack(phantoms[:9])]))
    assert (places.tolist(), copied.any()) == ([0, 1, 2], False)


def test_other_images_get_the_neighbour_with_the_nearest_pixels(monkeypatch):
    monkeypatch.setattr(copies, "BLOCK", 16)
    made, real = np.random.default_rng(0).integers(0, 256, (2, 40, 16, 16, 3), np.uint8)
    places, copied = nearest(made, real)
    assert np.array_equal(places, np.square(made[:, None] - real.astype(int)).sum((2, 3, 4)).argmin(1))
    assert not copied.any()


def test_empty_and_unlike_sets(phantoms):
    real = stack(phantoms[:3])
    assert [len(result) for result in nearest(real[:0], real)] == [0, 0]
    with pytest.raises(InputError, match="no real images"):
        nearest(real, real[:0])
    with pytest.raises(InputError, match="cannot be compared"):
        nearest(real[:, :32, :32], real)


@pytest.mark.parametrize("framed", [False, True])
def test_near_duplicates_of_x_rays_are_found_and_other_patients_are_not(chests, framed):
    images, masks = chests
    if framed:
        images = [Image.composite(image, Image.new("L", image.size), masks[0]) for image in images]
    altered = [ALTERATIONS[1 + n % 3](image) for n, image in enumerate(images)]
    pairs = duplicate_pairs(np.stack([thumbnail(image) for image in images + altered]))
    assert len(pairs) >= 0.95 * len(images)
    assert set(np.diff(pairs).flat) == {len(images)}


@pytest.mark.parametrize("bits", [2, 12, 16])
def test_hashing_finds_the_duplicates_that_comparing_all_pairs_does(bits, monkeypatch):
    monkeypatch.setattr(duplicates, "FEWEST_BITS", bits)
    monkeypatch.setattr(duplicates, "BLOCK", 16)
    rng = np.random.default_rng(0)
    pictures = rng.uniform(60, 200, (100, 32, 32))[[*range(100), *range(50), *[0] * 30]]
    thumbnails = rng.normal(pictures, 6).astype(np.uint8)
    details = detail(thumbnails)
    expected = np.argwhere(np.triu(details @ details.T >= SAME, 1))
    assert len(expected) > 500
    assert np.array_equal(duplicate_pairs(thumbnails), expected)


def test_countless_near_duplicates_are_refused(monkeypatch):
    monkeypatch.setattr(duplicates, "MAX_PAIRS", 100)
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match="copies of one picture"):
        duplicate_pairs(rng.normal(rng.uniform(60, 200, (32, 32)), 1, (20, 32, 32)).astype(np.uint8))
