"""Results of every released format open whole, and their training is reused.

Version 0.2.0 wrote `data/format-2` from the images in `data/format-2-inputs`, and then the generated images that lie
beside those. Its log, its page and most of its report's files are left out for size. Never change them.
"""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file
from studies import HERE, stored
from torchvision.transforms.functional import normalize, to_tensor

import raybench
from raybench.classify.settings import PLAIN
from raybench.cli import main
from raybench.report.sharing import anonymous
from raybench.results.migrations import upgraded
from raybench.results.notes import Note
from raybench.study.files import read_study

RELEASED = HERE / "data" / "format-2"
INPUTS = HERE / "data" / "format-2-inputs"
IMAGES = INPUTS / "images"


@pytest.fixture
def out(tmp_path):
    return shutil.copytree(RELEASED, tmp_path / "out")


def test_every_stored_value_and_picture_is_there():
    results = raybench.load(RELEASED)
    files = list(RELEASED.glob("*.parquet"))
    assert len(files) == 16
    for file in files:
        table = pd.read_parquet(file)
        pd.testing.assert_frame_equal(getattr(results, file.stem)[table.columns], table)
    assert {picture.png for picture in results.pictures} == {file.read_bytes() for file in RELEASED.glob("pictures/*")}
    assert Note("1 files were not read as images", ("clear/readme.doc",), "reading") in results.notes
    assert results.study["train"].items() >= PLAIN.items()


def test_only_known_sentences_are_shared():
    sentences = [
        "Images without a patient id (see data.group), for which patient leakage is unchecked: 1,200.",
        "2 images beside the listed ones are not listed, and not used: secret.png, a.\nsecret.png.",
        "secret.csv was read with the path from 'path', label from 'label'.",
        "Images excluded (secret): 2.",
    ]
    provenance = upgraded(json.loads((RELEASED / "provenance.json").read_text()) | {"notes": sentences})
    results = replace(raybench.load(RELEASED), provenance=provenance)
    assert all(sentence in str(note) for sentence, note in zip(sentences, results.notes, strict=True))
    shared = anonymous(results).notes
    assert (str(shared[0]), shared[0].topic) == (sentences[0], "leakage")
    assert "secret" not in repr(shared)


def test_the_report_is_rebuilt_with_the_same_scores_and_best_runs(out, inline):
    before = raybench.load(out)
    assert main(["report", str(out), "--share", str(out.parent / "shared")]) == 0
    after = raybench.load(out)
    pd.testing.assert_frame_equal(after.runs, before.runs)
    both = before.metrics.merge(after.metrics, on=["model", "scenario", "seed", "split", "metric"])
    assert {"accuracy", "balanced_accuracy", "auc"} <= set(both.metric)
    np.testing.assert_allclose(both.value_x, both.value_y)
    assert "readme.doc" in (out / "report.html").read_text()
    assert "readme.doc" not in (out.parent / "shared" / "report.html").read_text()
    assert (out / "provenance.json").read_bytes() == (RELEASED / "provenance.json").read_bytes()


def test_files_that_were_edited_since_are_kept(out, capsys):
    for name, command in {
        "tables/counts.tex": ["report", out],
        "study.yaml": ["sweep", "--data", IMAGES, "--out", out],
    }.items():
        edited = (out / name).read_bytes() + b"# mine\n"
        (out / name).write_bytes(edited)
        assert main(list(map(str, command))) == 2
        assert name in capsys.readouterr().err
        assert (out / name).read_bytes() == edited


def test_predict_and_export_take_the_reports_run_in_a_tie(out):
    results = raybench.load(out)
    runs = results.runs.merge(results.epochs).query("scenario == 'classical'")
    assert runs.val_score.nunique() == 1
    assert runs.seed[runs.best].tolist() == [0]
    assert runs.seed[runs.val_loss.idxmin()] == 1
    expected = results.predictions.query("scenario == 'classical' and seed == 0").set_index("sample_id")
    predicted = raybench.predict(out, IMAGES, scenario="classical", quiet=True)
    np.testing.assert_allclose(predicted.set_index("path").p_haze[expected.index], expected.p_haze, atol=1e-5)

    file = raybench.export(out, scenario="classical")
    about = json.loads(safe_open(file, "pt").metadata()["raybench"])
    assert "classical, seed 0" in about["run"]
    network = timm.create_model("tiny_cnn", num_classes=2).eval()
    network.load_state_dict(load_file(file))
    image = Image.open(IMAGES / expected.index[0]).resize((16, 16), Image.Resampling.BICUBIC).convert("RGB")
    with torch.no_grad():
        probabilities = network(normalize(to_tensor(image), about["mean"], about["std"])[None]).softmax(1)
    assert probabilities[0, 1].item() == pytest.approx(expected.p_haze.iloc[0], abs=1e-5)


def test_generate_gives_the_same_images(out, tmp_path):
    raybench.generate(out, 2, tmp_path / "new", quiet=True)
    names = [file.relative_to(INPUTS / "generated") for file in INPUTS.glob("generated/*/*.png")]
    assert len(names) == 2
    for name in names:
        new, old = (np.asarray(Image.open(folder / name), int) for folder in (tmp_path / "new", INPUTS / "generated"))
        np.testing.assert_allclose(new, old, atol=1)


def test_only_a_resolved_study_keeps_the_earlier_defaults(tmp_path):
    copied = shutil.copy(RELEASED / "study.yaml", tmp_path / "copied.yaml")
    assert read_study(copied).train.model_dump().items() >= PLAIN.items()
    assert read_study(copied, overrides={"train.keep": "last"}).train.keep == "last"
    copied.write_text(copied.read_text().replace("\ntrain:\n", "\ntrain:\n  head_init: zero\n"))
    assert (read_study(copied).train.head_init, read_study(copied).train.keep) == ("zero", "best")
    (tmp_path / "own.yaml").write_text("data: {path: x}\nscenarios: {none: {}}\ntrain: {epochs: 2}")
    assert read_study(tmp_path / "own.yaml").train.model_fields_set == {"epochs"}


def test_sweeping_its_study_again_trains_nothing(out, inline):
    before, entries = raybench.load(out), stored(out)
    after = raybench.sweep(out / "study.yaml", data=IMAGES, out=out, quiet=True)
    assert entries.items() <= stored(out).items()
    training = {"run", "trial", "snapshot"}
    assert {key.partition("/")[0] for key in entries} >= training
    assert not {key.partition("/")[0] for key in stored(out).keys() - entries} & training
    assert after.runs.key.tolist() == before.runs.key.tolist()
    pd.testing.assert_frame_equal(after.predictions.filter(like="p_"), before.predictions.filter(like="p_"))
    assert (out / "study.yaml").read_bytes() == (RELEASED / "study.yaml").read_bytes()
    (archive,) = (out / "archive").iterdir()
    pd.testing.assert_frame_equal(raybench.load(archive).predictions, before.predictions)


def test_a_table_that_came_after_a_format_is_empty_and_not_read_from_the_users_file(out, tmp_path, swept):
    copy = shutil.copytree(swept.out, tmp_path / "copy")
    (out / "fidelity.parquet").write_text("mine")
    assert raybench.load(out).fidelity.empty
    provenance = json.loads((copy / "provenance.json").read_text())
    (copy / "provenance.json").write_text(json.dumps(provenance | {"format": 3}))
    (copy / "fidelity.parquet").unlink()
    assert raybench.load(copy).fidelity.empty and raybench.load(copy).provenance == provenance
