"""The segmenter on drawn discs, and the doubts about masks."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.distance import dice as dice_distance
from torch.testing import assert_close

from raybench.data.segmenter import Segmenter
from raybench.errors import DivergedError, InputError
from raybench.segment.augment import augment
from raybench.segment.checks import mask_problems
from raybench.segment.components import SPECK, speck_size, without_specks
from raybench.segment.network import UNet, check
from raybench.segment.tasks import Segmentation, SegmenterResult, SegmenterTraining, dice, two_sided
from raybench.storage.pack import Images, Pack
from raybench.storage.store import digest
from raybench.storage.task import Timer

SIZE = 36  # neither whole bytes of bits nor a multiple of the encoder's stride
TINY = {"encoder": {"name": "test_resnet", "weights": "none"}, "size": SIZE, "lr": 0.01}


def disc(x, y, radius):
    rows, columns = np.mgrid[:SIZE, :SIZE]
    return np.hypot(columns - x, rows - y) < radius


def discs(count, seed):
    rng = np.random.default_rng(seed)
    masks = np.stack([disc(*rng.uniform(10, 26, 2), rng.uniform(7, 10)) for _ in range(count)])[..., None]
    return rng.normal(160 - 80 * masks, 15).clip(0, 255).astype(np.uint8), masks.astype(np.uint8) * 255


def training(store, held_seed=1, **settings):
    arrays = (*discs(24, 0), *discs(6, held_seed))
    packs = (Pack.write(store, Images(array, np.zeros(len(array), np.int64)), 1) for array in arrays)
    return SegmenterTraining(Segmenter(**TINY | settings), *packs)


def test_it_learns_to_outline_unseen_images_and_reports_their_dice(context):
    task = training(context.store, steps=60)
    task.run(context)
    (segmentation := Segmentation(task, task.held_images)).run(context)
    masks = np.unpackbits(context.store.array(segmentation.key, "masks"), axis=-1, count=SIZE).astype(bool)
    truth = discs(6, 1)[1] > 0
    expected = np.mean([1 - dice_distance(a.ravel(), b.ravel()) for a, b in zip(masks, truth, strict=True)])
    assert task.result(context.store) == SegmenterResult(pytest.approx(expected), held_out=6, trained=24)
    assert expected > 0.9


def test_resuming_is_exact_and_held_out_pairs_choose_nothing(context, monkeypatch):
    whole, stopped = (training(context.store, held_seed, steps=4) for held_seed in (1, 2))
    whole.run(context)
    reported = []

    def stop_once(task, done):
        reported.append(done)
        if len(reported) == 3:
            raise KeyboardInterrupt

    context = replace(context, checkpoints=Timer(0))
    monkeypatch.setattr(context, "report", stop_once)
    with pytest.raises(KeyboardInterrupt):
        stopped.run(context)
    stopped.run(context)
    assert reported == [0, 0.25, 0.5, 0.5, 0.75]
    assert_close(context.store.weights(stopped.key), context.store.weights(whole.key), rtol=0, atol=0)
    assert context.store.checkpoint(stopped.key) is None


def test_a_diverged_segmenter_is_not_stored(context):
    task = training(context.store, steps=3, lr=1e30)
    with pytest.raises(DivergedError, match="lower"):
        task.run(context)
    assert task.result(context.store) is None


def test_augmentation_moves_image_and_mask_together():
    masks = torch.from_numpy(discs(32, 0)[1])
    pixels, targets = augment(masks, masks, seed=0)
    moved = targets.numpy() > 0.5
    middle = (pixels.amax((1, 2), keepdim=True) + pixels.amin((1, 2), keepdim=True)) / 2
    assert dice((pixels > middle)[..., 0].numpy(), moved).mean() > 0.95
    assert dice(masks[..., 0].numpy() > 0, moved).mean() < 0.8


def test_two_empty_masks_agree():
    empty, full = np.zeros((4, 4), bool), np.ones((4, 4), bool)
    assert dice(np.stack([empty, empty]), np.stack([empty, full])).tolist() == [1, 0]


@pytest.mark.parametrize("name", ["test_convnext", "test_vit", "swin_tiny_patch4_window7_224"])
def test_other_families_of_encoders_fit(name):
    with torch.device("meta"):
        network = UNet(Segmenter(encoder={"name": name, "weights": "none"}).encoder, 64)
        assert network(torch.zeros(2, 64, 64, 1, dtype=torch.uint8)).shape == (2, 64, 64)


@pytest.mark.parametrize(
    ("name", "message"), [("resnet43", "no model 'resnet43'"), ("tiny_cnn", "cannot be a segmenter's encoder")]
)
def test_an_unusable_encoder_is_refused(name, message):
    check(Segmenter(**TINY))
    with pytest.raises(InputError, match=message):
        check(Segmenter(encoder={"name": name, "weights": "none"}))


def test_keys_follow_the_content_of_files_and_not_their_place(tmp_path):
    def settings(name, content):
        (tmp_path / name).write_bytes(content)
        given = {"pairs": f"{name}-pairs", "encoder": {"name": "resnet34", "weights": name}}
        return Segmenter.model_validate(given, context={"home": tmp_path})

    first, moved, changed = settings("a", b"1"), settings("b", b"1"), settings("c", b"2")
    assert first.pairs == str(tmp_path / "a-pairs")
    assert digest(first) == digest(moved) != digest(changed)


def test_specks_go_and_real_components_stay():
    pair = disc(11, 18, 8) | disc(28, 18, 3)
    assert np.array_equal(without_specks(pair | disc(2, 2, 1.5)), pair)
    assert not without_specks(disc(0, 0, 0)).any()


def test_a_small_structure_that_the_training_masks_have_is_no_speck():
    large, small = disc(14, 18, 12), disc(32, 18, 2)
    assert np.array_equal(without_specks(large | small), large)
    speck = speck_size(np.stack([large | small] * 3 + [large]))
    assert np.array_equal(without_specks(large | small | disc(2, 2, 1), speck), large | small)
    assert speck_size(np.stack([large] * 3 + [large | small])) == SPECK


def test_masks_of_one_side_are_learned_without_mirroring(context):
    left, right = disc(9, 18, 7), disc(26, 18, 7)
    assert two_sided((left | right)[None])
    assert not two_sided(left[None])
    images = np.random.default_rng(0).normal(160 - 80 * (left | right), 15, (8, SIZE, SIZE)).astype(np.uint8)
    arrays = [images, np.stack([left] * 8) * np.uint8(255)] * 2
    packs = (Pack.write(context.store, Images(array[..., None], np.zeros(8, np.int64)), 1) for array in arrays)
    task = SegmenterTraining(Segmenter(**TINY, steps=60), *packs, mirror=False)
    task.run(context)
    assert task.result(context.store).dice > 0.85
    assert task.key != replace(task, mirror=True).key


def test_implausible_masks_get_their_reason():
    pair = disc(11, 18, 5) | disc(25, 18, 5)
    examples = np.stack([pair, disc(11, 17, 6) | disc(25, 17, 6), disc(0, 0, 0)])
    cases = [
        (pair, None),
        (pair | disc(18, 32, 1), None),
        (disc(18, 18, 8), None),
        (disc(0, 0, 0), "empty"),
        (disc(18, 18, 3), "far too small"),
        (disc(18, 18, 99), "far too large"),
        (pair | disc(18, 7, 3), "in too many components"),
        (np.roll(pair, 10, axis=0), "out of place"),
    ]
    masks, reasons = zip(*cases, strict=True)
    assert mask_problems(np.stack(masks), examples) == list(reasons)
    assert mask_problems(examples, examples[2:]) == [None, None, "empty"]


def test_one_faulty_example_among_many_excuses_nothing():
    examples = np.stack([disc(18, 18, 8)] * 200 + [disc(18, 18, 99)])
    assert mask_problems(examples[-2:], examples) == [None, "far too large"]


def test_planning_masks_imports_neither_torch_nor_scikit_image():
    code = "import sys, raybench.pipeline.masking; sys.exit(bool({'torch', 'skimage'} & {*sys.modules}))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
