"""ADA's transforms do what they say, as often as they should, and can be differentiated twice."""

from math import log2, pi, sqrt

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.testing import assert_close

from raybench.sources.stylegan.ada import AUGMENTATION_NOISE, Augment, Transforms, choose
from raybench.sources.stylegan.warp import PEAK, SYM6, Warp

SIZE = 32


def normal(*shape: int) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def augmented(images: Tensor, **amounts: float) -> Tensor:
    fields = (torch.full([len(images)], float(amounts.get(name, 0))) for name in Transforms._fields)
    return Augment(images.shape[1])(images, Transforms(*fields))


def blob(x: float, y: float, wide: float = 2.5, tall: float = 2.5) -> Tensor:
    """An image of a Gaussian at (x, y) pixels from the centre."""
    axis = torch.arange(SIZE) - (SIZE - 1) / 2
    return torch.exp(-(((axis - x) / wide) ** 2 + ((axis[:, None] - y) / tall) ** 2) / 2)[None, :, :, None]


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("size", [8, SIZE])
def test_nothing_changes_at_p_zero(size, channels):
    images = normal(8, size, size, channels)
    transforms = choose(normal(8, *AUGMENTATION_NOISE), torch.tensor(0.0))
    assert_close(Augment(size)(images, transforms), images, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("amounts", "expected"),
    [
        ({"flip": 1}, blob(-4, 2)),
        ({"quarter_turns": 1}, blob(-2, 4)),
        ({"quarter_turns": 2}, blob(-4, -2)),
        ({"jump_x": 0.07, "jump_y": -0.125}, blob(6, -2)),
        ({"log2_scale": log2(1.2)}, blob(4.8, 2.4, 3, 3)),
        ({"log2_stretch": log2(1.25)}, blob(5, 1.6, 3.125, 2)),
        ({"angle_before": pi / 4}, blob(sqrt(2), 3 * sqrt(2))),
        ({"angle_after": pi / 4}, blob(sqrt(2), 3 * sqrt(2))),
        ({"shift_x": 0.5 / SIZE, "shift_y": -1.25 / SIZE}, blob(4.5, 0.75)),
        ({"flip": 1, "quarter_turns": 1, "jump_x": 1 / SIZE}, blob(-1, -4)),
        (
            {"angle_before": pi / 2, "log2_stretch": log2(1.25), "angle_after": pi / 2},
            blob(-3.2, -2.5, 2, 3.125),
        ),
    ],
)
def test_geometry_moves_a_blob_to_its_place(amounts, expected):
    # The filter's centre of mass is 0.05 px from its peak, which a half turn doubles: 0.035 on this slope.
    moved = augmented(blob(4, 2), **amounts)
    inside = np.s_[:, 2:-2, 2:-2]  # a turn brings the blob's reflection into the corners
    assert_close(moved[inside], expected[inside], atol=0.04, rtol=0)


def test_whole_pixel_shifts_are_exact_and_reflect_at_the_border():
    images = normal(1, SIZE, SIZE, 1)
    columns = (torch.arange(SIZE) - 4).abs()
    assert_close(augmented(images, jump_x=0.125), images[:, :, columns], atol=1e-4, rtol=0)


def test_warp_equals_padding_filtering_and_sampling():
    size, pad = 16, 15
    images = normal(4, 1, size, size)
    source = torch.eye(2, 3) + normal(4, 2, 3) * torch.tensor([0.1, 0.1, 1.5])
    kernel = torch.tensor(SYM6).outer(torch.tensor(SYM6))[None, None]
    fine = F.conv_transpose2d(F.pad(images, [pad] * 4, mode="reflect"), 2 * kernel, stride=2)
    axis = (torch.arange(2 * size + 10) - PEAK) / 2 - (size - 1) / 2
    points = torch.stack([*torch.meshgrid(axis, axis, indexing="xy"), torch.ones(len(axis), len(axis))], 2)
    index = 2 * (torch.einsum("bij,yxj->byxi", source, points) + (size - 1) / 2 + pad) + PEAK
    sampled = F.grid_sample(fine, 2 * index / (fine.shape[3] - 1) - 1, align_corners=True)
    assert_close(Warp(size)(images, source), F.conv2d(sampled, kernel / 2, stride=2), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("amounts", "before", "after"),
    [
        ({"brightness": 0.2}, [0.3], [0.5]),
        ({"brightness": 0.1, "log2_contrast": 1, "luma_flip": 1}, [0.3], [-0.8]),
        ({"hue": 1, "log2_saturation": 1}, [0.3], [0.3]),
        ({"brightness": 0.1, "log2_contrast": -1}, [0.5, 0.1, 0.3], [0.3, 0.1, 0.2]),
        ({"luma_flip": 1}, [0.5, 0.1, 0.3], [-0.1, -0.5, -0.3]),
        ({"hue": 2 * pi / 3}, [0.5, 0.1, 0.3], [0.3, 0.5, 0.1]),
        ({"log2_saturation": 1}, [0.5, 0.1, 0.3], [0.7, -0.1, 0.3]),
    ],
)
def test_colour(amounts, before, after):
    before, after = (torch.tensor(colour).expand(1, 8, 8, -1) for colour in (before, after))
    assert_close(augmented(before, **amounts), after)


def test_each_transform_happens_with_probability_p():
    t = choose(normal(40_000, *AUGMENTATION_NOISE), torch.tensor(0.4))
    happened = {name: amount != 0 for name, amount in t._asdict().items()}
    happened["angle"] = happened.pop("angle_before") | happened.pop("angle_after")
    may_draw_zero = {"flip": 0.2, "luma_flip": 0.2, "quarter_turns": 0.3}
    for name, times in happened.items():
        assert times.float().mean() == pytest.approx(may_draw_zero.get(name, 0.4), abs=0.01), name
    assert (happened["hue"] & happened["brightness"]).float().mean() == pytest.approx(0.16, abs=0.01)


def test_strengths_are_the_papers():
    t = choose(normal(40_000, *AUGMENTATION_NOISE), torch.tensor(1.0))._asdict()
    deviations = {"log2_scale": 0.2, "log2_stretch": 0.2, "shift_x": 0.125, "shift_y": 0.125}
    deviations |= {"brightness": 0.2, "log2_contrast": 0.5, "log2_saturation": 1}
    for name, deviation in deviations.items():
        assert t[name].std() == pytest.approx(deviation, rel=0.02), name
    for name, limit in {
        "jump_x": 0.125,
        "jump_y": 0.125,
        "angle_before": pi,
        "angle_after": pi,
        "hue": pi,
    }.items():
        assert [t[name].min(), t[name].max()] == pytest.approx([-limit, limit], rel=0.01), name


def test_first_and_second_derivatives():
    augment = Augment(8).double()
    transforms = choose(normal(1, *AUGMENTATION_NOISE).double(), torch.tensor(1.0))
    images = normal(1, 8, 8, 3).double().requires_grad_()
    for check in (torch.autograd.gradcheck, torch.autograd.gradgradcheck):
        assert check(lambda x: augment(x, transforms) ** 2, images, fast_mode=True)
