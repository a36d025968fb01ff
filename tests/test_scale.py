"""A study's deep images share one scale, which is fitted on training images and kept for later commands."""

import json
import os
import shutil
import signal
import threading
from types import SimpleNamespace

import numpy as np
import pydicom
import pytest
from PIL import Image
from rich.console import Console
from safetensors import safe_open
from studies import BARE, HERE
from test_images import SHIPPED, write_dicom, write_nifti

import raybench
from raybench import InputError
from raybench.data import reading
from raybench.data.inputs import list_inputs
from raybench.data.prepare import prepare
from raybench.data.scanning import Masks
from raybench.data.settings import Data, DataVariant
from raybench.engine.progress import Progress
from raybench.errors import EngineError
from raybench.results.migrations import upgraded
from raybench.storage.pack import Images, Pack


def write_deep(root, levels, count=6, shape=(16, 16), write=None):
    """For each folder, noise from its lowest to its highest value, both of which every image has."""
    for number, (folder, (low, high)) in enumerate(levels.items()):
        (root / folder).mkdir(parents=True, exist_ok=True)
        for n in range(count):
            pixels = np.random.default_rng([low, number, n]).integers(low, high + 1, shape, np.uint16)
            pixels[0, :2] = low, high
            (write or (lambda path, pixels: Image.fromarray(pixels).save(f"{path}.png")))(
                root / folder / f"{number}{n}", pixels
            )
    return root


@pytest.fixture
def read(context):
    def read(root, **settings):
        data, progress = Data(path=str(root), size=16, **settings), Progress(context.store, Console(quiet=True))
        dataset = prepare(
            list_inputs(data, root), data, [DataVariant(data.view, 1.0)], Masks(), context.store, progress
        )
        train, test = (pack.open(context.store) for pack in (dataset.splits[0].train, dataset.splits[0].tests["test"]))
        return SimpleNamespace(**vars(dataset.audit), scale=dataset.scale, train=train, test=test)

    return read


def ranges(images):
    return [(images.pixels[images.labels == n].min(), images.pixels[images.labels == n].max()) for n in (0, 1)]


WRITERS = {
    "png": None,
    "dicom": lambda path, pixels: write_dicom(path, pixels, bits=16),
    "nifti": lambda path, pixels: write_nifti(f"{path}.nii.gz", pixels),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_classes_keep_their_difference_of_level(read, tmp_path, kind):
    dataset = read(write_deep(tmp_path / "data", {"a": (1000, 1550), "b": (3000, 3550)}, write=WRITERS[kind]))
    assert dataset.scale.range == (1000, 3550)
    assert ranges(dataset.train) == ranges(dataset.test) == [(0, 55), (200, 255)]
    assert dataset.shortcuts.set_index("probe").score["border"] == 1
    assert any("scaled from 1000 to 3550, the range of the training images" in note.text for note in dataset.notes)


@pytest.mark.parametrize(
    ("window", "expected"), [("image", [(0, 255), (0, 255)]), ([0, 2550], [(100, 155), (255, 255)])]
)
def test_another_window_can_be_stated(read, tmp_path, window, expected):
    root = write_deep(tmp_path / "data", {"a": (1000, 1550), "b": (3000, 3550)})
    assert ranges(read(root, window=window).train) == expected


@pytest.mark.parametrize("window", ["lung", [400, 40], [1], 80, [0, float("inf")]])
def test_an_impossible_window_is_refused(window):
    with pytest.raises(ValueError, match="values of black and white"):
        Data(path="a", window=window)


def test_test_images_and_one_odd_image_do_not_move_the_scale(read, tmp_path):
    levels = {"train/a": (0, 2550), "train/b": (0, 2550), "test/a": (0, 4000), "test/b": (0, 4000)}
    root = write_deep(tmp_path / "data", levels, count=10)
    write_deep(root, {"train/a": (9, 60000)}, count=1)
    dataset = read(root, split={"val": 1, "seed": 1})
    assert dataset.samples.set_index("path").split["train/a/00.png"] == "train"
    assert dataset.scale.range == (0, 2550)
    assert [note.private for note in dataset.notes if "nearly all black" in note.text] == [("train/a/00.png",)]


def test_mixed_bit_depths_are_refused_with_both_ways_out(read, tmp_path):
    root = write_deep(tmp_path / "data", {"a": (0, 4095), "b": (0, 65535)})
    with pytest.raises(InputError, match=r"6 images .* bit depth.*window=image.*window=\[0, 65535\]"):
        read(root)


def test_reports_and_volumes_among_the_images_are_passed_over(read, tmp_path):
    root = write_deep(tmp_path / "data", {"a": (0, 900), "b": (0, 900)}, write=WRITERS["dicom"])
    for name in ("a/report.dcm", "b/SR000001"):
        pydicom.dcmread(SHIPPED / "test-SR.dcm").save_as(root / name)
    shutil.copy(SHIPPED / "rtstruct.dcm", root / "b")  # which has no preamble
    write_nifti(root / "a/volume.nii", np.zeros((4, 4, 4)))
    dataset = read(root)
    assert len(dataset.samples) == 12
    (note,) = (note for note in dataset.notes if note.text == "Files that were not read as images: 4")
    assert set(note.private) < {"a/report.dcm", "b/SR000001", "b/rtstruct.dcm", "a/volume.nii"}


def test_deep_masks_among_the_images_do_not_count_as_other_units(read, tmp_path):
    root = write_deep(tmp_path / "data", {"a": (0, 900), "b": (0, 900)})
    write_deep(root, {"b": (0, 1), "a": (0, 1)}, count=2)
    dataset = read(root)
    assert ((dataset.samples.split == "excluded").sum(), dataset.scale.range) == (4, (0, 900))


def test_long_images_are_reported_or_padded(read, tmp_path):
    root = write_deep(tmp_path / "data", {"a": (500, 900), "b": (500, 900)}, shape=(4, 16))
    assert any("12 images are over twice as long" in note.text for note in read(root).notes)
    padded = read(root, pad=True)
    assert np.flatnonzero(padded.train.pixels.any(axis=(0, 2, 3))).tolist() == [6, 7, 8, 9]
    assert not any("twice as long" in note.text for note in padded.notes)


def test_inverted_masks_are_reported(read, tmp_path):
    root = write_deep(tmp_path / "data", {"a": (0, 900), "b": (0, 900)})
    mask = np.pad(np.ones((10, 10), bool), 3)
    for file in list(root.glob("*/*.png")):
        Image.fromarray(~mask if file.stem == "03" else mask).save(file.with_stem(f"{file.stem}_mask"))
    assert [note.private for note in read(root, view="masked").notes if "inverted" in note.text] == [("a/03.png",)]


def test_predict_export_and_folder_sources_follow_the_study(inline, tmp_path, monkeypatch):
    root = write_deep(tmp_path / "data", {"a": (1000, 1550), "b": (3000, 3550)}, count=10, shape=(8, 16))
    write_deep(tmp_path / "made", {"a": (1100, 1200), "b": (2000, 2100)}, count=2, shape=(8, 16))
    study = {
        "data": {"path": "data", "size": 16, "pad": True},
        "sources": {"made": {"kind": "folder", "path": "made"}},
        "scenarios": {"none": {}, "made": {"add": {"made": 2}}},
        "models": [{"name": "tiny_cnn", "weights": "none"}],
        "train": {"epochs": 1, "batch_size": 4},
        "quality": {"features": {"name": "tiny_cnn", "weights": "none"}, "samples": 4},
    }
    (tmp_path / "study.yaml").write_text(json.dumps(study))
    written, write = [], Pack.write
    monkeypatch.setattr(
        Pack, "write", lambda store, images, *a, **k: written.append(images) or write(store, images, *a, **k)
    )
    results = raybench.sweep(tmp_path / "study.yaml", out=(out := tmp_path / "out"), overrides=BARE, quiet=True)
    made = next(images for images in written if images.labels.tolist() == [0, 0, 1, 1] and images.pixels.max() < 200)
    assert ranges(Images(made.pixels[:, 4:12], made.labels)) == [(10, 20), (100, 110)]

    Image.fromarray(np.float32([[0, 1]])).save(root / "a" / "unit.tif")
    again = raybench.predict(out, root, scenario="none", quiet=True).set_index("path")
    expected = results.predictions.query("scenario == 'none'").set_index("sample_id")
    assert np.allclose(again.p_a[expected.index], expected.p_a, atol=1e-5)
    assert "other units" in again.note["a/unit.tif"]
    about = json.loads(safe_open(raybench.export(out), "np").metadata()["raybench"])
    assert (about["range"], about["pad"]) == ([1000, 3550], True)


def test_results_of_format_2_keep_scaling_each_image_by_itself():
    stored = json.loads(next((HERE / "data" / "format-2").rglob("provenance.json")).read_text())
    assert upgraded(stored)["study"]["data"]["window"] == "min-max"


@pytest.mark.parametrize("while_sending", [False, True])
def test_a_killed_reader_ends_the_reading(context, monkeypatch, while_sending):
    monkeypatch.setattr(reading, "MANY", 1)
    monkeypatch.setattr(reading, "CHUNK", 1)

    def read(item):
        if item == 5:
            killer = threading.Timer(0.002 * while_sending, os.kill, [os.getpid(), signal.SIGKILL])
            killer.start()
            if not while_sending:
                killer.join()
        return bytes(2**22)

    with pytest.raises(EngineError, match="has died"):
        reading.read_all(range(2000), read, Progress(context.store, Console(quiet=True)))
