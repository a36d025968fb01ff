"""Density and coverage, and what they say beside held-out images."""

import numpy as np
import pytest
from prdc import compute_prdc

import raybench
from raybench.quality.distances import coverage, density, neighbourhoods
from raybench.quality.fidelity import compare


@pytest.mark.parametrize(("real", "others", "features", "k"), [(200, 300, 16, 5), (40, 15, 2048, 5), (3, 9, 4, 1)])
def test_they_equal_the_authors_implementation(real, others, features, k):
    rng = np.random.default_rng(0)
    a, b = (rng.gamma(2, scale, (n, features)).astype(np.float32) for n, scale in ((real, 1), (others, 0.97)))
    expected, inside = compute_prdc(a, b, k), neighbourhoods(a, b, k)
    assert expected["density"] > 0
    assert (density(inside, k), coverage(inside)) == pytest.approx((expected["density"], expected["coverage"]))


@pytest.mark.parametrize("held_out", [30, 400])
def test_a_good_a_junk_and_a_collapsed_generator_are_told_apart(held_out):
    rng = np.random.default_rng(0)
    modes = 5 * rng.normal(size=(10, 8))

    def draw(count, kinds=10, spread=1):
        return modes[rng.integers(kinds, size=count)] + spread * rng.normal(size=(count, 8))

    real, unseen = draw(500), draw(held_out)
    good, junk, collapsed = (compare(real, each, unseen) for each in (draw(300), draw(300, spread=4), draw(300, 1)))
    reference = good.held_out
    assert good.images == min(held_out, 300)
    assert reference.coverage == pytest.approx(1 - (500 / (500 + good.images)) ** 5, abs=0.08)  # Naeem et al., lemma 2
    assert good.generated.coverage == pytest.approx(reference.coverage, abs=0.08)
    assert good.generated.density == pytest.approx(1, abs=0.15) == collapsed.generated.density
    assert junk.generated.density < 0.05
    assert collapsed.generated.coverage < reference.coverage / 2


def test_a_class_with_two_training_images_is_measured():
    rng = np.random.default_rng(0)
    found = compare(rng.normal(size=(2, 4)), rng.normal(size=(5, 4)), rng.normal(size=(2, 4)))
    assert np.isfinite([*vars(found.generated).values(), *vars(found.held_out).values()]).all()


def test_a_sweep_sets_its_generator_beside_the_validation_images(swept):
    results = raybench.load(swept.out)
    validation = results.samples.query("split == 'val'").label.value_counts()
    assert results.fidelity.set_index("label").images.to_dict() == validation[["fluid", "haze"]].to_dict()
    assert (results.fidelity.held_out_density > results.fidelity.density).all()
    assert "The images of stylegan are unlike real ones" in (swept.out / "report.html").read_text()
