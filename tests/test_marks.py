"""The detector of annotation marks, on planted symbols and on model-labelled X-rays."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw, ImageFont
from studies import HERE, real_data

from raybench.data.duplicates import duplicate_pairs, join, thumbnail
from raybench.data.images import cut
from raybench.data.marks import SIZE, mark_score
from raybench.data.phantoms import phantom

LABELS = pd.read_csv(HERE / "data" / "marks.csv")
ORIGINAL = 299


def flagged(image, mask):
    return mark_score(cut(image, mask, SIZE, False)[..., 0]) >= 1


def chests():
    for n in range(20):
        drawn = phantom(n % 4, np.random.default_rng(n))
        image = Image.fromarray(drawn.pixels).resize((ORIGINAL, ORIGINAL), Image.Resampling.BICUBIC)
        yield image, Image.fromarray(drawn.lungs)


def xray(path):
    return Image.open(path).convert("L"), Image.open(path.parents[1] / "masks" / path.name).convert("L")


def point(image, mask, across, down):
    """The place in the image that lies these fractions into the crop."""
    left, top, right, bottom = np.array(mask.getbbox()) * image.width / mask.width
    return left + across * (right - left), top + down * (bottom - top)


def write(image, place, text, ink, size=16):
    image = image.copy()
    ImageDraw.Draw(image).text(place, text, ink, ImageFont.load_default(size), anchor="mm")
    return image


def test_lungs_and_lesions_are_not_marks():
    assert not any(flagged(*chest) for chest in chests())


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_crop_scores_nothing(level):
    assert mark_score(np.full((SIZE, SIZE), level, np.uint8)) == 0


@pytest.mark.parametrize(
    ("text", "ink", "size", "across", "down"),
    [
        pytest.param("R", 255, 16, 0.05, 0.05, id="side marker"),
        pytest.param("L", 0, 16, 0.95, 0.05, id="dark side marker"),
        pytest.param("R", 255, 40, 0.1, 0.1, id="large letter"),
        pytest.param("AP", 255, 10, 0.2, 0.5, id="small word in a lung"),
        pytest.param("day 13", 0, 16, 0.5, 0.95, id="dark caption"),
        pytest.param("R", 255, 16, 0, 0.2, id="cut by the side"),
        pytest.param("PORTABLE", 255, 12, 0.9, 0, id="cut by the top"),
    ],
)
def test_text_is_found(text, ink, size, across, down):
    for image, mask in chests():
        assert flagged(write(image, point(image, mask, across, down), text, ink, size), mask)


@pytest.mark.parametrize(("ink", "across"), [(255, 0.2), (0, 0.5)])
def test_arrows_are_found(ink, across):
    for image, mask in chests():
        x, y = point(image, mask, across, 0.4)
        draw = ImageDraw.Draw(image)
        draw.line([(x - 16, y), (x, y)], ink, 2)
        draw.polygon([(x, y - 4), (x + 8, y), (x, y + 4)], ink)
        assert flagged(image, mask)


def test_text_outside_the_crop_does_not_count():
    assert not any(flagged(write(image, (12, 12), "R", 255), mask) for image, mask in chests())


def test_a_tube_is_not_a_mark():
    for image, mask in chests():
        tube = Image.new("L", image.size)
        ImageDraw.Draw(tube).line([(140, 0), (160, ORIGINAL)], 80, 3)
        assert not flagged(Image.composite(Image.new("L", image.size, 255), image, tube), mask)


def test_the_labelled_images_are_all_different_pictures():
    root = real_data("radiography")
    pairs = duplicate_pairs(np.stack([thumbnail(Image.open(root / path)) for path in LABELS.path]))
    assert len(set(join(list(LABELS.path), pairs))) == len(LABELS)


def test_recall_and_false_alarms_on_crops_that_played_no_part_in_tuning():
    root, labels = real_data("radiography"), LABELS[LABELS.set == "evaluation"]
    found = np.array([flagged(*xray(root / path)) for path in labels.path])
    assert len(found) == 200
    assert found[labels.marked == 1].mean() >= 0.8
    assert found[labels.marked == 0].mean() <= 0.1


@pytest.mark.parametrize(
    ("name", "marked"), [("COVID-1", False), ("COVID-13", False), ("Normal-1", False), ("Viral Pneumonia-1", True)]
)
def test_full_size_originals(name, marked):
    (path,) = real_data("samples/radiography-original").glob(f"*/images/{name}.png")
    assert flagged(*xray(path)) == marked


def test_text_planted_in_full_size_originals_is_found():
    rng, found = np.random.default_rng(1), []
    originals = map(xray, sorted(real_data("samples/radiography-original").glob("*/images/*.png")))
    for image, mask in [original for original in originals if not flagged(*original)]:
        for text in ["R", "L", "AP", "PORTABLE", "day 13"] * 10:
            place = point(image, mask, *rng.random(2))
            ink = 255 if image.getpixel(place) < 128 else 0
            found.append(flagged(write(image, place, text, ink, int(rng.integers(10, 25))), mask))
    assert len(found) >= 150
    assert np.mean(found) >= 0.9
