"""Stand-ins for public data sets, laid out as they unpack. Rows are invented, and files hold only their own names."""

import re
import shlex
import shutil
import textwrap
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from raybench import InputError
from raybench.cli import main
from raybench.data.inputs import list_inputs
from raybench.data.settings import Data
from raybench.study.files import parse_yaml, read_study


def put(root, paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(path)


def table(file, header, rows):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("\n".join([header, *rows]) + "\n")


def read(root, lines="", **settings):
    data = Data.model_validate({"path": str(root)} | (parse_yaml(lines, "test") or {}) | settings)
    return list_inputs(data, Path(data.path))


def summary(inputs):
    """Images per class, the number of patients, and images per split."""
    items = [item for item in inputs.items if not item.unwanted]
    patients = {item.site + item.patient for item in items if item.patient}
    return Counter(item.label for item in items), len(patients), Counter(item.split for item in items)


def offers(root, lines="", **settings):
    """The `data` blocks that the refusal prints."""
    with pytest.raises(InputError) as refusal:
        read(root, lines, **settings)
    blocks = re.findall(r"^  data:\n(?:    .*\n)+", str(refusal.value), re.MULTILINE)
    return [parse_yaml(textwrap.dedent(block), "offer")["data"] for block in blocks]


def excluded(inputs):
    rows = [note.text for note in inputs.notes if note.topic == "excluded"]
    return rows, Counter(item.unwanted for item in inputs.items if item.unwanted)


def test_ham10000(tmp_path):
    put(tmp_path, (f"HAM10000_images_part_{1 + n // 6}/ISIC_9{n:06}.jpg" for n in range(12)))
    for part in list(tmp_path.iterdir()):
        if not (tmp_path / part.name.lower()).exists():
            shutil.copytree(part, tmp_path / part.name.lower())
    rows = [f"HAM_9{n // 2:06},ISIC_9{n:06},{['nv', 'mel'][n // 2 % 2]},histo,50.0,male,back" for n in range(12)]
    table(tmp_path / "HAM10000_metadata.csv", "lesion_id,image_id,dx,dx_type,age,sex,localization", rows)
    table(tmp_path / "hmnist_8_8_L.csv", "pixel0000,pixel0001,label", ["12,200,0", "13,100,1"])
    for path in tmp_path, tmp_path / "HAM10000_metadata.csv":
        assert summary(read(path)) == ({"nv": 6, "mel": 6}, 6, {"train": 12})
    assert read(tmp_path).stamp == read(tmp_path / "HAM10000_metadata.csv").stamp


def test_isic_2019(tmp_path):
    put(tmp_path, (f"ISIC_2019_Training_Input/ISIC_2019_Training_Input/ISIC_9{n:06}.jpg" for n in range(12)))
    rows = [f"ISIC_9{n:06}," + ",".join(str(float(k == n // 4)) for k in range(4)) for n in range(12)]
    table(truth := tmp_path / "ISIC_2019_Training_GroundTruth.csv", "image,MEL,NV,BCC,UNK", rows)
    rows = [
        f"ISIC_9{n:06},55.0,torso,{f'BCN_{n // 2}' if n < 10 else ''},{['male', 'Male', ''][n % 3]}" for n in range(12)
    ]
    table(
        metadata := tmp_path / "ISIC_2019_Training_Metadata.csv",
        "image,age_approx,anatom_site_general,lesion_id,sex",
        rows[::-1],
    )
    expected = {"MEL": 4, "NV": 4, "BCC": 4}, 5, {"train": 12}
    assert summary(read(tmp_path)) == summary(read(truth)) == expected
    assert [item.file.subgroups for item in read(tmp_path, "subgroups: [Sex]").items] == [
        ("Male",),
        ("Male",),
        (None,),
    ] * 4
    elsewhere = shutil.move(metadata, tmp_path.parent / f"{tmp_path.name}.csv")
    assert summary(read(truth))[1] == 0
    assert summary(read(truth, join=str(elsewhere))) == expected


def test_isic_2020(tmp_path):
    for split, numbers in {"train": range(12), "test": range(20, 24)}.items():
        put(tmp_path, (name for n in numbers for name in (f"jpeg/{split}/ISIC_9{n}.jpg", f"{split}/ISIC_9{n}.dcm")))
    put(tmp_path, ["tfrecords/train00.tfrec"])
    rows = [f"ISIC_9{n},IP_{n // 3},male,{['unknown,benign,0', 'melanoma,malignant,1'][n % 2]}" for n in range(12)]
    table(tmp_path / "train.csv", "image_name,patient_id,sex,diagnosis,benign_malignant,target", rows)
    table(tmp_path / "test.csv", "image_name,patient_id,sex", [f"ISIC_9{n},IP_{n},male" for n in range(20, 24)])
    table(tmp_path / "sample_submission.csv", "image_name,target", [f"ISIC_9{n},0" for n in range(20, 24)])
    assert offers(tmp_path) == [{"columns": {"label": name}} for name in ("diagnosis", "target")]
    found = read(tmp_path, "columns: {label: benign_malignant}")
    assert summary(found) == ({"benign": 6, "malignant": 6}, 4, {"train": 12})
    assert all(item.name.startswith("jpeg/train/") for item in found.items)
    dicom = read(tmp_path, "{columns: {label: target}, exclude: jpeg}")
    assert all(item.name.endswith(".dcm") and not item.unwanted for item in dicom.items)


def test_pad_ufes_20(tmp_path):
    names = [f"PAT_{n // 3}_{n}_{100 + n}.png" for n in range(12)]
    put(tmp_path, (f"images/imgs_part_{1 + n // 4}/{name}" for n, name in enumerate(names)))
    rows = [f"PAT_{n // 3},{n},False,True,{['BCC', 'ACK'][n % 2]},{name},True" for n, name in enumerate(names)]
    table(tmp_path / "metadata.csv", "patient_id,lesion_id,smoke,drink,diagnostic,img_id,biopsed", rows)
    assert summary(read(tmp_path)) == ({"BCC": 6, "ACK": 6}, 4, {"train": 12})


def test_nih_chestxray14(tmp_path):
    names = [f"{n // 2:08}_{n % 2:03}.png" for n in range(24)]
    put(tmp_path, (f"images_00{1 + n // 12}/images/{name}" for n, name in enumerate(names)))
    findings = ["No Finding", "Effusion", "Effusion|Mass", "Mass"]
    rows = [
        f"{name},{findings[n % 4]},{n % 2},{n // 2},{'MF'[n // 2 % 2]},{['PA', 'AP'][n // 12]},"
        for n, name in enumerate(names)
    ]
    table(
        tmp_path / "Data_Entry_2017.csv",
        "Image Index,Finding Labels,Follow-up #,Patient ID,Patient Gender,View Position,",
        rows,
    )
    table(
        tmp_path / "BBox_List_2017.csv",
        "Image Index,Finding Label,Bbox [x,y,w,h],,,",
        [f"{names[1]},Effusion,1,2,3,4,,,"],
    )
    table(tmp_path / "train_val_list.txt", names[0], names[1:16])
    table(tmp_path / "test_list.txt", names[16], names[17:])
    single, one = (read(tmp_path, **offer) for offer in offers(tmp_path))
    assert summary(single) == ({"No Finding": 6, "Effusion": 6, "Mass": 6}, 12, {"train": 12, "test": 6})
    assert excluded(single) == ([], {"its class is not in the study": 6})
    assert summary(one) == ({"Effusion": 12, "other": 12}, 12, {"train": 16, "test": 8})
    frontal = read(tmp_path, "{classes: {Mass: mass, No Finding: clear, '*': }, where: {View Position: pa}}")
    assert summary(frontal) == ({"mass": 6, "clear": 3}, 6, {"train": 9})
    assert excluded(frontal)[0] == ["Rows left out (data.where on 'View Position'): 12"]
    assert offers(tmp_path, "{classes: {'*|*': }, exclude: Mass}") == [{"classes": {"*|*": None, "Mass": None}}]


@pytest.mark.parametrize("wrapper", ["", "CheXpert-v1.0-small/"])
def test_chexpert(tmp_path, wrapper):
    for split, patients in {"train": range(8), "valid": range(8, 12)}.items():
        views = [(n, k, view) for n in patients for k, view in enumerate(["Frontal", "Lateral"])]
        paths = [f"{split}/patient9{n:04}/study1/view{k + 1}_{view.lower()}.jpg" for n, k, view in views]
        put(tmp_path / wrapper, paths)
        flags = ["1.0,,", ",1.0,1.0", ",,0.0", ",1.0,-1.0"]
        rows = [
            f"CheXpert-v1.0-small/{path},Male,{view},{flags[n % 4]}"
            for path, (n, _, view) in zip(paths, views, strict=True)
        ]
        table(tmp_path / wrapper / f"{split}.csv", "Path,Sex,Frontal/Lateral,No Finding,Edema,Pleural Effusion", rows)
    one = read(tmp_path, **offers(tmp_path)[0])
    assert summary(one) == ({"Edema": 12, "other": 12}, 12, {"train": 16, "val": 8})
    assert offers(tmp_path, "columns: {label: Pleural Effusion}") == [{"classes": {"": None}}]
    lines = """
        columns: {label: Pleural Effusion}
        classes: {1: effusion, 0: clear, '': clear, -1: }
        where: {Frontal/Lateral: Frontal}
    """
    assert summary(read(tmp_path, lines)) == ({"effusion": 3, "clear": 6}, 9, {"train": 6, "val": 3})
    assert summary(read(tmp_path / wrapper / "train.csv", lines)) == ({"effusion": 2, "clear": 4}, 6, {"train": 6})


def test_rsna_pneumonia(tmp_path):
    ids = [f"0{n:x}a4cfab-14fd-4e49-80ba-63a80b6bddd6" for n in range(15)]
    put(tmp_path, (f"stage_2_{'train' if n < 12 else 'test'}_images/{name}.dcm" for n, name in enumerate(ids)))
    boxes = [n for n in range(12) for _ in range(1 + (n % 3 == 0))]
    rows = [f"{ids[n]},{f'{k},5,5,5,1' if n % 3 == 0 else ',,,,0'}" for k, n in enumerate(boxes)]
    table(tmp_path / "stage_2_train_labels.csv", "patientId,x,y,width,height,Target", rows)
    classes = ["Lung Opacity", "Normal", "No Lung Opacity / Not Normal"]
    table(
        tmp_path / "stage_2_detailed_class_info.csv", "patientId,class", [f"{ids[n]},{classes[n % 3]}" for n in boxes]
    )
    table(
        tmp_path / "stage_2_sample_submission.csv", "patientId,PredictionString", [f"{name},0.5 0" for name in ids[12:]]
    )
    detailed, binary = (read(tmp_path, **offer) for offer in offers(tmp_path))
    assert summary(detailed) == (dict.fromkeys(classes, 4), 12, {"train": 12})
    assert (
        summary(binary) == summary(read(tmp_path, "columns: {label: Target}")) == ({"1": 4, "0": 8}, 12, {"train": 12})
    )


def test_kermanys_x_rays(tmp_path):
    for split, numbers in {"train": range(1, 9), "val": range(9, 11), "test": range(11, 15)}.items():
        names = [
            "NORMAL/IM-{:04}-0001",
            "NORMAL/IM-{:04}-0002",
            "NORMAL/NORMAL2-IM-{:04}-0001",
            "NORMAL/NORMAL2-IM-{:04}-0001-0001",
        ]
        names += ["PNEUMONIA/person{}_virus_7", "PNEUMONIA/person{}_bacteria_8"]
        put(tmp_path, (f"chest_xray/{split}/{name.format(n)}.jpeg" for n in numbers for name in names))
        shutil.copytree(tmp_path / "chest_xray" / split, tmp_path / "chest_xray/chest_xray" / split)
    put(tmp_path, ["chest_xray/__MACOSX/chest_xray/train/._a.jpeg"])
    for lines in "", "exclude: chest_xray":
        assert summary(read(tmp_path, lines)) == (
            {"NORMAL": 56, "PNEUMONIA": 28},
            42,
            {"train": 48, "val": 12, "test": 24},
        )


def test_kermanys_oct(tmp_path):
    # Two of the patients have both diagnoses.
    patients = {"CNV": range(8), "DRUSEN": range(6, 14)}
    names = [
        (k, f"{label}/{label}-{101604 + 77 * n}-{k}.jpeg")
        for label in patients
        for n in patients[label]
        for k in (1, 2, 3)
    ]
    paths = [f"{'test' if k == 3 else 'train'}/{name}" for k, name in names]
    put(tmp_path / "kaggle/OCT2017 ", paths)
    shutil.copytree(tmp_path / "kaggle/OCT2017 ", tmp_path / "kaggle/oct2017/OCT2017 ")
    expected = {"CNV": 24, "DRUSEN": 24}, 14, {"train": 32, "test": 16}
    assert summary(read(tmp_path / "kaggle")) == expected
    put(tmp_path / "mendeley/CellData/OCT", paths)
    put(
        tmp_path / "mendeley/CellData/chest_xray",
        (f"{s}/{c}/1.jpeg" for s in ("train", "test") for c in ("NORMAL", "PNEUMONIA")),
    )
    assert summary(read(tmp_path / "mendeley", **offers(tmp_path / "mendeley")[0])) == expected


def test_covid_qu_ex(tmp_path):
    names = {"COVID-19": "covid_{}", "Non-COVID": "non_COVID ({})", "Normal": "Normal ({})"}
    for task, parts in {
        "Infection": ["images", "lung masks", "infection masks"],
        "Lung": ["images", "lung masks"],
    }.items():
        for start, split in enumerate(["Train", "Val", "Test"]):
            paths = (
                f"{split}/{c}/{part}/{names[c].format(3 * n + start)}.png"
                for c in names
                for part in parts
                for n in range(4)
            )
            put(tmp_path / f"{task} Segmentation Data/{task} Segmentation Data", paths)
    for offer, masks in zip(offers(tmp_path)[:2], (2, 1), strict=True):
        found = read(tmp_path, **offer)
        assert summary(found) == (dict.fromkeys(names, 12), 0, {"train": 12, "val": 12, "test": 12})
        assert {len(item.file.masks) for item in found.items} == {masks}


def test_cohens_collection(tmp_path):
    findings = [
        "Pneumonia/Viral/COVID-19",
        "Pneumonia/Viral/COVID-19",
        "Pneumonia/Bacterial/Klebsiella",
        "No Finding",
        "todo",
    ]
    put(tmp_path, [*(f"images/figure-{n}.jpeg" for n in range(20)), "docs/share.png", "scripts/a.py"])
    put(tmp_path, ["annotations/lungVAE-masks/figure-1_mask.png"])
    rows = [
        f'{n // 2},0,M,{findings[n % 5]},Y,PA,{"CT" if n > 14 else "X-ray"},images,figure-{n}.jpeg,"a, b",'
        for n in range(20)
    ]
    rows.append("99,0,M,Pneumonia/Viral/COVID-19,Y,Axial,CT,volumes,scan_1.nii.gz,,")
    table(
        tmp_path / "metadata.csv",
        "patientid,offset,sex,finding,RT_PCR_positive,view,modality,folder,filename,clinical_notes,",
        rows,
    )
    assert excluded(read(tmp_path))[0] == ["Rows left out (they name 3-D volumes that are not there): 1"]
    found = read(tmp_path, "{where: {modality: X-ray}, classes: {'*COVID-19': covid, todo: , '*': other}}")
    assert summary(found) == ({"covid": 6, "other": 6}, 7, {"train": 12})


def test_shenzhen_and_montgomery(tmp_path):
    for folder, prefix in {"ChinaSet_AllFiles": "CHNCXR", "MontgomerySet": "MCUCXR"}.items():
        names = [f"{prefix}_9{n:03}_{n % 2}" for n in range(12)]
        put(
            tmp_path / folder,
            (path for name in names for path in (f"CXR_png/{name}.png", f"ClinicalReadings/{name}.txt")),
        )
    put(
        tmp_path / "MontgomerySet/ManualMask",
        (f"{side}Mask/{name}.png" for name in names for side in ("left", "right")),
    )
    for path, count in {tmp_path: 12, tmp_path / "ChinaSet_AllFiles": 6, tmp_path / "MontgomerySet": 6}.items():
        for found in read(path, **offers(path)[0]), read(path, r"label: '_(\d)\.png$'"):
            assert summary(found) == ({"0": count, "1": count}, 0, {"train": 2 * count})
    assert {len(item.file.masks) for item in found.items} == {2}


def test_mura(tmp_path):
    for split, patients in {"train": range(8), "valid": range(8, 12)}.items():
        studies = [
            f"MURA-v1.1/{split}/XR_{part}/patient{n:05}/study1_{['negative', 'positive'][n % 2]}/"
            for n in patients
            for part in ("ELBOW", "HAND")
        ]
        put(tmp_path, images := [f"{study}image{k}.png" for study in studies for k in (1, 2)])
        table(tmp_path / f"MURA-v1.1/{split}_image_paths.csv", images[0], images[1:])
        rows = [f"{study},{int('positive' in study)}" for study in studies]
        table(tmp_path / f"MURA-v1.1/{split}_labeled_studies.csv", rows[0], rows[1:])
    for found in read(tmp_path, **offers(tmp_path)[0]), read(tmp_path, "label: (positive|negative)"):
        assert summary(found) == ({"negative": 24, "positive": 24}, 12, {"train": 32, "val": 16})


def test_busi(tmp_path):
    labels = ("benign", "malignant", "normal")
    put(
        tmp_path / "Dataset_BUSI_with_GT",
        (f"{c}/{c} ({n}){end}.png" for c in labels for n in range(8) for end in ("", "_mask")),
    )
    put(tmp_path / "Dataset_BUSI_with_GT", ["benign/benign (0)_mask_1.png"])
    found = read(tmp_path)
    assert summary(found) == (dict.fromkeys(labels, 8), 0, {"train": 24})
    assert [len(item.file.masks) for item in found.items] == [2] + [1] * 23


def test_breakhis(tmp_path):
    kinds = [
        ("benign", "adenosis", "B_A"),
        ("malignant", "ductal_carcinoma", "M_DC"),
        ("malignant", "lobular_carcinoma", "M_LC"),
    ]
    # The last two slides are of earlier patients: one under another diagnosis, and one with a letter added.
    slides = [(kinds[n % 3], f"9{n:04}") for n in range(12)] + [(kinds[2], "90001"), (kinds[0], "90000AB")]
    paths = [
        f"BreaKHis_v1/histology_slides/breast/{label}/SOB/{kind}/SOB_{code}_14-{slide}/{zoom}X/SOB_{code}-14-{slide}-{zoom}-001.png"
        for (label, kind, code), slide in slides
        for zoom in (40, 100, 200, 400)
    ]
    put(tmp_path / "BreaKHis_v1", paths)
    rows = [
        f"{fold},40,{'test' if n % 2 == fold else 'train'},{path}" for fold in (0, 1) for n, path in enumerate(paths)
    ]
    table(tmp_path / "Folds.csv", "fold,mag,grp,filename", rows)
    assert summary(read(tmp_path)) == ({"benign": 20, "malignant": 36}, 12, {"train": 56})


def test_aptos(tmp_path):
    put(
        tmp_path,
        (f"{split}_images/{start}{n:011x}.png" for split, start in (("train", "a"), ("test", "b")) for n in range(10)),
    )
    table(tmp_path / "train.csv", "id_code,diagnosis", [f"a{n:011x},{n % 5}" for n in range(10)])
    table(tmp_path / "test.csv", "id_code", [f"b{n:011x}" for n in range(10)])
    table(tmp_path / "sample_submission.csv", "id_code,diagnosis", [f"b{n:011x},0" for n in range(10)])
    assert summary(read(tmp_path)) == (dict.fromkeys("01234", 2), 0, {"train": 10})


def test_eyepacs(tmp_path):
    eyes = [(n, f"{n}_{side}") for n in range(10, 40) for side in ("left", "right")]
    put(tmp_path, (f"{'train' if n < 22 else 'test'}/{name}.jpeg" for n, name in eyes))
    (tmp_path / "sample").mkdir()
    shutil.copy(tmp_path / "train/10_left.jpeg", tmp_path / "sample")
    table(tmp_path / "trainLabels.csv", "image,level", [f"{name},{n % 2}" for n, name in eyes[:24]])
    table(tmp_path / "sampleSubmission.csv", "image,level", [f"{name},0" for _, name in eyes[24:]])
    assert summary(read(tmp_path)) == ({"0": 12, "1": 12}, 12, {"train": 24})


@pytest.mark.parametrize("size", [28, 64, 128, 224])
def test_medmnist_and_its_multi_label_chests(tmp_path, size):
    images = {f"{split}_images": np.zeros((4, size, size), np.uint8) for split in ("train", "val", "test")}
    splits = {"train": 4, "val": 4, "test": 4}
    np.savez(file := tmp_path / "a.npz", **images, **{f"{split}_labels": [[0], [1], [1], [1]] for split in splits})
    assert summary(read(file)) == summary(read(tmp_path)) == ({"0": 3, "1": 9}, 0, splits)
    np.savez(file, **images, **{f"{split}_labels": [[0, 0, 0], [1, 0, 1], [1, 0, 0], [0, 1, 0]] for split in splits})
    single, one = (read(file, **offer) for offer in offers(file))
    assert summary(single)[0] == {"0": 3, "1": 3}
    assert summary(one) == ({"0": 6, "other": 6}, 0, splits)


def test_init_writes_the_options_that_a_refusal_prints(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    put(tmp_path, (f"tb/CXR_png/CHNCXR_9{n:03}_{n % 2}.png" for n in range(12)))
    assert main(["init", "tb"]) == 2
    options = shlex.split(re.search("# or: (.*)", capsys.readouterr().err)[1])
    assert main(["init", "tb", *options, "--set", "data.classes={0: clear, 1: 'no'}"]) == 0
    data = read_study("study.yaml").data
    assert summary(list_inputs(data, Path(data.path)))[0] == {"clear": 6, "no": 6}
