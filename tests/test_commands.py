"""The commands before and after a sweep."""

import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest
import timm
import torch
import torchvision
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file
from studies import BARE, CLASSES, command, noise_pack, stored, write_images

import raybench
from raybench import InputError
from raybench.classify.settings import Train
from raybench.classify.spec import TrainingSpec
from raybench.classify.tasks import Run
from raybench.cli import main
from raybench.data.inputs import Inputs, Item
from raybench.data.layouts import list_images
from raybench.engine.timing import Timing
from raybench.nn.settings import Backbone
from raybench.results.output import Output
from raybench.sources.stylegan import StyleGAN
from raybench.storage.pack import Pack
from raybench.study.files import read_study
from raybench.study.fit import fit


def test_init_writes_the_default_study_with_what_it_saw(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    root = write_images(tmp_path / 'my "images" #1', {"no": 8, "é: 1": 6})
    assert main(["init", root.name]) == 0
    study, default = read_study(), read_study("default", root)
    assert "Patients are from the paths" in (tmp_path / "study.yaml").read_text()
    assert study.model_copy(update={"name": "default", "data": default.data}) == default
    assert study.data.path == str(root)
    with pytest.raises(InputError, match="exists"):
        raybench.init(root)


def fitted_to(swept, images, on_gpu=False, splits=("train",), per_patient=1, **overrides):
    listing = list_images(swept.study.parent / "images")
    items = [
        Item(
            listing,
            listing.files[0],
            str(n),
            str(n % 2),
            splits[n % len(splits)],
            patient=f"{n % 2}-{n // (2 * per_patient)}",
        )
        for n in range(images)
    ]
    return fit(read_study("default", "x", overrides), Inputs(items, [listing]), on_gpu)


@pytest.mark.parametrize(
    ("images", "on_gpu", "expected"),
    [
        (100, False, (96, "mobilenetv3_small_100", 10, 30)),
        (200_000, False, (96, "mobilenetv3_small_100", 5, 100)),
        (200_000, True, (128, "efficientnet_b0", 5, 2000)),
    ],
)
def test_the_default_study_is_fitted_to_data_and_hardware(swept, images, on_gpu, expected):
    fitted, said = fitted_to(swept, images, on_gpu)
    gan = fitted.sources["stylegan"]
    assert (fitted.data.size, fitted.models[0].name, fitted.train.epochs, gan.kimg) == expected
    assert (gan.resolution, gan.max_width == 512) == (64, on_gpu)
    assert f"kimg {gan.kimg}" in " ".join(said)
    kept, _ = fitted_to(swept, 100, on_gpu, models="vgg16", **{"data.size": 24, "sources.stylegan.kimg": 7})
    assert (kept.data.size, kept.models[0].name, kept.sources["stylegan"].kimg) == (24, "vgg16", 7)


@pytest.mark.parametrize(
    ("images", "options", "folds"),
    [
        (750, {}, 5),
        (750, {"splits": ("train", "train", "val")}, 5),
        (9000, {"per_patient": 2}, 5),
        (5000, {}, None),
        (750, {"splits": ("train", "train", "test")}, None),
        (750, {"splits": ("train", "train", "test"), "data.split.folds": 4}, 4),
        (750, {"data.split.folds": None}, None),
        (750, {"data.split.test": 0.3}, None),
        (100, {"per_patient": 10}, None),
        (750, {"sources.stylegan": {"kind": "folder", "path": "elsewhere"}}, None),
    ],
)
def test_the_default_study_cross_validates_small_sets_that_bring_no_test_set(swept, images, options, folds):
    fitted, _ = fitted_to(swept, images, **options)
    assert (fitted.data.split.folds, fitted.seeds) == (folds, 3 if folds else 5)


def test_plan_tells_stored_work_from_missing_and_trains_nothing(swept, copy):
    assert raybench.plan(swept.study, out=copy, quiet=True).stages.eval("units == stored").all()
    before = stored(copy)
    planned = raybench.plan(swept.study, out=copy, overrides={"seeds": 4, "train.epochs": 3}, quiet=True)
    stages = planned.stages.set_index("stage")
    assert stages.loc["Classifiers", ["units", "stored"]].tolist() == [16, 12]
    assert stages.seconds["Train stylegan"] == 0 < stages.seconds["Classifiers"] < planned.seconds
    assert stored(copy) == before


def test_a_task_that_ends_while_it_is_timed_stores_nothing(context):
    images = noise_pack(context.store)
    spec = TrainingSpec(Backbone(name="tiny_cnn", weights="none"), Train(), images, (), images, "accuracy", None, 0, 5)
    run = Run(spec, 1)
    Timing(run).run(context)
    assert Timing(run).result(context.store).per_image > 0
    assert run.result(context.store) is None


def test_audit_names_conflicts_leaks_and_every_unreadable_file(tmp_path, capsys):
    root = write_images(tmp_path / "images")
    shutil.copy(root / "clear/images/patient3-0.png", root / "haze/images/twin.png")
    for name in "ab":
        (root / "fluid" / "images" / f"{name}.png").write_text("broken")
    assert main(["audit", str(root), "--out", str(tmp_path / "audit"), "--set", r"data.group=patient(\d+)"]) == 2
    printed = capsys.readouterr()
    assert "haze/images/twin.png" in printed.out
    assert "a.png" in printed.err
    assert "b.png" in printed.err
    samples = pd.read_parquet(tmp_path / "audit" / "samples.parquet")
    assert len(samples) == sum(CLASSES.values()) + 3
    assert samples.groupby("group").split.nunique().max() == 1
    assert pd.read_parquet(tmp_path / "audit" / "duplicates.parquet").exact.tolist() == [True]


def test_an_audit_of_a_study_gives_its_sweeps_split(swept, tmp_path):
    found = raybench.audit(swept.study, out=tmp_path, quiet=True)
    pd.testing.assert_frame_equal(found.samples, raybench.load(swept.out).samples, check_dtype=False)


def test_predict_reproduces_the_predictions_of_the_run_that_is_best_on_validation(swept):
    done, results = command("predict", swept.out, swept.study.parent / "images", check=True), raybench.load(swept.out)
    scores = results.metrics.query("split == 'val' and metric == 'balanced_accuracy'")
    best = scores[np.isclose(scores.value, scores.value.max())]
    (run,) = (row for row in best.itertuples() if f"{row.scenario}, seed {row.seed}" in done.stderr)
    expected = results.predictions.query(f"scenario == '{run.scenario}' and seed == {run.seed}").set_index("sample_id")
    again = pd.read_csv(io.StringIO(done.stdout)).set_index("path").loc[expected.index]
    assert again.predicted.tolist() == expected.predicted.tolist()
    np.testing.assert_allclose(again.filter(like="p_"), expected.filter(like="p_"), atol=1e-5)


def test_predict_goes_on_past_a_broken_image_and_names_it(swept, tmp_path, capsys):
    root = write_images(tmp_path / "new", {"any": 3})
    (root / "any/images/patient0-1.png").write_text("broken")
    assert main(["predict", str(swept.out), str(root), "--out", str(tmp_path / "p.parquet")]) == 2
    assert pd.read_parquet(tmp_path / "p.parquet").predicted.isna().tolist() == [False, True, False]
    assert "patient0-1.png" in capsys.readouterr().err


def test_predict_says_what_is_missing(swept, copy, tmp_path):
    bare = shutil.copy(swept.study.parent / "images/clear/images/patient0-0.png", tmp_path)
    with pytest.raises(InputError, match="have no mask"):
        raybench.predict(copy, bare, quiet=True)
    with pytest.raises(InputError, match="did you mean 'classical'"):
        raybench.predict(copy, bare, scenario="clasical", quiet=True)
    shutil.rmtree(copy / "store" / "run")
    with pytest.raises(InputError, match="no longer in"):
        raybench.predict(copy, bare, quiet=True)


@pytest.mark.parametrize("name", ["test_resnet", "googlenet"])
def test_an_export_gives_the_same_probabilities_without_raybench(swept, inline, tmp_path, name):
    settings = {"models": [{"name": name, "weights": "none"}], "scenarios": {"none": {}}, "train.epochs": 1}
    results = raybench.sweep(
        swept.study, out=tmp_path, overrides=BARE | settings | {"data.view": "full", "data.size": 32}, quiet=True
    )
    file = raybench.export(tmp_path)
    about = json.loads(safe_open(file, "pt").metadata()["raybench"])
    if about["library"] == "timm":
        network = timm.create_model(about["architecture"], num_classes=3)
    else:
        network = torchvision.models.googlenet(num_classes=3, aux_logits=False, init_weights=False)
    network.eval().load_state_dict(load_file(file))
    row = results.predictions.iloc[-1]
    image = Image.open(swept.study.parent / "images" / row.sample_id).resize((32, 32), Image.Resampling.BICUBIC)
    x = torchvision.transforms.functional.to_tensor(image.convert("RGB"))
    with torch.no_grad():
        logits = network(torchvision.transforms.functional.normalize(x, about["mean"], about["std"])[None])
    assert logits.softmax(1)[0].tolist() == pytest.approx([row[f"p_{label}"] for label in about["classes"]], abs=1e-5)


def test_generate_writes_class_folders_and_replaces_copies_of_patients(swept, tmp_path, monkeypatch):
    splits = raybench.load(swept.out).provenance["materials"][0]
    store, sample = Output.store_of(str(swept.out), "published"), StyleGAN.sample
    patients = [Pack.restored(pack).open(store).pixels[0] for pack in (splits["train"], splits["tests"]["test"])]

    def memorising(*arguments):
        if len(made := sample(*arguments)) == 10:
            made[:2] = made[5:7] = patients
        return made

    monkeypatch.setattr(StyleGAN, "sample", memorising)
    counts = raybench.generate(swept.out, 5, tmp_path / "made", quiet=True)
    assert counts.to_numpy().tolist() == [["fluid", 5, 2], ["haze", 5, 2]]
    written = [raybench.read_image(file) for file in tmp_path.glob("made/*/*.png")]
    assert len({image.tobytes() for image in written} - {image.tobytes() for image in patients}) == 10
    with pytest.raises(InputError, match="not an empty folder"):
        raybench.generate(swept.out, 5, tmp_path / "made")
