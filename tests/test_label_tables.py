"""Label tables, however they are saved."""

import os

import numpy as np
import openpyxl
import pandas as pd
import pytest
from test_images import RAMP
from test_layouts import places, put

from raybench import InputError
from raybench.data.layouts import File, list_images, list_unlabelled, listing
from raybench.data.settings import Layout

TABLE = "path,label,patient,split\nimg/1.png,None,p1,train\nimg/2.png,01,p1,val\nimg/é 3.jpg,Lésion,07,test\n"
ROWS = [
    File("img/1.png", "None", "train", (), "p1"),
    File("img/2.png", "01", "val", (), "p1"),
    File("img/é 3.jpg", "Lésion", "test", (), "07"),
]


@pytest.fixture
def table(tmp_path):
    put(tmp_path, *(row.path for row in ROWS))

    def table(text=TABLE, encoding="utf-8", name="labels.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return table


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


def test_unlabelled_images(tmp_path, table):
    put(tmp_path, "new/images/1.png", "new/masks/1.png", "new/top.png")
    paired = File("images/1.png", "", None, ("masks/1.png",))
    assert list_unlabelled(tmp_path / "new").files == [paired, File("top.png", "", None, ())]
    assert list_unlabelled(tmp_path / "new/images/1.png").files == [paired]
    assert list_unlabelled(table("file\nimg/2.png\n")).files == [File("img/2.png", "", None, ())]
    assert list_unlabelled(table()).files == [File(row.path, "", None, ()) for row in ROWS]


def test_a_table_without_a_split_takes_that_of_its_folders(tmp_path, table):
    put(tmp_path, "train/1.png", "test/2.png")
    path = table("path,label\ntrain/1.png,a\ntest/2.png,b\n")
    assert [file.split for file in list_images(path).files] == ["test", "train"]
    assert [file.split for file in list_images(path, Layout(columns={"split": ""})).files] == [None, None]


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
