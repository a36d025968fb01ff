import multiprocessing
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from pydantic import TypeAdapter, ValidationError
from torchvision.transforms.v2 import TrivialAugmentWide

from raybench.augment.augmenter import Augmenter
from raybench.augment.groups import GROUPS, Trivial, group
from raybench.augment.loader import feed
from raybench.augment.settings import Transform
from raybench.data.phantoms import phantom
from raybench.errors import InputError
from raybench.storage.pack import Images
from raybench.storage.store import digest
from raybench.study.files import parse_yaml


def read(text):
    return Transform.model_validate(parse_yaml(text, "a test"))


def chests(count, channels=1):
    """Copies of one 64 px image."""
    grey = phantom(1, np.random.default_rng(0)).pixels[None, ..., None]
    return (grey * np.array([1, 0.8, 0.6])[:channels]).astype(np.uint8).repeat(count, 0)


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("mixed", "mixed"),
        ("[{HorizontalFlip: }]", "HorizontalFlip"),
        ("{HorizontalFlip: {p: 5e-1}}", {"HorizontalFlip": {"p": 0.5}}),
        (
            "[blur, {Affine: {rotate: [-5, 5], keep_ratio: True, scale: {x: .9}, rotate_method: ellipse}}]",
            [
                "blur",
                {"Affine": {"rotate": [-5, 5], "keep_ratio": True, "scale": {"x": 0.9}, "rotate_method": "ellipse"}},
            ],
        ),
    ],
)
def test_a_transform_is_written_as_it_was_read(text, written):
    transform = read(text)
    assert transform.model_dump() == transform.model_dump(mode="json") == written
    again = TypeAdapter(Transform | None).validate_python(written)
    assert {transform, again, pickle.loads(pickle.dumps(transform))} == {transform}
    assert digest(transform) == digest(again) != digest(read("colour"))


@pytest.mark.parametrize("text", ["[]", "{}", "[[blur]]", "{HorizontalFlip: 0.5}", "{HorizontalFlip: , p: 0.5}"])
def test_a_misshapen_transform_is_shown_the_forms(text):
    with pytest.raises(ValidationError, match="write a name such as"):
        read(text)


def test_reading_a_transform_imports_nothing_heavy():
    code = "import sys, raybench.augment.settings; assert not {'torch', 'albumentations', 'cv2'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("color", "did you mean 'colour'"),
        ("RandomBrightness", "did you mean 'RandomBrightnessContrast'"),
        ("{OneOf: {transforms: [blur, HorizontalFlop]}}", "did you mean 'HorizontalFlip'"),
        ("{blur: {p: 0.5}}", "takes no arguments"),
        ("{GaussNoise: {var_limit: [1, 5]}}", "GaussNoise has no argument 'var_limit'.*std_range"),
        ("{OneOf: {transforms: [blur], p: often}}", "`p` of OneOf must be a number"),
        ("{Rotate: {limit: far}}", r"arguments of Rotate are not valid \(limit"),
        ("RandomCrop", "height: Field required"),
        ("{ISONoise: {p: 0.0001}}", "ISONoise fails on images of 16×16×1"),
        ("{RandomCrop: {height: 8, width: 8, p: 0.0001}}", "into 8×8×1"),
        ("[{RandomCrop: {height: 8, width: 8}}, {Resize: {height: 16, width: 16, p: 0.9999}}]", "into 8×8×1"),
        ("Normalize", "into 16×16×1 float32"),
    ],
)
def test_what_cannot_work_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read(text).check(16, 1)


@pytest.mark.parametrize(
    "text",
    [
        "MedianBlur",
        "[{RandomCrop: {height: 8, width: 8}}, {Resize: {height: 16, width: 16}}]",
        "{SomeOf: {n: 2, transforms: [trivial, GaussNoise, {Rotate: {limit: 5, border_mode: 1}}]}}",
    ],
)
def test_what_can_work_is_accepted_and_changes_images(text):
    read(text).check(16, 1)
    pixels = chests(8)[:, ::4, ::4]
    assert not np.array_equal(Augmenter(read(text).steps, 16)(pixels, seed=0), pixels)


def test_steps_apply_in_turn():
    pixels = chests(2)
    changed = Augmenter(read("[{HorizontalFlip: {p: 1}}, {Transpose: {p: 1}}]").steps, 64)(pixels, seed=0)
    assert np.array_equal(changed, pixels[:, :, ::-1].transpose(0, 2, 1, 3))


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("name", [*GROUPS, "{GaussNoise: {p: 1}}"])
def test_each_image_has_a_draw_of_its_own_that_only_the_seed_decides(name, channels):
    augment, pixels, outside = Augmenter(read(name).steps, 64), chests(16, channels), torch.get_rng_state()
    first, other, again = (augment(pixels, seed) for seed in (1, 2, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert len(np.unique(first, axis=0)) >= 8
    assert np.array_equal(pixels, chests(16, channels))
    assert torch.equal(torch.get_rng_state(), outside)


@pytest.mark.parametrize("name", ["colour", "contrast", "blur", "distortion", "rotation"])
def test_every_member_changes_a_small_image_and_leaves_it_recognisable(name):
    (image,) = chests(1)
    for member in GROUPS[name](64):
        member.set_random_seed(0)
        drawn = [member(image=image)["image"] for _ in range(10)]
        assert np.mean([each != image for each in drawn]) > 0.05, member
        assert np.mean([np.corrcoef(each.ravel(), image.ravel())[0, 1] for each in drawn]) > 0.85, member


def test_mixed_picks_a_group_and_then_a_member_evenly():
    mixed = group("mixed", 64)
    assert [len(each) for each in mixed] == [3, 4, 4, 3, 1]
    for choice in (mixed, *mixed):
        assert choice.p == 1
        assert choice.transforms_ps == [1 / len(choice)] * len(choice)


def test_blurs_have_the_papers_widths_at_its_size():
    assert [member.blur_limit for member in GROUPS["blur"](224)] == [(3, 5), (3, 3), (3, 3), (3, 7)]


@pytest.mark.parametrize("size", [64, 224])
def test_the_elastic_transform_moves_pixels_by_a_fraction_of_the_side(size):
    (elastic := GROUPS["distortion"](size)[0]).set_random_seed(0)
    ramp = np.tile(np.arange(size, dtype=np.float32), (size, 1))[..., None]
    moves = np.stack([elastic(image=ramp)["image"] - ramp for _ in range(20)])
    assert 0.01 < moves.std() / size < 0.025


def test_only_groups_that_have_changed_have_another_key():
    assert digest(read("[blur, {HorizontalFlip: {p: 0.5}}]")) == digest(["blur", {"HorizontalFlip": {"p": 0.5}}])
    for text in ("distortion", "mixed", "{OneOf: {transforms: [blur, distortion]}}"):
        assert digest(read(text)) != digest(read(text).model_dump())


def test_trivial_is_torchvisions():
    (image,), trivial = chests(1, 3), Trivial()
    for seed in range(20):
        trivial.set_random_seed(seed)
        torch.manual_seed(trivial.py_random.getrandbits(32))
        trivial.set_random_seed(seed)
        assert np.array_equal(trivial(image=image)["image"], TrivialAugmentWide()(Image.fromarray(image)))


def test_processes_give_the_same_batches_and_end_with_the_feed(context):
    rng, transform = np.random.default_rng(0), read("[mixed, trivial, {Compose: {transforms: [GaussNoise]}}]")
    parts = [Images(rng.integers(0, 256, (n, 16, 16, 1), np.uint8), np.zeros(n, int)) for n in (5, 0, 3)]
    orders, joined = [(rng.permutation(8), seed) for seed in range(9)], np.concatenate([p.pixels for p in parts])
    expected = [Augmenter(transform.steps, 16)(joined[numbers], seed) for numbers, seed in orders]
    others = set(multiprocessing.active_children())
    for processes in (0, 2):
        batches = feed(transform, parts, iter(orders), context.device, processes)
        assert np.array_equal([next(batches).numpy() for _ in range(6)], expected[:6])
        assert len(set(multiprocessing.active_children()) - others) == processes
        batches.close()
        assert not set(multiprocessing.active_children()) - others
