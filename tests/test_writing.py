"""No command replaces or moves a file that raybench did not write, or one that it reads."""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import simulated
import yaml
from PIL import Image
from studies import HERE, write_images

import raybench
from raybench.cli import main
from raybench.results.names import LOCK, MANIFEST
from raybench.results.output import Output
from raybench.results.writing import Destination, new_folder

STUDY = """
data: {path: images, size: 16, split: {val: 2, test: 2}}
scenarios: {none: {}}
models: [{name: tiny_cnn, weights: none}]
train: {epochs: 1, batch_size: 4}
seeds: 1
saliency: none
"""


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def put(name, text="mine"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return write_images(tmp_path_factory.mktemp("images"), {"clear": 8, "haze": 8})


@pytest.fixture
def project(images, tmp_path, monkeypatch, inline):
    """A working folder with `study.yaml` and its images."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(images, "images")
    put("study.yaml", STUDY)


@pytest.fixture
def refused(capsys):
    def check(command, *words):
        before = contents(".")
        assert main(command.split()) == 2
        message = capsys.readouterr().err
        assert all(word in message for word in words), message
        assert {
            name: content for name, content in contents(".").items() if name in before or LOCK not in name
        } == before

    return check


def sweep(study="study.yaml", out="res", **overrides):
    return raybench.sweep(study, out=out, overrides=overrides, quiet=True)


@pytest.mark.parametrize("command", ["sweep", "plan"])
@pytest.mark.parametrize(
    "name",
    ["study.yaml", "provenance.json", "runs.parquet", "report.html", "pictures/3.png", "store/x", "ray.log", "figures"],
)
def test_a_file_of_the_users_stops_a_sweep_before_any_work(project, refused, command, name):
    put(f"res/{name}", '{"format": 2, "tool": "other"}')
    refused(f"{command} --out res", name.removesuffix("/x"), "not written by raybench")


def test_another_tools_provenance_is_no_sweep(project, refused):
    for content in ("{}", "[1]", '{"format": "x"}', '{"format": 1, "versions": {"raybench": "0"}}'):
        put("res/provenance.json", content)
        refused("report res", "holds no finished sweep")


def test_a_sweep_into_the_project_keeps_the_study_and_the_guard(project, refused, inline):
    sweep(out=".")
    assert Path("study.yaml").read_text() == STUDY
    assert yaml.safe_load(Path("resolved.yaml").read_text()) == raybench.load(".").study
    put("samples.parquet")
    inline.clear()
    refused("sweep --out . --set seeds=2", "samples.parquet", "changed since")
    assert not inline


def test_a_folder_that_was_only_claimed_stays_guarded(project, refused):
    put(f"res/{MANIFEST}", "")  # as format 2's `plan` left it
    put("res/store/status.json")
    put("res/metrics.parquet")
    refused("sweep --out res", "metrics.parquet would be overwritten")
    Path("res/metrics.parquet").unlink()
    assert len(sweep().runs) == 1


def test_a_changed_study_archives_what_raybench_wrote_and_nothing_else(project, refused):
    old = sweep()
    model = raybench.export("res").read_bytes()
    predicted = raybench.predict("res", "images", quiet=True)
    mine = ["res/figures/mine.png", "res/tables/notes.txt", "res/pictures/scan.png"]
    for name in mine:
        put(name)
    put("res/study.yaml", edited := Path("res/study.yaml").read_text().replace("epochs: 1", "epochs: 2  # longer"))

    new = sweep("res/study.yaml")
    (archive,) = Path("res/archive").iterdir()
    assert [Path(name).read_text() for name in [*mine, "res/study.yaml"]] == [*["mine"] * 3, edited]
    assert b"mine" not in contents(archive).values()
    assert yaml.safe_load((archive / "study.yaml").read_text()) == old.study != new.study
    assert (archive / "model.safetensors").read_bytes() == model
    assert not Path("res/model.safetensors").exists()
    shutil.move("res", "moved")
    archive = Path("moved/archive", archive.name)
    pd.testing.assert_frame_equal(raybench.predict(archive, "images", quiet=True), predicted)
    assert main(["report", str(archive)]) == 0
    refused("sweep study.yaml --out moved", "study.yaml would be overwritten (changed since")


def test_an_edited_table_or_model_is_kept(project, refused):
    sweep()
    raybench.export("res")
    raybench.export("res")
    put("res/model.safetensors")
    refused("export res", "model.safetensors", "changed since")
    refused("export res --to res/model.safetensors", "exists")
    put("res/tables/counts.tex")
    refused("report res", "tables/counts.tex", "changed since")
    refused("sweep --out res --set seeds=2", "tables/counts.tex")
    Path("res/tables/counts.tex").unlink()
    sweep(seeds=2)
    assert Path("res/model.safetensors").read_text() == "mine"


def test_sharing_into_a_papers_folder(project, refused):
    sweep()
    put("paper/report.html")
    put("paper/tables/counts.tex")
    refused("report res --share paper", "report.html would be overwritten")
    refused("report res --share res", "holds a sweep")
    Path("paper/report.html").unlink()
    for _ in range(2):
        assert main(["report", "res", "--share", "paper"]) == 0
    assert Path("paper/tables/counts.tex").read_text() == "mine"
    assert sorted(file.name for file in Path("paper/tables").glob("counts*")) == [
        "counts-2.csv",
        "counts-2.tex",
        "counts.tex",
    ]


def test_results_that_cannot_be_written_to_are_shared(project, monkeypatch, capsys):
    sweep()
    Path(f"res/{LOCK}").unlink()
    Path("res/report.html").unlink()
    before, access = contents("res"), os.access
    # File modes do not bind the superuser, so the system's answer is given here.
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path).name != "res" and access(path, mode))
    assert main(["report", "res", "--share", "shared"]) == 0
    capsys.readouterr()
    assert main(["predict", "res", "images"]) == 0
    assert capsys.readouterr().out.startswith("path,predicted,p_clear,p_haze,note\n")
    assert contents("res") == before
    assert "Written for sharing" in Path("shared/report.html").read_text()


def test_an_audit_never_replaces_its_input(project, refused):
    files = sorted(Path("images").glob("*/images/*.png"))
    table = pd.DataFrame({"path": [str(file.absolute()) for file in files], "label": [file.parts[1] for file in files]})
    Path("data").mkdir()
    table.to_parquet("data/samples.parquet")
    refused("audit data/samples.parquet --out data", "samples.parquet", "input")
    refused("audit images --out data", "samples.parquet", "not written by raybench")
    for seed in (0, 1):
        raybench.audit("data/samples.parquet", out="audit", overrides={"data.split.seed": seed}, quiet=True)
    refused("audit audit/samples.parquet --out audit", "input")


def test_compare_replaces_only_its_own_tables(project, refused):
    simulated.predictions({"none": 1, "gan": 2}).to_parquet("p.parquet")
    put("theirs/metrics.parquet")
    refused("compare p.parquet --out theirs", "metrics.parquet")
    for metric in ("accuracy", "f1"):
        assert main(["compare", "p.parquet", "--out", "ours", "--metric", metric]) == 0
    assert set(pd.read_parquet("ours/verdicts.parquet").metric) == {"f1"}


def test_a_file_that_the_user_names_must_be_new(project, refused):
    Path("link.csv").symlink_to("elsewhere.csv")
    refused("init images", "study.yaml exists")
    refused("predict res images --out link.csv", "exists")


@pytest.mark.parametrize("replacements", range(5))
def test_writing_that_is_cut_short_leaves_whole_files_that_are_still_ours(tmp_path, monkeypatch, replacements):
    destination, replace, calls = Destination(tmp_path), Path.replace, iter(range(replacements))
    destination.write({"a": b"old", "b": b"old"})

    def failing(*paths):
        if next(calls, None) is None:
            raise OSError("the disk is full")
        return replace(*paths)

    with monkeypatch.context() as patched, pytest.raises(OSError, match="full"):
        patched.setattr(Path, "replace", failing)
        destination.write(dict.fromkeys("abc", b"new"))
    assert {content for name, content in contents(tmp_path).items() if name != MANIFEST} <= {b"old", b"new"}
    destination.write({"a": b"third"}, superseding=bool)
    assert contents(tmp_path).keys() == {"a", MANIFEST}
    assert json.loads((tmp_path / MANIFEST).read_text())["files"].keys() == {"a"}


def test_a_new_folder_gets_all_its_files_or_none(tmp_path):
    with pytest.raises(KeyboardInterrupt), new_folder(tmp_path / "new") as draft:
        put(draft / "a/1.png")
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())
    with new_folder(tmp_path) as draft:
        put(draft / "a/1.png")
    assert contents(tmp_path) == {"a/1.png": b"mine"}


def test_a_job_request_names_no_local_path_or_file(project, monkeypatch, tmp_path):
    class SubmittedError(Exception):
        pass

    def submit(target, request, *_):
        raise SubmittedError(json.dumps(request))

    monkeypatch.setattr("raybench.pipeline.dispatch.JobEngine", submit)
    Path("images/clear/images/patient0-0.png").rename("images/clear/images/secret-patient0-0.png")
    Path("images/clear/masks/patient0-0.png").rename("images/clear/masks/secret-patient0-0.png")
    put("secret-marks.txt", "clear/images/patient3-0.png\n")
    put("secret-folder/mine.py", "")
    for index, folder in enumerate(["secret-made/clear", "secret-made/haze", "secret-site/secret-class"]):
        Path(folder).mkdir(parents=True)
        for n, pixels in enumerate(np.random.default_rng(index).integers(0, 256, (3, 32, 32), np.uint8)):
            Image.fromarray(pixels).save(f"{folder}/{n}.png")
    overrides = {
        "plugins": ["secret-folder/mine.py"],
        "data.exclude": ["clear/images/secret-patient0-0.png"],
        "data.group": r"(?:secret-)?patient(\d+)",
        "data.marks": {"source": "secret-marks.txt", "test": 0},
        "data.external.other": {"path": "secret-site", "classes": {"secret-class": "clear"}},
        "sources.elsewhere": {"kind": "folder", "path": "secret-made"},
        "scenarios.more": {"add": {"elsewhere": 2}},
        "quality.features": {"name": "tiny_cnn", "weights": "none"},
    }
    with pytest.raises(SubmittedError) as request:
        raybench.sweep(out="res", overrides=overrides, address="http://127.0.0.1:0", yes=True, quiet=True)
    assert "tiny_cnn" in str(request.value)
    assert not re.findall(f"secret|{re.escape(str(tmp_path))}|\\.png", str(request.value))


def test_results_under_a_uri_are_guarded_and_archived_too(s3):
    def upload(name, content):
        s3.client.put_object(Bucket=s3.bucket, Key=f"study/{name}", Body=content)

    output = Output.choose(s3.uri, "study", None)
    upload("report.html", b"<small>tables/counts.tex, .csv</small>")
    with pytest.raises(raybench.InputError, match=r"report\.html would be overwritten"), output.claimed():
        pass
    # With a provenance beside it, it is the page of format 2, which uploaded no manifest.
    earlier = json.loads((HERE / "data/format-2/provenance.json").read_text()) | {"pictures": []}
    upload("provenance.json", json.dumps(earlier).encode())
    for name in ("runs.parquet", "tables/counts.csv", "tables/mine.csv"):
        upload(name, b"earlier")
    with output.claimed():
        provenance = json.dumps(earlier | {"fingerprint": "new"}).encode()
        output.publish({"runs.parquet": b"new", "study.yaml": b"new", "provenance.json": provenance})
        output.mirror()
    keys = {entry["Key"] for entry in s3.client.list_objects_v2(Bucket=s3.bucket)["Contents"] if entry["Size"]}
    archived = {key.split("/", 3)[3] for key in keys if key.startswith("study/archive/")}
    current = {key.removeprefix("study/") for key in keys if not key.startswith("study/archive/")}
    assert archived == {MANIFEST, "provenance.json", "runs.parquet", "study.yaml", "report.html", "tables/counts.csv"}
    assert current == {MANIFEST, "provenance.json", "runs.parquet", "study.yaml", "tables/mine.csv"}


def test_results_among_the_images_neither_hide_a_class_nor_become_one(project, refused):
    refused("audit images --out images/haze", "haze")
    refused("audit images --out images", "holds the images")
    for out in ("images/audit", "elsewhere"):
        found = raybench.audit("images", out=out, overrides={"data.split": {"val": 2, "test": 2}}, quiet=True)
        assert found.samples.label.value_counts().to_dict() == {"clear": 8, "haze": 8}
