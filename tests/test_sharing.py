"""A shared report names no file, patient or machine, whatever a later version adds to the results."""

import json
from dataclasses import replace

import fabricated
import numpy as np
import pytest

from raybench.data.inputs import Inputs
from raybench.data.layouts import list_images
from raybench.report.sharing import HIDDEN, anonymous
from raybench.results.notes import Note
from raybench.results.tables import DERIVED, MEASURED, table
from raybench.study.files import PRESETS, read_study


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return fabricated.results(tmp_path_factory.mktemp("results"), fabricated.three())


def everything(results):
    tables = (getattr(results, name).to_csv() for name in (*MEASURED, *DERIVED))
    return json.dumps([results.study, results.provenance, *tables])


def test_nothing_private_is_left_for_a_section_to_show(results):
    assert "secret" in everything(results)
    assert "secret" not in everything(anonymous(results))


def test_keys_and_columns_that_nobody_listed_are_hidden(results):
    study = json.loads(json.dumps(results.study)) | {"plugins": ["secret.py"], "later": {"secret": 70707}}
    study["data"] |= {
        "join": ["secret.csv"],
        "where": {"secret column": ["secret", 70707]},
        "classes": {"secret": "covid"},
        "label": "secret_(\\d)",
        "columns": {"label": "secret"},
        "later": 70707,
    }
    study["sources"]["own"] = {"kind": "own", "file": {"grid": ["secret.pt"]}, "each": {"secret": 1}, "pixels": 2}
    study["scenarios"]["none"]["transform"] = ["CLAHE", {"Speckle": {"atlas": "secret.png", "p": 0.5}}]
    study["train"]["later"] = "secret"
    tables = {name: getattr(results, name).assign(later="secret") for name in MEASURED}
    tables["search"] = tables["search"].assign(**{"key": "secret.pt", "own.file": "secret.pt", "own.amount": "2x"})
    shared = anonymous(replace(results, study=study, provenance=results.provenance | {"later": "secret"}, **tables))
    assert "secret" not in everything(shared)
    assert set(shared.search["own.amount"]) == {"2x"}
    assert "70707" not in json.dumps(shared.study)
    assert shared.study["sources"]["own"]["pixels"] == 2
    assert shared.study["scenarios"]["none"]["transform"] == ["CLAHE", {"Speckle": {"atlas": HIDDEN, "p": 0.5}}]


@pytest.mark.parametrize("preset", PRESETS)
def test_the_method_is_shared_whole(results, preset):
    study = read_study(preset, data="images").model_dump(mode="json")
    none = {name: getattr(results, name)[:0] for name in (*MEASURED, *DERIVED)}
    shared = anonymous(replace(results, study=study, **none)).study
    assert shared | {"data": None} == study | {"data": None}
    assert {key for key, value in study["data"].items() if shared["data"][key] != value} <= {"path", "group"}


def test_only_common_values_of_a_subgroup_are_named(results):
    index = np.arange(len(results.samples))
    samples = results.samples.assign(
        group=index.astype(str),
        subgroup_Sex=np.where(index < 10, "secret", np.where(index % 2, "F", "M")),
        subgroup_Accession=[f"secret{n % 11}" for n in index],
        subgroup_Folder=np.where(index % 2, "/secret/a", "secret.dcm"),
    )
    shared = anonymous(replace(results, samples=samples))
    assert "secret" not in everything(shared)
    assert set(shared.samples.subgroup_Sex) == {"F", "M", HIDDEN}


def test_a_model_that_is_named_by_its_path_gets_a_number(results):
    name = "local-dir:/secret/net"
    study = results.study | {"models": [{"name": name, "weights": "pretrained"}], "search": {"model": name}}
    failures = table("failures", [{"stage": "run", "name": f"{name} 0", "model": name, "scenario": "gan"}])
    shared = anonymous(replace(results, study=study, failures=failures))
    assert "secret" not in everything(shared)
    assert shared.failures.model.tolist() == ["model 1"]


def test_a_note_keeps_its_text_and_topic(results):
    notes = [Note("Some new wording", ("secret.png",), "reading").stored()]
    noted = replace(results, provenance=results.provenance | {"notes": notes})
    assert list(map(str, noted.notes)) == ["Some new wording: secret.png."]
    assert anonymous(noted).notes == [Note("Some new wording", (), "reading")]


def test_the_text_of_a_layouts_notes_names_no_file(tmp_path):
    names = ["wrapped/secret/a/1", "wrapped/secret/b/1", "table/1", "table/2", "table/secret", "x/train/1", "x/train/2"]
    for name in names:
        (file := tmp_path / f"{name}.png").parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    (tmp_path / "wrapped/secret/a/secret.doc").touch()
    (tmp_path / "table/secret.csv").write_text("path,label\n1.png,a\n2.png,b\n")
    (tmp_path / "x/train_split_secret.txt").write_text("p 1.png a source\nq 2.png b source\n")
    np.savez(tmp_path / "secret.npz", train_images=np.zeros((2, 8, 8), np.uint8), train_labels=[0, 1])
    notes = Inputs(
        [], [list_images(tmp_path / name) for name in ("wrapped", "table/secret.csv", "x", "secret.npz")]
    ).notes
    assert sum("secret" in str(note) for note in notes) >= 5
    assert [note.text for note in notes if "secret" in note.text] == []
