import io
import os
import shutil
import subprocess
import zipfile
from collections import Counter

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image
from studies import real_data
from test_images import RAMP, write_dicom

from raybench import InputError
from raybench.data.images import cut
from raybench.data.layouts import File, list_images, list_pairs, list_unlabelled, listing, medmnist
from raybench.data.layouts.advice import paste
from raybench.data.settings import Layout
from raybench.study.files import parse_yaml

TABLE = "path,label,patient,split\nimg/1.png,None,p1,train\nimg/2.png,01,p1,val\nimg/é 3.jpg,Lésion,07,test\n"
ROWS = [
    File("img/1.png", "None", "train", (), "p1"),
    File("img/2.png", "01", "val", (), "p1"),
    File("img/é 3.jpg", "Lésion", "test", (), "07"),
]


def put(root, *paths, pixels=RAMP):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(root / path, "PNG")
    return root


def places(found):
    return [(file.path, file.label, file.split) for file in found.files]


@pytest.fixture
def table(tmp_path):
    put(tmp_path, *(row.path for row in ROWS))

    def table(text=TABLE, encoding="utf-8", name="labels.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return table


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


@pytest.mark.parametrize(("limit", "message"), [("MAX_IMAGES", "2 files"), ("MAX_CLASSES", "2 classes")])
def test_limits_hold_in_every_layout(tmp_path, table, monkeypatch, limit, message):
    monkeypatch.setattr(listing, limit, 2)
    np.savez(tmp_path / "a.npz", train_images=np.stack([RAMP] * 3), train_labels=np.arange(3))
    for path in table(), tmp_path / "a.npz", put(tmp_path / "folders", "a/1.png", "b/1.png", "c/1.png"):
        with pytest.raises(InputError, match=f"more than {message}"):
            list_images(path)


@pytest.mark.parametrize(
    ("change", "encoding"),
    [
        (lambda text: text.replace(",", ";").replace("\n", ";\r\n"), "cp1252"),
        (lambda text: text.replace(",", "\t"), "utf-16"),
        (lambda text: "sep=,\nLabels\n,,,\n" + text.replace("\n", "\r\r"), "utf-8-sig"),
        (lambda text: text.replace(",", " , ").replace("/", "\\"), "utf-8"),
        (lambda text: text.replace("path,label,patient,split", "File Name,Diagnosis,Patient_ID,Subset"), "utf-8"),
        (lambda text: text.replace("train", "Training").replace("val", "DEV"), "utf-8"),
        (lambda text: text.replace("img/", "").replace(".png", "").replace(".jpg", ""), "utf-8"),
        (lambda text: text.replace("img/", "C:\\Users\\me\\IMG\\").replace("é", "e\u0301"), "utf-8"),
        (lambda text: text.replace("img/", "./img/") + text, "utf-8"),
    ],
)
def test_the_same_table_however_it_is_saved(table, change, encoding):
    assert list_images(table(change(TABLE), encoding)).files == ROWS


def test_short_utf_8_is_not_taken_for_another_encoding(table):
    assert list_images(table(TABLE.replace("None", "继康缄涣继"))).files[0].label == "继康缄涣继"


def test_workbooks_and_parquet(tmp_path, table):
    book = openpyxl.Workbook()
    book.active.append(["About", "these labels"])
    sheet = book.create_sheet("Data")
    for row in [["Study"], [], [None, "Image", "Class", "Patient"], [None, 1, 1.0, 7], [None, 2, 0]]:
        sheet.append(row)
    sheet.merge_cells("D4:D5")
    book.save(tmp_path / "a.xlsx")
    pd.DataFrame({"path": [1, 2], "label": [1.0, 0.0], "patient": 7}).set_index("path").to_parquet(
        tmp_path / "a.parquet"
    )
    expected = [File("img/1.png", "1", None, (), "7"), File("img/2.png", "0", None, (), "7")]
    assert list_images(tmp_path / "a.xlsx").files == list_images(tmp_path / "a.parquet").files == expected
    assert list_images(tmp_path / "a.xlsx").notes[-1].private == ("img/é 3.jpg",)
    book.copy_worksheet(sheet)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="sheets Data, Data Copy all hold"):
        list_images(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    ("image", "label", "message"),
    [({"bytes": b"PNG"}, "a", "holds the images themselves"), ("img/1.png", ["a", "b"], "several labels")],
)
def test_nested_parquet_is_refused(tmp_path, image, label, message):
    pd.DataFrame({"image": [image], "label": [label]}).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(InputError, match=message):
        list_images(tmp_path / "a.parquet")


def test_a_table_may_lie_apart_from_its_images(tmp_path, table):
    for folder in f"{tmp_path}/img/", "../img/", "img/":
        found = list_images(table(TABLE.replace("img/", folder), name="meta/labels.csv"))
        assert (found.root, found.files) == (tmp_path, ROWS)


def test_named_columns_and_masks(tmp_path, table):
    put(tmp_path, "drawn/x.png")
    path = table("Bild,label,Befund,set,Umriss\n1,x,a,A,x\n2,x,b,B,\n")
    columns = {"path": "bild", "label": "Befund", "split": ""}
    assert list_images(path, Layout(columns=columns)).files[0] == File("img/1.png", "a", None, ())
    assert list_images(path, Layout(columns=columns | {"mask": "Umriss"})).files[0].masks == ("drawn/x.png",)
    put(tmp_path, "img/masks/1.png")
    assert list_images(path, Layout(columns=columns)).files[0].masks == ("img/masks/1.png",)
    with pytest.raises(InputError, match="no column 'Befnd'; did you mean 'Befund'"):
        list_images(path, Layout(columns={"path": "Bild", "label": "Befnd"}))
    with pytest.raises(InputError, match="is for label tables"):
        list_images(put(tmp_path / "folders", "a/1.png", "b/1.png"), Layout(columns=columns))


def test_a_missing_file_is_named_when_read_and_never_replaced_by_a_namesake(tmp_path, table):
    found = list_images(table("path,label\nother/1.png,a\nimg/2.png,b\n"))
    assert found.stamp()
    with pytest.raises(InputError, match=r"other/1\.png: No such file"):
        found.read(found.files[1])


def test_namesakes_are_told_apart_by_their_class_or_refused(tmp_path, table):
    put(put(tmp_path, "cat/9.png"), "dog/9.png", pixels=255 - RAMP)
    assert places(list_images(table("file,label\n9,dog\n9,cat\n"))) == [(f"{x}/9.png", x, None) for x in ("cat", "dog")]
    with pytest.raises(InputError, match=r"'9' .* could be any of cat/9\.png, dog/9\.png"):
        list_images(table("file,label\n9,a\n1,b\n"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE + "img/1.png,01,p1,train\n", r"several labels \(.None\|01.\)"),
        (TABLE.replace("None", "Mass|Nodule"), "such as img/1.png, have several labels"),
        (TABLE.replace("None", '"01, Lésion"'), "such as img/1.png, have several labels"),
        ("path,Mass,Nodule\n1,0,1\n2,1,1\n", r"0/1 columns \(Mass, Nodule\)"),
        (TABLE + "img/1.png,None,p1,test\n", "in both train and test"),
        (TABLE + "img/1.png,None,p2,train\n", "two patients"),
        (TABLE.replace("None", "#N/A"), r"img/1.png, have no label \(blank\)"),
        *((TABLE.replace("None", word), rf"no label \('{word}'\)") for word in ("NaN", "NULL", "NA", "n/a")),
        (TABLE.replace("val", ""), "'split' is blank in row 3"),
        (TABLE.replace("val", "fold2"), "'fold2' in row 3"),
        (TABLE.replace("None", "LÉSION"), "If they are one"),
        (TABLE.replace("label,patient", "class,diagnosis"), "could be the label: class, diagnosis"),
        (TABLE.partition("\n")[2], "it has no header"),
        ("path,a,b\n" + "1,0,1\n" * 5 + "2,1?,0\n", r"'a' should hold 0 or 1, but has '1\?' in row 7"),
        (TABLE.replace("None", "Lésion."), "If they are one"),
        ("path,label\n", "names no images"),
        ("path,label\n1,a\n2,a\n", "only 'a'"),
    ],
)
def test_an_ambiguous_table_is_refused(table, text, message):
    with pytest.raises(InputError, match=message):
        list_images(table(text))


def test_the_stamp_follows_images_masks_and_cells_alone(tmp_path, table):
    put(tmp_path, "img/1_mask.png")
    stamps = [list_images(table()).stamp()]
    assert list_images(table(TABLE + "\n")).stamp() == stamps[0]
    stamps += [
        list_images(table(TABLE.replace(*edit))).stamp() for edit in [("None", "x"), ("07", "8"), ("val", "test")]
    ]
    for name in "img/1.png", "img/1_mask.png":
        before = (tmp_path / name).stat()
        put(tmp_path, name, pixels=RAMP[::-1])
        os.utime(tmp_path / name, ns=(before.st_atime_ns, before.st_mtime_ns))
        stamps.append(list_images(table()).stamp())
    assert len(set(stamps)) == 6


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


def test_unlabelled_images(tmp_path, table):
    put(tmp_path, "new/images/1.png", "new/masks/1.png", "new/top.png")
    paired = File("images/1.png", "", None, ("masks/1.png",))
    assert list_unlabelled(tmp_path / "new").files == [paired, File("top.png", "", None, ())]
    assert list_unlabelled(tmp_path / "new/images/1.png").files == [paired]
    assert list_unlabelled(table("file\nimg/2.png\n")).files == [File("img/2.png", "", None, ())]
    assert list_unlabelled(table()).files == [File(row.path, "", None, ()) for row in ROWS]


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


def test_a_table_without_a_split_takes_that_of_its_folders(tmp_path, table):
    put(tmp_path, "train/1.png", "test/2.png")
    path = table("path,label\ntrain/1.png,a\ntest/2.png,b\n")
    assert [file.split for file in list_images(path).files] == ["test", "train"]
    assert [file.split for file in list_images(path, Layout(columns={"split": ""})).files] == [None, None]


@pytest.mark.parametrize("names", [["Anna", "Bert"], ["PA0", "PA1"], [""]])
def test_an_external_set_of_one_class_whatever_its_subfolders(tmp_path, names):
    put(tmp_path / "COVIDy", *(f"./{name}/1.png" for name in names))
    found = list_images(tmp_path, Layout(classes={"COVIDy": "positive"}), least_classes=1)
    assert [file.label for file in found.files] == ["positive"] * len(names)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"where": {"patient": "p2"}}, "'patient' is never 'p2'; the choices are"),
        ({"where": {"patent": "p1"}}, "no column 'patent'; did you mean 'patient'"),
        ({"classes": {"Lesion": "x"}}, "no class 'Lesion'; did you mean 'Lésion'"),
        ({"classes": {"*": "x"}}, "only 'x'"),
        ({"join": "absent.csv"}, "cannot read .*absent.csv"),
        ({"label": "nothing"}, "have no label"),
    ],
)
def test_a_setting_that_fits_nothing_is_refused(table, settings, message):
    with pytest.raises(InputError, match=message):
        list_images(table(), Layout(**settings))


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
