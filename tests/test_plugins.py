"""The manual's plug-in, and what happens when one is edited or wrong."""

import re
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
import yaml
from studies import BARE, HERE, STUDY, command, noise_pack, write_images

import raybench
from raybench import InputError
from raybench.config import plugins
from raybench.sources import kinds
from raybench.sources.snapshots import GeneratorTraining
from raybench.storage.store import Store
from raybench.storage.task import Timer

pytestmark = pytest.mark.filterwarnings("ignore:Overwriting")
PAGE = (HERE.parent / "docs" / "plugins.md").read_text()
CODE = "\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL))
SMALL = BARE | {"sources.vae.kimg": 0.064, "sources.vae.snapshots": 1, "train.epochs": 1}


@pytest.fixture
def mine(tmp_path):
    write_images(tmp_path / "images")
    study = yaml.safe_load(STUDY) | yaml.safe_load(re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1])
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    (tmp_path / "mine.py").write_text(CODE)
    yield SimpleNamespace(study=tmp_path / "study.yaml", code=tmp_path / "mine.py", out=tmp_path / "out")
    plugins.activate([])


def test_the_manuals_examples_train_in_rays_workers_and_their_results_run_them_only_on_trust(mine, tmp_path):
    ran = tmp_path / "ran"
    mine.code.write_text(f"{CODE}\nopen({str(ran)!r}, 'w').close()")
    settings = SMALL | {"sources.vae.kimg": 0.64, "sources.vae.snapshots": 2, "saliency": "gradient"}
    done = command("sweep", mine.study, "--out", mine.out, *(f"--set={key}={value}" for key, value in settings.items()))
    assert done.returncode == 0, done.stderr
    ran.unlink()
    mine.code.unlink()

    results = raybench.load(mine.out)
    assert results.runs.scenario.tolist() == ["none", "rolled", "vae", "speckle"]
    assert results.predictions.groupby("scenario").p_clear.sum().is_unique
    assert sorted(results.search.pixels) == [1, 3]
    assert results.snapshots.groupby("kimg").fid.mean().notna().tolist() == [True, True]
    with pytest.raises(InputError, match="trust"):
        raybench.generate(mine.out, 2, tmp_path / "generated", quiet=True)
    with pytest.raises(InputError, match="trust"):
        raybench.predict(mine.out, tmp_path / "images", quiet=True)
    assert not ran.exists()
    assert raybench.generate(mine.out, 2, tmp_path / "generated", quiet=True, trust_plugins=True).written.sum() == 6
    assert len(raybench.predict(mine.out, tmp_path / "images", quiet=True, trust_plugins=True)) == 84


def test_an_edit_retrains_what_used_the_file_and_nothing_else(mine, inline):
    settings = SMALL | {"models": yaml.safe_load(STUDY)["models"], "sources.rolled.pixels": 2}
    before = raybench.sweep(mine.study, out=mine.out, overrides=settings, quiet=True).runs.set_index("scenario").key
    mine.code.write_text(CODE.replace("0.1", "0.2"))
    inline.clear()
    after = raybench.sweep(mine.study, out=mine.out, overrides=settings, quiet=True).runs.set_index("scenario").key
    assert (before != after).to_dict() == {"none": False, "rolled": True, "vae": True, "speckle": True}
    assert sorted(task.stage for task in inline if task.stage in ("generator", "run")) == ["generator", *["run"] * 3]


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("import timm", "import timm(", "mine.py, line {line}: SyntaxError"),
        ("import timm", "import neighbour", "mine.py, line {line}: ModuleNotFoundError"),
        ("import timm", "raise SystemExit", "mine.py, line {line}: SystemExit"),
        ("size=count)]", "size=amount)]", "sources.rolled: mine.py, line {line}: NameError"),
        ("size=count)]", "size=count)] / 255", "sources.rolled: it should give a uint8 array of shape"),
        ("pixels: int = 2", "pixels=None", "give 'pixels' a type"),
        (".chunk(2, dim=1)", ".chunk(3, dim=1)", "sources.vae: mine.py, line {line}: ValueError"),
        ("randn_like(centres)", "randn(5, 5)", "sources.vae: mine.py, line {line}: RuntimeError"),
        ("img.shape))", "img.form))", "mine.py, line {line}: AttributeError"),
        ("16, num_classes)", "16, classes)", "mine.py, line {line}: NameError"),
    ],
)
def test_an_error_is_shown_with_its_line_before_training(mine, inline, right, wrong, message):
    mine.code.write_text(CODE.replace(right, wrong))
    with pytest.raises(InputError, match=message.format(line=CODE[: CODE.index(right)].count("\n") + 1)):
        raybench.sweep(mine.study, out=mine.out, overrides=SMALL, quiet=True)
    assert inline == []


def test_an_interrupted_generator_resumes_to_the_same_snapshot_and_learns(mine, context, tmp_path):
    plugins.activate([plugins.Plugin("mine.py", CODE)])
    vae = kinds()["MyVae"](kimg=0.64, snapshots=2)
    other = replace(context, store=Store(str(tmp_path / "other")), checkpoints=Timer(0))
    noise_pack(other.store)
    (whole := GeneratorTraining.plan(vae, noise_pack(context.store), (0, 1))).run(context)
    GeneratorTraining(whole.snapshots[:1], continues=True).run(other)
    whole.run(other)
    first, last = whole.snapshots
    torch.testing.assert_close(other.store.weights(last.key), context.store.weights(last.key), atol=0, rtol=0)
    assert context.store.find(last.key)["loss"] < context.store.find(first.key)["loss"]
