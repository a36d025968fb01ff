"""What a study can ask for beyond the four scenarios: fractions, views, other test sets and other sources."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from studies import BARE, write_dicom, write_images, write_study

import raybench
from raybench import InputError
from raybench.data.phantoms import phantom
from raybench.quality.tasks import SnapshotScore
from raybench.results.tables import MARKED


def sweep(study, out, **overrides):
    return raybench.sweep(study, out=out, overrides=BARE | overrides, quiet=True)


def test_sources_are_fitted_on_each_fraction_alone_with_equal_effort(swept, copy, inline):
    results = sweep(swept.study, copy, fractions=[0.5, 1], seeds=3)
    assert results.runs.groupby("scenario").real.first()[["gan", "gan @ 50%"]].tolist() == [48, 24]
    assert results.runs.steps.nunique() == 1
    assert set(results.search.fraction) == set(results.snapshots.fraction) == {0.5, 1}
    assert ("gan @ 50%", "none @ 50%") in zip(results.verdicts.scenario, results.verdicts.baseline, strict=True)
    (generator,) = (task for task in inline if task.stage == "generator")
    packs = {task.spec.real for task in inline if task.stage in ("trial", "run")} | {generator.snapshots[0].images}
    assert [pack.counts for pack in packs] == [(14, 4, 6)]


def test_a_generator_stops_once_fid_no_longer_improves_and_its_snapshots_are_the_same(swept, copy, inline, monkeypatch):
    def scripted(self, context):
        context.store.write(
            self.key, {"fid": [[9, 5, 7, 4, 6, 8, 1, 1][self.source.steps // 5 - 1]] * 2, "kid": [0, 0]}
        )

    monkeypatch.setattr(SnapshotScore, "run", scripted)
    reference = {file.parent.name: file.read_bytes() for file in copy.glob("store/snapshot/*/weights.*")}
    for stage in ("snapshot", "score"):
        shutil.rmtree(copy / "store" / stage)
    longer = {"kimg": 0.32, "snapshots": 8, "patience": 2, "ada_kimg": 0.6 * 0.16}
    snapshots = sweep(
        swept.study, copy, **{f"sources.stylegan.{key}": value for key, value in longer.items()}
    ).snapshots
    assert snapshots.kimg.unique().tolist() == pytest.approx([0.04, 0.08, 0.12, 0.16, 0.2, 0.24])
    assert snapshots.kimg[snapshots.selected].unique().tolist() == [0.16]
    assert [len(task.snapshots) for task in inline if task.stage == "generator"] == [3, 4, 6]
    assert all(
        (copy / "store/snapshot" / key / "weights.safetensors").read_bytes() == w for key, w in reference.items()
    )


def test_marked_test_images_are_also_scored_on_their_own(swept, inline, tmp_path):
    patients = [0, 1, 100, 101, 200, 201]
    (tmp_path / "marks.csv").write_text("".join(f"patient{n}-{visit}.png\n" for n in patients for visit in (0, 1)))
    settings = {
        "data.marks": str(tmp_path / "marks.csv"),
        "data.split": {"val": 4, "test": 4},
        "scenarios": {"none": {}},
    }
    results = sweep(swept.study, tmp_path / "out", **settings)
    marked = results.predictions.merge(results.samples.query("marked")[["sample_id"]])
    assert (len(marked), set(marked.split)) == (12, {"test"})
    accuracy = results.metrics.set_index(["split", "metric"]).value[MARKED, "accuracy"]
    assert accuracy == pytest.approx((marked.label == marked.predicted).mean())
    assert "marks" in [picture.kind for picture in results.pictures]


def test_a_segmenter_masks_bare_images_and_a_hospitals_dicom_stays_anonymous(inline, tmp_path):
    study, pairs = write_study(tmp_path), write_images(tmp_path / "pairs", {"any": 30}) / "any"
    for masks in tmp_path.glob("images/*/masks"):
        shutil.rmtree(masks)
    for n in range(8):
        pixels = phantom(n % 2, np.random.default_rng(900 + n)).pixels
        write_dicom(tmp_path / "dicom" / ["well", "ill"][n % 2] / f"PA{n}" / "IM0", pixels, f"SECRET{n % 4}")
    settings = {
        "data.view": "full",
        "data.external.hospital": {"path": "dicom", "classes": {"well": "clear", "ill": "haze"}},
        "scenarios": {"none": {}, "masked": {"view": "masked"}, "mixed": {"view": "masked", "transform": "mixed"}},
        "saliency": "grad-cam",
        "seeds": 3,
    }
    with pytest.raises(InputError, match=r"92 have none.*data\.segmenter\.pairs"):
        sweep(study, tmp_path / "out", **settings)
    encoder = {"name": "test_resnet", "weights": "none"}
    settings["data.segmenter"] = {"pairs": str(pairs), "encoder": encoder, "size": 32, "steps": 60, "lr": 0.01}
    results = sweep(study, tmp_path / "out", **settings)

    assert results.provenance["segmenter"]["dice"] > 0.7
    assert results.verdicts[["split", "scenario", "baseline"]].to_numpy().tolist() == [
        ["hospital", "mixed", "masked"],
        ["test", "mixed", "masked"],
    ]
    assert len(results.attention) == 3 * 3 * 2
    assert results.samples.query("split == 'hospital'").group.value_counts().tolist() == [2] * 4
    assert not [file for file in results.folder.rglob("*") if file.is_file() and b"SECRET" in file.read_bytes()]
    assert "SECRET" not in results.samples.to_csv()

    again = raybench.predict(results.folder, tmp_path / "dicom", scenario="mixed", seed=1, quiet=True)
    stored = results.predictions.query("split == 'hospital' and scenario == 'mixed' and seed == 1")
    np.testing.assert_allclose(again.filter(like="p_"), stored.filter(like="p_"), atol=1e-5)
    inline.clear()
    sweep(study, tmp_path / "out", **settings)
    assert inline == []


@pytest.fixture
def made(tmp_path):
    """Images from elsewhere, uncropped, and the settings that use them."""
    for label, name in ((1, "haze"), (2, "fluid")):
        (tmp_path / "made" / name).mkdir(parents=True)
        for n in range(10):
            Image.fromarray(phantom(label, np.random.default_rng([7, label, n])).pixels).save(
                tmp_path / "made" / name / f"{n}.png"
            )
    source = {"kind": "folder", "path": str(tmp_path / "made")}
    scenarios = {"none": {}, "diffusion": {"add": {"other": "balance"}}}
    return {"data.view": "full", "data.size": 32, "sources.other": source, "scenarios": scenarios, "seeds": 3}


def plant(swept, tmp_path, split, count):
    paths = raybench.load(swept.out).samples.query(f"split == '{split}' and label == 'haze'").path[:count]
    for n, path in enumerate(paths):
        Image.open(swept.study.parent / "images" / path).resize((96, 96)).save(
            tmp_path / f"made/haze/copy{n}.jpg", quality=90
        )


def test_a_folder_is_judged_like_a_generator_and_its_copies_are_counted(swept, inline, made, tmp_path):
    plant(swept, tmp_path, "train", 3)
    results = sweep(swept.study, tmp_path / "out", **made, **{"quality.similarity": 8})
    expected = pd.DataFrame({"label": ["fluid", "haze"], "samples": [10, 13], "copies": [0, 3]})
    pd.testing.assert_frame_equal(results.copies[expected.columns], expected, check_dtype=False)
    assert (results.snapshots.fid > 0).tolist() == [True, True]
    assert set(results.similarity.source.dropna()) == {"other"}
    assert results.verdicts.scenario.tolist() == ["diffusion"]


@pytest.mark.parametrize(("split", "view"), [("val", "full"), ("test", "crop")])
def test_a_folder_that_copies_a_held_out_image_is_refused(swept, made, tmp_path, split, view):
    plant(swept, tmp_path, split, 1)
    with pytest.raises(InputError, match=r"1 of its images copy validation or test.*haze/copy0\.jpg"):
        sweep(swept.study, tmp_path / "out", **made | {"data.view": view})
