"""Class folders, and what is refused in any layout."""

import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image
from test_images import RAMP, write_dicom

from raybench import InputError
from raybench.data.layouts import list_images
from raybench.data.layouts.advice import paste
from raybench.data.settings import Layout
from raybench.study.files import parse_yaml


def put(root, *paths, pixels=RAMP):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(root / path, "PNG")
    return root


def places(found):
    return [(file.path, file.label, file.split) for file in found.files]


@pytest.mark.parametrize("wrapper", ["", "archive/", "archive/archive/"])
@pytest.mark.parametrize("pattern", ["{split}/{label}/deep/1.PNG", "{label}/{split}/1.png"])
@pytest.mark.parametrize("names", [("Training", "dev", "Test Set"), ("train_set", "valid", "testing-data")])
def test_splits_in_any_usual_spelling(tmp_path, names, pattern, wrapper):
    expected = [
        (pattern.format(split=name, label=label), label, split)
        for name, split in zip(names, ("train", "val", "test"), strict=True)
        for label in ("testis", "正常")
    ]
    put(tmp_path, "__MACOSX/a/1.png", *(wrapper + path for path, *_ in expected))
    found = list_images(tmp_path)
    assert (places(found), found.root, len(found.notes)) == (sorted(expected), tmp_path / wrapper, bool(wrapper))


def test_a_name_like_a_masks_is_an_image_unless_its_image_is_there(tmp_path):
    put(tmp_path, "a/face_mask.png", "a/face_mask_1.png", "b/x.png", "b/masks/stray.png")
    put(tmp_path, "b/x_mask.png", pixels=np.array([[255, 0], [0, 0]], np.uint8))
    put(tmp_path, "b/x_mask_1.png", pixels=np.kron([[0, 0], [0, 1]], np.ones((2, 2))).astype(np.uint8))
    found = list_images(tmp_path)
    assert [file.path for file in found.files] == ["a/face_mask.png", "a/face_mask_1.png", "b/x.png"]
    assert found.skipped == ["b/masks/stray.png"]
    assert np.array_equal(found.read_mask(found.files[2]), np.eye(2))
    with pytest.raises(InputError, match=r"face_mask\.png: it has no mask"):
        found.read_mask(found.files[0])


def test_links_that_loop_and_results_are_not_followed(tmp_path):
    put(tmp_path, "a/1.png", "b/1.png", "reports/study/figures/1.png", "reports/study/.raybench", "old/marks.png")
    put(tmp_path, "old/duplicates.parquet", "old/shortcuts.parquet")
    for link, target in {"a/up": ".", "a/over": "b", "b/over": "a"}.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    found = list_images(tmp_path)
    assert [file.path for file in found.files] == ["a/1.png", "a/over/1.png", "b/1.png", "b/over/1.png"]


def test_a_hospitals_export_of_one_class(tmp_path):
    for patient in "01":
        write_dicom(tmp_path / f"COVIDy/PA{patient}/ST0/SE0/IM0", PatientID=f"id{patient}")
    shutil.copy(tmp_path / "COVIDy/PA0/ST0/SE0/IM0", tmp_path / "COVIDy/DICOMDIR")
    (tmp_path / "COVIDy/README").write_text("no image")
    found = list_images(tmp_path, least_classes=1)
    assert places(found) == [(f"COVIDy/PA{patient}/ST0/SE0/IM0", "COVIDy", None) for patient in "01"]
    assert ([found.read(file).patient for file in found.files], found.skipped) == (["id0", "id1"], ["COVIDy/README"])


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        (["a/1.png"], "at least two, but has only 'a'"),
        (["a/images/1.png", "a/masks/1.png"], "only 'a'"),
        (["COVID/1.png", "covid/2.png", "b/1.png"], "classes 'COVID' and 'covid'"),
        (["NULL/1.png", "a/2.png", "b/1.png"], r"no label \('NULL'\)"),
        (["part_1/1.png", "part_2/2.png"], "look like parts of the data"),
        (["A/ill/1.png", "A/well/1.png", "B/ill/1.png", "B/well/1.png"], r"its folders \(A, B\), or ill, well"),
        (["images/1.png", "masks/1.png"], "not classes"),
        (["a/1.png", "b/notes.txt"], "class 'b' .* has no images"),
        (["a/1.nrrd", "b/1.nrrd"], "1.nrrd: 3-D volumes"),
        (["train/a/1.png", "train/b/1.png", "extra/1.png"], "outside them, in: extra"),
    ],
)
def test_unusable_folders_are_refused(tmp_path, paths, message):
    with pytest.raises(InputError, match=message):
        list_images(put(tmp_path, *paths))


@pytest.mark.parametrize(
    "mask",
    ["{c}/lung masks/{n}.png", "{c}/{n}_segmentation.png", "{c}/GT/{n}.png", "{c}/mask_{n}.png", "{c}/{n}-seg.png"],
)
def test_masks_under_any_usual_name(tmp_path, mask):
    pairs = {f"Train/{c}/{n}.png": f"Train/{mask.format(c=c, n=n)}" for c in ("mask", "with_mask") for n in "xy"}
    found = list_images(put(tmp_path, *pairs, *pairs.values()))
    assert {file.path: file.masks for file in found.files} == {image: (mask,) for image, mask in pairs.items()}


@pytest.mark.parametrize("out", [".", "a", "a/results"])
def test_results_cannot_go_among_the_images(tmp_path, out):
    put(tmp_path, "a/1.png", "b/1.png", "c/1.png")
    with pytest.raises(InputError, match="give --out a folder of its own"):
        list_images(tmp_path, out=(tmp_path / out).resolve())
    (tmp_path / "reports/new").mkdir(parents=True)
    assert len(list_images(tmp_path, out=tmp_path / "reports/new").files) == 3


def test_folders_and_a_table_that_disagree_are_both_named(tmp_path):
    put(tmp_path, "ill/1.png", "ill/2.png", "well/3.png", "well/4.png")
    (tmp_path / "labels.csv").write_text("file,class,fold\n1,x,train\n2,y,test\n3,y,train\n4,y,test\n")
    with pytest.raises(
        InputError, match=r"(?s)its folders \(ill, well\), or the labels in labels.csv.*label: ''.*label: class"
    ):
        list_images(tmp_path)
    for header, expected in {"": ["ill", "ill", "well", "well"], "class": ["x", "y", "y", "y"]}.items():
        files = list_images(tmp_path, Layout(columns={"label": header})).files
        assert [(file.label, file.split) for file in files] == list(zip(expected, ["train", "test"] * 2, strict=True))


@pytest.mark.parametrize("names", [["Anna", "Bert"], ["PA0", "PA1"], [""]])
def test_an_external_set_of_one_class_whatever_its_subfolders(tmp_path, names):
    put(tmp_path / "COVIDy", *(f"./{name}/1.png" for name in names))
    found = list_images(tmp_path, Layout(classes={"COVIDy": "positive"}), least_classes=1)
    assert [file.label for file in found.files] == ["positive"] * len(names)


def test_a_class_that_results_were_once_written_into_is_kept(tmp_path):
    put(tmp_path, "a/1.png", "a/duplicates.parquet", "a/shortcuts.parquet", "b/images/1.png", "b/.raybench")
    assert [file.label for file in list_images(tmp_path).files] == ["a", "b"]


def test_a_refusal_names_a_table_that_is_broken_or_packed(tmp_path):
    (put(tmp_path, "train/1.png", "labels.csv.zip") / "a.csv").write_text('path,label\n1,"a\n')
    with pytest.raises(InputError, match=r"a\.csv .* is never closed; labels\.csv\.zip is not unpacked"):
        list_images(tmp_path)


def test_a_history_of_0_and_1_beside_class_folders_is_no_label(tmp_path):
    put(tmp_path, "ill/1.png", "ill/2.png", "well/3.png")
    (tmp_path / "history.csv").write_text("file,smokes,drinks\n1,0,1\n2,1,0\n3,1,0\n")
    assert [file.label for file in list_images(tmp_path).files] == ["ill", "ill", "well"]


@pytest.mark.parametrize(
    "text", ["", "NULL", "*|*", "it's", "a: b, {c}", "-1", "é #1", "a\nb", r"_(\d)\.png$", " x", "$HOME", "a$", "\\"]
)
def test_lines_to_paste_mean_what_they_say(text):
    settings = {"classes": {text: None, "x": text}, "exclude": [text]}
    lines = paste(**settings)
    assert parse_yaml(lines, "") == {"data": settings}
    words = subprocess.check_output(["sh", "-c", r"printf '%s\0' " + lines.partition("# or: ")[2]], text=True).split(
        "\0"
    )
    assert [parse_yaml(word.partition("=")[2], "") for word in words[1::2]] == list(settings.values())
