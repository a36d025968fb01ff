"""The diffusion model, and the stored samples that scores, checks and runs share."""

import numpy as np
import pytest
import torch
from studies import BARE, command, noise_pack, stored, write_study

import raybench
from raybench.errors import IncompleteError, InputError
from raybench.hardware.device import Device
from raybench.quality.samples import SampleBlock
from raybench.sources.diffusion import Diffusion
from raybench.sources.diffusion.denoiser import GUIDED, Denoiser
from raybench.sources.snapshots import GeneratorTraining
from raybench.storage.pack import Images
from raybench.storage.store import Store
from raybench.study.files import read_study

CPU = Device(torch.device("cpu"))
TINY = {"widths": [8], "blocks": 1, "batch_size": 8, "sampling_steps": 4, "kimg": 0.032, "snapshots": 2}
STUDY = BARE | {
    "sources": {"diffusion": {"kind": "diffusion"} | TINY},
    "scenarios": {"none": {}, "diffusion": {"add": {"diffusion": 60}}},
    "train.epochs": 1,
}
PARROT = """
import torch
import raybench

class Parrot(raybench.Generator):
    '''Gives noise until it has taken so many steps, and then its last batch in some of its samples.'''

    after: int = 0
    share: float = 1
    passes = property(lambda self: 2)

    def network(self, size, channels, classes):
        network = torch.nn.Linear(1, 1)
        network.register_buffer("seen", torch.zeros(self.batch_size, channels, size, size))
        network.register_buffer("steps", torch.zeros(()))
        return network

    def loss(self, network, images, labels):
        network.seen.copy_(images)
        network.steps += 1
        return network.weight.sum()

    def generate(self, network, labels):
        seen = network.seen[torch.randint(len(network.seen), labels.shape)]
        copied = (torch.arange(len(labels)) % 10 < 10 * self.share) & (network.steps > self.after)
        return torch.where(copied.view(-1, 1, 1, 1), seen, torch.rand_like(seen) * 2 - 1)
"""


class Gaussian(Denoiser):
    """The exact denoiser of pixels that are normal around their class's mean, from its closed form."""

    MEANS, SPREAD = torch.tensor([-0.3, 0.3, 0.0]), 0.2

    def forward(self, noisy, sigma, labels):
        mean = self.MEANS[labels].view(-1, 1, 1, 1)
        denoised = mean + (noisy - mean) * self.SPREAD**2 / (self.SPREAD**2 + sigma**2)
        return denoised, sigma


def test_the_sampler_recovers_a_known_distribution_and_guidance_moves_classes_apart():
    torch.manual_seed(0)
    network, labels = Gaussian(Diffusion(**TINY).for_size(64), 1, 2), torch.arange(2).repeat(8)
    plain, guided = (network.sample(labels, 60, guidance) for guidance in (1, 2))
    for label in range(2):
        assert plain[labels == label].mean() == pytest.approx(Gaussian.MEANS[label].item(), abs=0.01)
        assert plain[labels == label].std() == pytest.approx(Gaussian.SPREAD, rel=0.05)
        # Guidance doubles the mean until it stops, and the rest of the reverse process forgets part of that.
        remembered = Gaussian.SPREAD**2 / (Gaussian.SPREAD**2 + GUIDED[0] ** 2)
        expected = (1 + remembered) * Gaussian.MEANS[label].item()
        assert guided[labels == label].mean() == pytest.approx(expected, abs=0.015)


def test_it_learns_what_each_class_looks_like():
    rng, labels = np.random.default_rng(0), np.arange(64) // 32
    pixels = rng.integers(30, 60, (64, 8, 8, 1), np.uint8)
    pixels[:32, :4] += 160
    pixels[32:, 4:] += 160
    source = Diffusion(**TINY | {"widths": [16], "batch_size": 16, "lr": 0.01, "sampling_steps": 8})
    trainer = source.trainer(Images(pixels, labels), 2, CPU)
    for _ in range(150):
        trainer.step()
    images = source.sample(trainer.snapshot(), labels, 8, 0, CPU).astype(float)
    top_minus_bottom = images[:, :4].mean((1, 2, 3)) - images[:, 4:].mean((1, 2, 3))
    assert np.median(top_minus_bottom[:32]) > 100 and np.median(top_minus_bottom[32:]) < -100


@pytest.mark.parametrize(("size", "channels"), [(8, 1), (28, 3), (45, 1)])
def test_any_size_of_image_comes_back_at_that_size(size, channels):
    real = Images(np.zeros((2, size, size, channels), np.uint8), np.arange(2))
    source = Diffusion(**TINY | {"widths": [8, 8]})
    trainer = source.trainer(real, 2, CPU)
    trainer.step()
    assert source.sample(trainer.snapshot(), real.labels, size, 0, CPU).shape == real.pixels.shape


def test_replicates_do_not_share_their_noise(context):
    pack, blocks = noise_pack(context.store), []
    for seed in range(2):
        training = GeneratorTraining.plan(Diffusion(**TINY, seed=seed), pack, (0, 1))
        training.run(context)
        (block := SampleBlock(training.snapshots[0], 0, 0, 50)).run(context)
        blocks.append(context.store.array(block.key, "pixels").ravel())
    assert abs(np.corrcoef(blocks)[0, 1]) < 0.3


def test_training_in_two_parts_gives_the_same_weights(context, tmp_path):
    weights = []
    for store, parts in ((context.store, [2]), (Store(str(tmp_path / "other")), [1, 2])):
        context.store = store
        snapshots = GeneratorTraining.plan(Diffusion(**TINY), noise_pack(store), (0, 1)).snapshots
        for end in parts:
            GeneratorTraining(snapshots[:end], continues=end < 2).run(context)
        weights.append(store.weights(snapshots[-1].key))
    torch.testing.assert_close(*weights, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"widths": [12]}, "multiples of 8"), ({"guidance": {"grid": [1]}}, "guidance")],
)
def test_impossible_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        read_study("demo", overrides={"sources.diffusion": {"kind": "diffusion"} | settings})


@pytest.mark.parametrize("on_gpu", [False, True])
@pytest.mark.parametrize("size", [32, 45, 96, 128, 224])
def test_the_fitted_settings_are_valid(size, on_gpu):
    fitted = Diffusion(**Diffusion().defaults_for(size, 1000, on_gpu)).for_size(size)
    assert fitted.resolution >= (size if on_gpu else min(size, 64)) and fitted.for_size(size) == fitted
    assert fitted.resolution / fitted.patch <= (32 if on_gpu else 16)


def test_a_sweep_on_ray_samples_once_for_all_and_generate_works(tmp_path):
    study, out = write_study(tmp_path), tmp_path / "out"
    scenarios = {"dose": {"add": {"diffusion": {"grid": [10, 60]}}}, "alone": {"real": False, "add": {"diffusion": 20}}}
    settings = STUDY | {"scenarios": {"none": {}} | scenarios, "seeds": 3, "sources.diffusion.workers": 2}
    done = command("sweep", study, "--out", out, *(f"--set={key}={value}" for key, value in settings.items()))
    assert done.returncode == 0, done.stderr
    results = raybench.load(out)
    # One block of each class from each snapshot, and from the chosen one a second, for 60 images.
    assert sum(key.startswith("samples/") for key in stored(out)) == 3 * (2 + 1)
    assert len(results.snapshots) == 6 and results.snapshots.fid.notna().all()
    assert results.fidelity.label.tolist() == ["clear", "fluid", "haze"]
    assert results.runs.query("scenario == 'alone'")[["real", "added"]].drop_duplicates().values.tolist() == [[0, 60]]
    assert (out / "figures" / "gain-by-searched-amount.pdf").exists()
    assert raybench.generate(out, 2, tmp_path / "new", quiet=True).written.tolist() == [2, 2, 2]


def test_other_guidance_samples_again_and_trains_no_generator(tmp_path, inline):
    study = write_study(tmp_path)
    first = raybench.sweep(study, out=tmp_path / "out", overrides=STUDY, quiet=True)
    inline.clear()
    guided = STUDY | {"sources.diffusion.guidance": 3}
    second = raybench.sweep(study, out=tmp_path / "out", overrides=guided, quiet=True)
    kinds = set(map(type, inline))
    assert SampleBlock in kinds and GeneratorTraining not in kinds
    assert first.snapshots.key.equals(second.snapshots.key) and not first.snapshots.fid.equals(second.snapshots.fid)


def parrot(tmp_path, **settings):
    (tmp_path / "parrot.py").write_text(PARROT)
    source = {"kind": "Parrot", "kimg": 0.064, "batch_size": 16, "snapshots": 2} | settings
    overrides = STUDY | {"plugins": ["parrot.py"], "sources": {"diffusion": source}, "data.size": 64}
    return raybench.sweep(write_study(tmp_path), out=tmp_path / "out", overrides=overrides, quiet=True)


def test_copies_are_reported_and_replaced(tmp_path, inline, context):
    results = parrot(tmp_path, share=0.3)
    assert results.snapshots.copied.tolist() == [0.3] * 6
    assert results.copies.copies.tolist() == [6] * 3  # of the first 16
    (spec,) = [task.spec for task in inline if task.stage == "run" and task.spec.added]
    context.store = Store(str(tmp_path / "out" / "store"))
    real = spec.real.open(context.store)
    added = {image.tobytes() for image in spec.added[0].draw(real, 0, context).pixels}
    assert len(added) == 180 and not added & {image.tobytes() for image in real.pixels}
    assert "neither scored nor trained on" in (tmp_path / "out" / "report.html").read_text()


def test_a_snapshot_that_has_memorised_cannot_win(tmp_path, inline):
    early, late = (own for _, own in parrot(tmp_path, after=2).snapshots.groupby("kimg"))
    assert early.selected.all() and (early.copied == 0).all()
    assert late.fid.isna().all() and (late.copied == 1).all()


def test_a_generator_that_only_copies_gets_no_verdict(tmp_path, inline):
    with pytest.raises(IncompleteError):
        parrot(tmp_path)
    results = raybench.load(tmp_path / "out")
    assert results.runs.scenario.tolist() == ["none"]
    assert "50 of 50 samples of a class copy a training image" in results.failures.error[0]
