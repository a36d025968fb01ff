"""MedMNIST's arrays, the COVID data sets' lists, and pairs of images and masks."""

import io
import shutil
import zipfile
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from studies import real_data
from test_layouts import places, put

from raybench import InputError
from raybench.data.images import cut
from raybench.data.layouts import File, list_images, list_pairs, list_unlabelled, medmnist


@pytest.mark.parametrize("most", [10**6, 100], ids=["loaded", "streamed"])
def test_medmnist(tmp_path, monkeypatch, most):
    monkeypatch.setattr(medmnist, "MAX_LOADED", most)
    images = np.random.default_rng(0).integers(0, 256, (13, 8, 8, 3), np.uint8)
    arrays = {"train_images": images, "train_labels": np.arange(13)[:, None] % 11}
    np.savez_compressed(path := tmp_path / "a.npz", **arrays, test_images=images[:1], test_labels=[[10]])
    found = list_images(path)
    assert places(found) == [("test/00000", "10", "test")] + [
        (f"train/{n:05}", str(n % 11), "train") for n in range(13)
    ]
    assert np.array_equal([found.read(file).image for file in found.files[1:]], images)
    assert np.array_equal([found.read(file).image for file in found.files[::-1]], [*images[::-1], images[0]])
    stamp = found.stamp()
    np.savez(path, train_images=images)
    assert found.stamp() != stamp
    assert [file.label for file in list_unlabelled(path).files] == [""] * 13


@pytest.mark.parametrize(
    ("images", "labels", "message"),
    [
        (((4, 28, 28, 28), "u1"), ((4, 1), "u1"), "3-D volumes"),
        (((4, 3, 28, 28), "u1"), ((4, 1), "u1"), r"must be \[image, height, width\]"),
        (((4, 28, 28), "O"), ((4, 1), "u1"), "never loaded"),
        (((4, 28, 28), "u1"), ((4, 1), "O"), "never loaded"),
        (((4, 28, 28), "u1"), ((5, 1), "u1"), r"4 train_images but train_labels has the shape \(5"),
        (((9_000_000, 80, 80), "u1"), ((9_000_000, 1), "u1"), "more than 1,000,000"),
        (((4, 9000, 9000), "u1"), ((4, 1), "u1"), "pixels"),
    ],
)
def test_arrays_are_refused_from_their_headers(tmp_path, images, labels, message):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        for name, (shape, dtype) in {"train_images": images, "train_labels": labels}.items():
            header = {"shape": shape, "descr": dtype, "fortran_order": False}
            np.lib.format.write_array_header_1_0(content := io.BytesIO(), header)
            archive.writestr(f"{name}.npy", content.getvalue())
    with pytest.raises(InputError, match=message):
        list_images(tmp_path / "a.npz")


def test_covidx(tmp_path):
    root = put(tmp_path / "archive", "train/COVID(70).png", "train/COVID (1).png", "test/a.jpg")
    (root / "train_COVIDx9B.txt").write_text("COVID 70 COVID(70).png positive sirm\r\n\r\n8 COVID (1).png positive\r\n")
    (root / "test_COVIDx9B.txt").write_text("5 a.jpg negative cohen")
    expected = [
        File("test/a.jpg", "negative", "test", (), "5"),
        File("train/COVID (1).png", "positive", "train", (), "8"),
        File("train/COVID(70).png", "positive", "train", (), "COVID 70"),
    ]
    assert list_images(root).files == list_images(tmp_path).files == expected
    (root / "train_COVIDx9A.txt").write_text("COVID(70).png COVID-19\n")
    assert list_images(root / "test_COVIDx9B.txt").files == expected
    for path, message in {root: "several versions", root / "train_COVIDx9A.txt": "line 1 is not"}.items():
        with pytest.raises(InputError, match=message):
            list_images(path)


def test_covid_ct_as_published(tmp_path):
    expected = []
    for label in "COVID", "NonCOVID":
        (lists := tmp_path / "Data-split" / label).mkdir(parents=True)
        for split in "test", "train", "val":
            (lists / f"{split}CT_{label}.txt").write_text(f"{split} 1%.png\n")
            expected.append((f"Images-processed/CT_{label}/{split} 1%.png", label, split))
    with pytest.raises(InputError, match=r"unzip CT_COVID\.zip"):
        list_images(tmp_path)
    assert places(list_images(put(tmp_path, *(path for path, *_ in expected)))) == expected


@pytest.mark.parametrize("masks", [["masks/a_mask.png"], ["ManualMask/leftMask/a.png", "ManualMask/rightMask/a.png"]])
def test_pairs_as_montgomery_and_shenzhen_come(tmp_path, masks):
    put(tmp_path, "CXR_png/a.png", "CXR_png/b.png")
    with pytest.raises(InputError, match="has a mask"):
        list_pairs(tmp_path)
    (put(tmp_path, *masks) / "about.csv").write_text("file;patient\nCXR_png\\a.png;3\n")
    assert list_pairs(tmp_path).files == [File("CXR_png/a.png", "", None, tuple(masks), "3")]


def test_the_real_covid_ct_lists_agree_with_its_table():
    lists, table = (list_images(real_data(name)) for name in ("covid-ct", "covid-ct/labels.csv"))
    assert places(lists) == places(table)
    assert Counter(file.split for file in lists.files) == {"train": 425, "val": 118, "test": 203}


def test_real_covidx_lines(tmp_path):
    (tmp_path / "test").mkdir()
    rows = pd.read_csv(shutil.copy(real_data("samples/covidx-list.txt"), tmp_path / "test.txt"), sep=" ", header=None)
    expected = sorted((f"test/{name}", label, patient) for patient, name, label, _ in rows.to_numpy())
    assert [(file.path, file.label, file.patient) for file in list_images(tmp_path).files] == expected


def test_real_lung_masks_have_their_patients():
    sources = pd.read_csv(real_data("lung-masks/sources.csv"), dtype=str).sort_values("file")
    assert [file.patient for file in list_pairs(real_data("lung-masks")).files] == sources.patient.tolist()


def test_the_radiography_databases_own_files():
    found = list_images(real_data("samples/radiography-original"))
    pairs = [(found.read(file).image, found.read_mask(file)) for file in found.files]
    sizes = [(image.size, mask.size, cut(image, mask, 128, False).shape) for image, mask in pairs]
    assert sizes == [((299, 299), (256, 256), (128, 128, 1))] * 5
