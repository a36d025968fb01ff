"""Input that cannot work gets one clear message and exit status 2, before any training."""

import os

import pytest
from filelock import FileLock
from studies import command, stored, write_study

from raybench.cli import main
from raybench.results.names import LOCK


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("refusals"))


def assert_refused(status, stderr, out, *words):
    message = stderr[stderr.index("raybench: ") :]
    advice = message.splitlines()[1:]  # only settings to paste may follow its one line
    assert status == 2
    assert all(not line or line.startswith("  ") or line.endswith(":") for line in advice)
    assert "Traceback" not in stderr
    assert all(word in message for word in words), message
    assert {key.partition("/")[0] for key in stored(out)} <= {"dataset", "pack"}


@pytest.fixture
def refused(study, tmp_path, capsys):
    def check(arguments, *words):
        status = main(["sweep", str(study), "--out", str(tmp_path / "out"), *map(str, arguments)])
        assert_refused(status, capsys.readouterr().err, tmp_path / "out", *words)

    return check


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("data.path=nowhere", ["nowhere", "does not exist"]),
        ("train.epohcs=3", ["train", "'epohcs'", "did you mean 'epochs'"]),
        ("sources.classical.zom=3", ["sources.classical", "did you mean 'zoom'"]),
        ("sources.classical.zoom={grid: [1, 500]}", ["sources.classical.zoom", "500"]),
        ("sources.copies.kind=duplicates", ["did you mean 'duplicate'"]),
        ("sources.stylegan.width=4", ["sources.stylegan", "leaves no feature map"]),
        ("sources.stylegan.classes=[haze]", ["leaves out 'fluid'"]),
        ("sources.stylegan={kind: stylegan2-ada, batch_size: 4000, workers: 1000}", ["workers is 1000"]),
        ("scenarios.gan.add={stylgan: balance}", ["did you mean 'stylegan'"]),
        ("scenarios.gan.add.stylegan=lots", ["'lots' is not an amount"]),
        ("scenarios.gan.add.stylegan=0", ["would add no images"]),
        ("scenarios.gan.add.stylegan=9999999999", ["do not fit in memory"]),
        ("scenarios.gan.against=gan", ["scenarios.gan.against"]),
        ("data.split.val=30", ["class 'fluid' has 20 images", "30 for val"]),
        ("data.group=subject", ["matches no path"]),
        ("data.group=^(\\w+)/", ["cannot be split"]),
        ("metric=acuracy", ["did you mean 'accuracy'"]),
        ("positive=hazy", ["did you mean 'haze'"]),
        ("sources.stylegan.lr={grid: [1, 2]}", ["sources.stylegan", "cannot be searched"]),
        ("train.epochs={integers: [1, 2]}", ["'epochs'", "cannot be searched"]),
        ("train.lr={range: [2, 1]}", ["the range of 'lr'"]),
        ("sources.classical.zoom={range: [0, 9], log: true}", ["above 0"]),
        ("sources.classical.zoom={between: [0, 9]}", ["{range: [low, high]}"]),
        ("scenarios.none.transform=HorizontalFlop", ["scenarios.none.transform", "HorizontalFlip"]),
        ("scenarios.none.fraction=2", ["scenarios.none.fraction"]),
        ("data.exclude=nothing*", ["data.exclude", "matches no image"]),
        ("data.external.test=images", ["'test' cannot be the name"]),
        ("data.external.other={path: images, classes: {haze: hazy}}", ["'hazy' is not one of the study's classes"]),
        ("data.marks=absent.txt", ["absent.txt"]),
        ("seeds=0", ["seeds", "greater than or equal to 1"]),
        ("seeds", ["KEY=VALUE"]),
        ("models=[{name: inception_v3, weights: none}]", ["16 px are too small for inception_v3"]),
        ("models=[efficentnet_b0]", ["did you mean 'efficientnet_b0'"]),
        ("models=[resnet18.a9_in1k]", ["no weights 'resnet18.a9_in1k'"]),
        ("models=[tiny_cnn]", ["no pretrained weights"]),
        ("models=[{name: resnet18, weights: absent.pt}]", ["absent.pt"]),
        ("models=[{name: resnet18, weights: small.yaml}]", ["does not hold weights for resnet18"]),
        ("quality.features={name: pytorch-fid, weights: small.yaml}", ["weights of pytorch-fid cannot be had"]),
        ("quality.features={name: inception_v3, weights: none, size: 32}", ["quality.features.size"]),
    ],
)
def test_a_setting_that_cannot_work(refused, setting, words):
    refused(["--set", setting], *words)


def test_an_empty_class(refused, tmp_path):
    (write_study(tmp_path).parent / "images" / "rare").mkdir()
    refused(["--data", tmp_path / "images"], "class 'rare'", "has no images")


def test_weights_that_cannot_be_had(study, tmp_path):
    offline = os.environ | {"HF_HOME": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1"}
    done = command("sweep", study, "--out", tmp_path / "out", "--set", "models=resnet18", env=offline)
    assert_refused(done.returncode, done.stderr, tmp_path / "out", "'resnet18' are not cached")


def test_a_folder_with_someone_elses_files(refused, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "study.yaml").write_text("mine")
    refused([], "study.yaml would be overwritten")
    assert (tmp_path / "out" / "study.yaml").read_text() == "mine"


def test_a_second_sweep_in_the_same_folder(refused, tmp_path):
    with FileLock(tmp_path / "out" / LOCK):
        refused([], "another sweep is running")
