"""The manual's commands, programs and study files run, on tiny stand-ins for the data that they name."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import simulated
import yaml
from PIL import Image
from studies import HERE, write_dicom, write_images

import raybench
from raybench.cli import main
from raybench.cli.arguments import parser
from raybench.data.phantoms import phantom
from raybench.sources import kinds
from raybench.study import files

ROOT = HERE.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "reports" / "examples" / "README.md"]
ELSEWHERE = re.compile(r"--address|--cluster|reports/examples|\bray up\b")
"""Commands that need a cluster, or that repeat a preset at length. Their arguments and studies are still checked."""
TINY = {"name": "test_resnet", "weights": "none"}


def blocks(language, pages=PAGES):
    return [text for page in pages for text in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)]


def commands(pages=PAGES):
    lines = (line for text in blocks("sh", pages) for line in text.replace("\\\n", "").splitlines())
    return [
        (line, shlex.split(found[1], comments=True))
        for line in lines
        if (found := re.search(r"(?:^|&& |bin/)raybench (.*)", line))
    ]


def shrunk(study):
    """The same study with the least work that still takes every path."""
    settings = study.model_dump(mode="json")
    settings["data"] |= {"size": 16, "split": settings["data"]["split"] | {"val": 4, "test": 4}}
    settings["data"]["segmenter"] |= {"encoder": TINY, "size": 32, "steps": 30, "lr": 0.01}
    for source in settings["sources"].values():
        source |= {
            key: {"grid": value["grid"][:2]} for key, value in source.items() if key == "zoom" and type(value) is dict
        }
        source |= {key: 5 for key, value in source.items() if key != "zoom" and type(value) is dict}
        if "kimg" in source:
            source |= {"kimg": 0.016, "snapshots": 1, "batch_size": 8, "resolution": 16}
            source |= {"latent": 8} if "latent" in source else {"widths": [8], "blocks": 1, "sampling_steps": 2}
            source |= {"width": 64, "max_width": 4} if "max_width" in source else {}
    for scenario in settings["scenarios"].values():
        scenario["add"] = dict.fromkeys(scenario["add"], "4")
    return type(study).model_validate(
        settings
        | {"models": [TINY], "seeds": 3, "train": settings["train"] | {"epochs": 1, "min_steps": 0}}
        | {"quality": {"features": TINY | {"size": 16}, "samples": 4, "similarity": 0}, "saliency": "none"}
    )


@pytest.fixture
def desk(tmp_path, monkeypatch, inline):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(files, "over_fractions", lambda study, real=files.over_fractions: real(shrunk(study)))
    monkeypatch.setattr("raybench.cli.plan.Engine", raybench.pipeline.dispatch.Engine)
    return tmp_path


def stand_in_for_own_data(desk):
    write_images(desk / "my-images", {"covid": 16, "normal": 20})
    (desk / "new-images").mkdir()
    shutil.copy(desk / "my-images/covid/images/patient0-0.png", desk / "new-images/a.png")
    predictions = simulated.predictions({"none": 1, "balanced": 1, "gan": 2}, classes=("clear", "haze"))
    predictions.to_csv(desk / "predictions.csv", index=False)


def stand_in_for_papers_data(desk):
    write_images(desk / "COVID-19_Radiography_Dataset", {"COVID": 30, "Normal": 30})
    (write_images(desk / "pairs", {"any": 12}) / "any").rename(desk / "lung-masks")
    for label, (covidx, ct) in enumerate([("negative", "NonCOVID"), ("positive", "COVID")]):
        for n in range(12):
            image, name = Image.fromarray(phantom(label, np.random.default_rng([label, n])).pixels), f"{label}-{n}.png"
            for folder, listing, line in [
                ("COVIDx/train", "COVIDx/train.txt", f"{label}{n} {name} {covidx} cohen"),
                (f"COVID-CT/CT_{ct}", f"COVID-CT/Data-split/{ct}/{('train', 'val', 'test')[n % 3]}CT_{ct}.txt", name),
            ]:
                for parent in (Path(folder), Path(listing).parent):
                    parent.mkdir(parents=True, exist_ok=True)
                image.save(Path(folder, name))
                with Path(listing).open("a") as lines:
                    print(line, file=lines)
    for n in range(4):
        pixels = phantom(1, np.random.default_rng([9, n])).pixels
        write_dicom(desk / "hospital/COVIDy" / f"PA{n}" / "IM0", pixels, f"h{n}")


def test_the_commands_and_programs_for_your_own_data(desk):
    stand_in_for_own_data(desk)
    pages = sorted((page for page in PAGES if not re.search(r"\d{4}", page.stem)), key=lambda page: page.stem != "data")
    ran = set()
    for line, words in commands(pages):
        if not ELSEWHERE.search(line) and tuple(words) not in ran and "gpu=" not in line:
            assert main(words) == 0, line
            ran.add(tuple(words))
    assert {words[0] for words in ran} >= {"audit", "init", "plan", "sweep", "predict", "export", "generate", "compare"}
    for program in blocks("python", [page for page in pages if page.stem != "plugins"]):  # those have their own tests
        exec(program, {})


def test_the_papers_commands(desk):
    stand_in_for_papers_data(desk)
    found = commands([page for page in PAGES if re.search(r"\d{4}", page.stem)])
    assert {words[1] for _, words in found} == {"fedoruk-2023", "kloska-2023", "loey-2020"}
    for line, words in found:
        assert main(words) == 0, line
        assert not raybench.load(f"reports/{words[1]}").verdicts.empty


@pytest.mark.parametrize(
    ("line", "words"), [each for each in commands() if ELSEWHERE.search(each[0]) or "gpu=" in each[0]]
)
def test_the_other_commands_have_valid_arguments_and_studies(line, words):
    options = parser().parse_args(words)
    if options.command == "sweep":
        overrides = {key: files.parse_yaml(value, key) for key, _, value in (s.partition("=") for s in options.set)}
        assert files.read_study(options.study and ROOT / options.study, options.data, overrides).scenarios


@pytest.mark.parametrize(
    "text", blocks("yaml", [page for page in PAGES if page.stem != "plugins"]), ids=lambda text: text[:40]
)
def test_every_piece_of_a_study_file_is_valid(text, tmp_path):
    (tmp_path / "googlenet.pth").touch()
    (tmp_path / "study.yaml").write_text(
        text if "scenarios" in yaml.safe_load(text) else text + "scenarios: {none: {}}"
    )
    study = files.read_study(tmp_path / "study.yaml", data="images")
    for scenario in study.scenarios.values():
        if scenario.transform:
            scenario.transform.check(32, 1)


def test_every_setting_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    study = files.read_study("fedoruk-2023", data="images")
    parts = [study, study.data, study.data.split, study.data.marks, study.data.segmenter, study.scenarios["none"]]
    parts += [study.models[0], study.search, study.quality, study.gpu]
    names = {name for kind in [*map(type, parts), *kinds().values()] for name in kind.model_fields}
    assert [name for name in names if not re.search(rf"[`{{ ]{name}[`:]", manual)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
