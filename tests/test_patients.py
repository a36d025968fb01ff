from hashlib import sha256

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import raybench
from raybench import InputError
from raybench.data.layouts.columns import split_column
from raybench.data.patient_paths import infer_patients
from raybench.data.patients import patient_column, patient_ids


def test_spellings_of_one_id_are_one_patient():
    assert patient_ids([1, "1.0", "001", 1.0, " 1,0"]) == ["001"] * 5
    assert patient_ids(["1200", "1,200", "1\xa0200", "1.2E+03"]) == ["1,200"] * 4
    assert patient_ids(["p1", "P1", "P-01", "P 1"]) == ["P 1"] * 4
    assert patient_ids(["", None, float("nan"), "unknown", "N/A"]) == [None] * 5


def test_different_ids_stay_apart_and_keep_their_spelling():
    ids = ["1", "10", "-1", "1.10", "1.1", "11", "P1", "1-11", "11-1", "Patient 007", "0", "李", "王"]
    assert patient_ids(ids) == ids


@pytest.mark.parametrize("header", ["MRN", "pat_id", "PatientName", "group", "Subject No.", "StudyInstanceUID"])
def test_usual_patient_headers(header):
    assert patient_column(pd.DataFrame({"age": range(20), header: [n // 2 for n in range(20)]})) == header


def test_the_surest_patient_header_wins_and_a_category_is_none():
    table = pd.DataFrame({"group": ["case", "control"] * 10, "lesion_id": range(20), "PatientID": range(20)})
    assert patient_column(table) == "PatientID"
    assert patient_column(table.assign(PatientID="")) == "lesion_id"
    assert patient_column(table[["group"]]) is None
    with pytest.raises(InputError, match="PatientID, patient"):
        patient_column(table.assign(patient=1))


@pytest.mark.parametrize("header", ["phase", "fold", "dataset", "Teil"])
def test_a_split_column_is_known_by_its_values(header):
    assert split_column(pd.DataFrame({header: ["Training", "test"], "site": ["test", "b"]})) == header
    assert split_column(pd.DataFrame({header: [0, 1]})) is None


def crossed(pattern, patients=12, images=3):
    """Paths from a pattern, their classes, and the partition into patients that is right."""
    rows = [(n, k) for n in range(patients) for k in range(images)]
    names = ["Ames", "Baker", "Cole", "Diaz", "Eze", "Fox", "Gil", "Hu", "Ito", "Jung", "Kim", "Li"]
    paths = [
        pattern.format(
            c="ab"[n % 2],
            n=n + 7,
            k=k,
            u=100 * n + k,
            view=["left", "right", "AP"][k % 3],
            name=names[n // 2 % 12] + "xy"[n % 2],
            hash=sha256(bytes([n])).hexdigest()[:10],
        )
        for n, k in rows
    ]
    return paths, ["ab"[n % 2] for n, _ in rows], [n for n, _ in rows]


@pytest.mark.parametrize(
    ("pattern", "origin"),
    [
        ("{c}/patient{n}_slice{k}.png", "keyword"),
        ("{c}/slice{k}-Subject_{n:03}.png", "keyword"),
        ("{c}/sub-S{n:05}_ses-E{u}_run-1.png", "keyword"),
        ("{c}/Patient ID {n}/study{k}/view1.png", "keyword"),
        ("{c}/P{n}/{k}.png", "folder"),
        ("{c}/images/{n:04}/2021/{u}.png", "folder"),
        ("{c}/{name}/IMG_{u}.png", "folder"),
        ("{c}/TCGA_CS_{n}_19960809/scan_{k}.tif", "folder"),
        ("{c}/P{n}_{k}.png", "name"),
        ("{c}/{n:08}_{k:03}.png", "name"),
        ("{c}/{n}_{view}.jpeg", "name"),
        ("{c}/{view}_{n}.jpeg", "name"),
        ("{c}/COVID19_{n} ({k}).png", "name"),
        ("{c}/slice{k}_{n}.png", "name"),
        ("{c}/{hash}_{k}.png", "name"),
        ("{c}/img{n}_jpg.rf.{u}abcdef.jpg", "name"),
        ("{c}/SOB_B_A-14-9{n:04}AB-40-{k:03}.png", "name"),
    ],
)
def test_patients_are_inferred_from_paths(pattern, origin):
    paths, labels, expected = crossed(pattern, patients=24, images=6 if "{view}" not in pattern else 3)
    found = infer_patients(paths, labels)
    assert pd.factorize(pd.Series(found.ids))[0].tolist() == expected
    assert set(found.origins) == {origin}
    assert [note.topic for note in found.notes] == ["patients"]


@pytest.mark.parametrize(
    "pattern",
    [
        "{c}/{c}-{u}.png",
        "{c}/{c} ({u}).png",
        "{c}/ISIC_{u:07}.jpg",
        "{c}/part_{n}/{u}.png",
        "{c}/{k}0X/{u}.png",
        "case{c}/COVID19_{u}.png",
        "{c}/patient1/{u}.png",
        "{c}/{view}/IMG_{u}_2.png",
    ],
)
def test_running_numbers_and_categories_are_no_patients(pattern):
    found = infer_patients(*crossed(pattern, patients=24, images=6)[:2])
    assert set(found.ids) == {None}
    assert [note.topic for note in found.notes] == ["leakage"]


def test_classes_in_names_and_numbers_that_restart_in_each_class_are_no_patients():
    rows = [(label, n) for label in range(10) for n in range(20)]
    for pattern in "{0}/{0}_{1:05}.png", "{0}/{1}.png":
        assert set(infer_patients([pattern.format(*row) for row in rows], [str(row[0]) for row in rows]).ids) == {None}


def noise(root, paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        rng = np.random.default_rng(list(path.encode()))
        Image.fromarray(rng.integers(0, 256, (16, 16), np.uint8)).save(root / path)
    return root


def audited(root, **settings):
    overrides = {f"data.{key}": value for key, value in settings.items()}
    return raybench.audit(root, out=root.parent / "audit", overrides=overrides, quiet=True)


def test_an_audit_keeps_inferred_patients_apart_unless_told_not_to(tmp_path):
    paths, _, patients = crossed("{c}/patient{n}_slice{k}.png", patients=20)
    root = noise(tmp_path / "data", paths)
    found = audited(root)
    assert (
        found.samples.groupby(found.samples.path.map(dict(zip(paths, patients, strict=True)))).split.nunique().max()
        == 1
    )
    pd.testing.assert_frame_equal(found.samples, audited(root, group=r"patient(\d+)").samples)
    assert [note.topic for note in found.notes] == ["patients"]
    assert "20 patients with 60 images" in found.notes[0].text
    assert [note.topic for note in audited(root, group="").notes] == ["leakage"]


def test_a_table_beside_class_folders_gives_patients_and_subgroups(tmp_path):
    paths, labels, patients = crossed("{c}/{u}.png", patients=20)
    root = noise(tmp_path / "data", paths)
    ids = [[str(n), f"{n}.0", f"{n:03}"][k % 3] for k, n in enumerate(patients)]
    pd.DataFrame({"file": paths, "MRN": ids, "target": [int(c == "a") for c in labels]}).to_csv(
        root / "a.csv", index=False
    )
    pd.DataFrame({"MRN": range(19), "Sex": ["F", "M", "M"] * 6 + ["F"]}).to_csv(root / "clinical.csv", index=False)
    samples = audited(root, subgroups=["Sex"]).samples
    assert (set(samples.label), samples.group.nunique()) == ({"a", "b"}, 20)
    assert samples.subgroup_Sex.fillna("?").value_counts().to_dict() == {"M": 36, "F": 21, "?": 3}
    with pytest.raises(InputError, match="'file' has 60 values"):
        audited(root, subgroups=["file"])


def test_a_given_split_loses_a_shared_patient_unless_it_counts_afresh(tmp_path):
    train = [f"train/{path}" for path in crossed("{c}/{n}_{k}.png", patients=20)[0]]
    shared = [f"test/{'ab'[n % 2]}/{n + 7}_9.png" for n in range(4)]
    samples = audited(noise(tmp_path / "shared", train + shared)).samples
    assert set(samples.query("split == 'excluded'").group) == {"7", "8", "9", "10"}
    afresh = [path.replace("train", "test") for path in train[:12]]
    assert "excluded" not in set(audited(noise(tmp_path / "afresh", train + afresh)).samples.split)
    everyone = [f"test/{'ab'[n % 2]}/{n + 7}_9.png" for n in range(20)]
    with pytest.raises(InputError, match=r"(?s)Patients were inferred.*reshuffle: true.*group: ''"):
        audited(noise(tmp_path / "everyone", train + everyone))


def test_a_refusal_to_split_names_rare_classes_and_empty_masks(tmp_path):
    root = noise(tmp_path / "data", [*crossed("{c}/{u}.png", patients=10)[0], "rare/1.png"])
    with pytest.raises(InputError, match=r"classes: \{rare: null\}"):
        audited(root)
    notes = audited(root, classes={"rare": None}).notes
    assert [n.text for n in notes if n.topic == "excluded"] == ["Images excluded (its class is not in the study): 1"]
    for image in list(root.glob("*/*.png")):
        Image.new("L", (16, 16), 255 * (image.parent.name != "b")).save(image.with_stem(f"{image.stem}_mask"))
    with pytest.raises(InputError, match=r"class 'b' .* 15 of its 15 images are excluded \(its mask is empty\)"):
        audited(root, classes={"rare": None}, view="crop")


def test_two_level_images_among_photographs_are_left_out_unless_asked_for(tmp_path):
    root = noise(tmp_path / "data", crossed("{c}/{u}.png", patients=10)[0])
    for image in list(root.glob("*/*.png")):
        Image.open(image).point(lambda level: 255 * (level > 127)).save(image.with_stem(f"outline{image.stem}"))
    samples = audited(root).samples
    assert ((samples.split == "excluded") == samples.path.str.contains("outline")).all()
    assert "excluded" not in set(audited(root, two_level="keep").samples.split)
    assert (audited(root, exclude="?/[0-9]*").samples.split != "excluded").sum() == 30


@pytest.mark.parametrize(("pattern", "groups", "unchecked"), [("patient{n}-{k}.png", 20, False), ("{u}.png", 30, True)])
def test_studies_stand_in_for_patients_only_where_the_paths_name_none(tmp_path, pattern, groups, unchecked):
    paths, labels, _ = crossed(pattern, patients=20)
    table = pd.DataFrame({"path": paths, "label": labels, "study_id": np.arange(60) // 2})
    table.to_csv(noise(tmp_path / "data", paths) / "a.csv", index=False)
    found = audited(tmp_path / "data")
    assert (found.samples.group.nunique(), any(note.topic == "leakage" for note in found.notes)) == (groups, unchecked)


def test_paths_that_a_pattern_misses_are_still_grouped(tmp_path):
    paths = [*crossed("a/x{n}-{k}.png")[0], *crossed("b/{hash}_{k}.png")[0]]
    assert audited(noise(tmp_path / "data", paths), group=r"x(\d+)").samples.group.nunique() == 24
