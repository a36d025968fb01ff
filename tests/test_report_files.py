"""The page, the figures and the tables as files."""

import json
import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import fabricated
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from raybench.report import exports
from raybench.report.blocks import Table
from raybench.report.write import write_report
from raybench.results.formats import checksum
from raybench.results.names import MANIFEST, RECORD
from raybench.results.tables import DERIVED, MEASURED, table

SCENARIOS = ["<b>&_%", "constructor", "=1+1"]
CLASSES = ["$x$", "<b>&_%", "=1+1", "_a", "肺炎 żółć ąę пневмония", '[\\input{x}~^#"|']
CHROMIUM = (
    "--headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --window-size=1100,900"
)


def needs(*programs):
    absent = [name for name in programs if not shutil.which(name)]
    return pytest.mark.skipif(bool(absent), reason=f"not installed: {', '.join(absent)}")


class Page(HTMLParser):
    """The tags, the addresses referred to, and each section's text outside and inside its figures."""

    def __init__(self, folder):
        super().__init__()
        self.tags, self.addresses, self.text, self.drawn, self.section = set(), [], {}, {}, "top"
        self.feed((folder / "report.html").read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.addresses += [value for name, value in attrs if name in ("src", "href", "xlink:href")]
        if tag == "section":
            self.section = dict(attrs)["id"]

    def handle_data(self, data):
        texts = self.drawn if self.lasttag in ("text", "tspan") else self.text
        texts[self.section] = f"{texts.get(self.section, '')} {data}"


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def compiled(tables, folder):
    """The text of the tables in a document that loads only what they ask for."""
    body = "".join(rf"\input{{{file}}}\clearpage" for file in tables)
    document = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    (folder / "paper.tex").write_text(document)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0 and not re.search("Overfull|too large", done.stdout), done.stdout[-3000:]
    return pdf_text(folder / "paper.pdf")


def pdf_text(file):
    return subprocess.run(["pdftotext", "-raw", file, "-"], capture_output=True, text=True, check=True).stdout


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    scenarios = fabricated.three(*SCENARIOS)
    scenarios["half"] = scenarios[SCENARIOS[0]] | {"fraction": 0.5}
    scenarios["gan on half"] = scenarios[SCENARIOS[2]] | {"fraction": 0.5, "against": ["half"]}
    results = fabricated.results(tmp_path_factory.mktemp("results"), scenarios, CLASSES, models=["</text><i>\x01"])
    failure = {"stage": "search", "name": "warp", "error": "cannot read /secret/a.png on secret-host"}
    results.study["models"][0] |= {"name": "resnet18", "label": "</text><i>\x01"}
    return replace(results, failures=table("failures", [failure]))


@pytest.fixture(scope="module")
def written(results, tmp_path_factory):
    write_report(results, folder := tmp_path_factory.mktemp("report"))
    return folder


@pytest.fixture
def copy(written, tmp_path):
    return shutil.copytree(written, tmp_path / "copy")


@pytest.fixture(scope="module")
def small(results):
    """Has one table and one figure."""
    tables = {name: getattr(results, name)[:0] for name in (*MEASURED, *DERIVED) if name != "samples"}
    return replace(results, provenance=results.provenance | {"pictures": results.provenance["pictures"][:1]}, **tables)


def test_the_page_needs_no_other_file(written):
    page = Page(written)
    assert {address[:22] for address in page.addresses if address[0] != "#"} == {"data:image/png;base64,"}
    assert not page.tags & {"script", "link"} and "Synthetic data" in page.text["top"]
    assert not re.search(
        r"url\(|\bNaN\b|\bnan\b|\bnull\b|undefined", " ".join([*page.text.values(), *page.drawn.values()])
    )


def test_every_figure_and_table_is_saved_twice(written):
    named = re.findall(r"<small>((?:figures|tables)/.*?)\.(\w+), \.(\w+)<", (written / "report.html").read_text())
    files = {f"{stem}.{suffix}" for stem, *suffixes in named for suffix in suffixes}
    assert files == set(contents(written)) - {"report.html", RECORD, MANIFEST} and len(files) == 2 * len(named)
    assert {"figures/forest-test.pdf", "figures/gain-by-real-images.png", "tables/metrics-test.tex"} <= files
    for file in written.glob("figures/*.png"):
        assert np.asarray(Image.open(file).convert("L")).std() > 5
        assert file.with_suffix(".pdf").read_bytes().startswith(b"%PDF")


def test_awkward_names_stay_text_on_the_page(written):
    page = Page(written)
    assert not page.tags & {"b", "i"}
    assert all(name in page.text[section] for name in CLASSES for section in ("classes", "generators", "data"))
    assert all(
        name in page.drawn[section] for name in CLASSES[:4] for section in ("confusion", "generators", "samples")
    )
    assert all(name in page.drawn[section] for name in SCENARIOS for section in ("answer", "significance", "curves"))


@needs("pdftotext")
def test_awkward_names_stay_text_in_a_pdf(written):
    assert all(name in pdf_text(written / "figures/fid.pdf") for name in (*CLASSES[:4], "пневмония"))


def test_csv_files_hold_numbers_and_no_formula(results, written):
    verdicts = pd.read_csv(written / "tables/verdicts-test.csv").set_index("scenario")
    assert verdicts.difference["'=1+1"] == pytest.approx(results.verdicts.set_index("scenario").difference["=1+1"])
    assert verdicts.difference["'=1+1"] < 0
    assert CLASSES[4] in set(pd.read_csv(written / "tables/counts.csv")["class"])
    mixed = pd.DataFrame({"@name": ["-a", " +b", "\tc", "d-e", -1.5, None]})
    lines = exports.csv(mixed).decode("utf-8-sig").split("\r\n")
    assert lines == ["'@name", "'-a", "' +b", "'\tc", "d-e", "-1.5", '""', ""]


@needs("pdflatex", "pdftotext")
def test_every_table_compiles(written, tmp_path):
    text = compiled(sorted(written.glob("tables/*.tex")), tmp_path).replace(" ", "")
    assert all(name in text for name in (*CLASSES[:4], "[U+80BA]", "input{x}"))


@needs("pdflatex", "pdftotext")
def test_a_wide_and_long_table_loses_no_cell(tmp_path):
    shown = pd.DataFrame({f"finding number {n}": [f"{row}.{n} [{n}, 9]" for row in range(60)] for n in range(20)})
    shown.insert(0, "model", [f"vit_base_patch16_224.augreg2_in21k_ft_in1k_{row}" for row in range(60)])
    (tmp_path / "big.tex").write_bytes(exports.latex(Table("big", "Big.", shown, shown), "big"))
    text = compiled(["big"], tmp_path)
    assert all(cell in text for cell in shown.drop(columns="model").to_numpy().ravel())


@needs("chromium")
def test_chromium_shows_every_figure_within_the_window(written, tmp_path):
    measure = """<script>
    document.querySelectorAll("details").forEach(fold => fold.open = true);
    const boxes = [...document.querySelectorAll("svg")].map(figure => figure.getBoundingClientRect());
    document.title = JSON.stringify({
        spill: document.documentElement.scrollWidth - document.documentElement.clientWidth,
        figures: boxes.filter(box => box.width > 150 && box.height > 40).length,
    })</script>"""
    (page := tmp_path / "report.html").write_text((written / "report.html").read_text() + measure)
    options = [*CHROMIUM.split(), "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'profile'}"]
    command = ["chromium", *options, f"--screenshot={tmp_path / 'page.png'}", "--dump-dom", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    seen = json.loads(re.search("<title>(.*?)</title>", dom)[1])
    assert seen == {"spill": 0, "figures": len(list(written.glob("figures/*.png")))}
    assert np.asarray(Image.open(tmp_path / "page.png").convert("L")).std() > 5


def test_a_shared_report_holds_nothing_private(results, copy):
    before = contents(copy)
    assert b"secret" in before["report.html"] and b"secret" in before["tables/duplicates.csv"]
    write_report(results, copy, share=True)
    after = contents(copy)
    assert [name for name, content in after.items() if re.search(b"secret|data:image|/Subtype ?/Image", content)] == []
    assert not [name for name in after if re.search("real\\.|source|nearest|saliency|marks|masks", name)]
    assert "2 files were skipped." in Page(copy).text["data"] and "search warp failed." in Page(copy).text["failures"]
    # What is not private comes out the same, byte for byte.
    same = {name for name in after if after[name] == before[name]}
    assert {name for name in after if name.startswith("figures")} | {"tables/scores.csv", "tables/scores.tex"} <= same


def test_a_heavy_sheet_is_compressed(small, tmp_path):
    (tmp_path / "pictures").mkdir()
    rng = np.random.default_rng(0)
    Image.fromarray(rng.integers(120, 128, (384, 1280), np.uint8)).save(sheet := tmp_path / "pictures/0.png")
    write_report(replace(small, folder=tmp_path), tmp_path)
    assert (tmp_path / "report.html").stat().st_size < sheet.stat().st_size
    drawn = np.asarray(Image.open(tmp_path / "figures/real.png").convert("L"))
    assert (abs(drawn.astype(int) - 124) < 8).mean() > 0.7


def test_nothing_is_written_again_unless_something_changed(small, tmp_path):
    def write(results):
        write_report(results, tmp_path)
        return (tmp_path / "report.html").stat().st_ino

    first, files = write(small), contents(tmp_path)
    assert write(small) == first
    for damage in (lambda file: file.unlink(), lambda file: file.write_bytes(b"")):
        for name in ("figures/real.pdf", RECORD):
            damage(tmp_path / name)
            write(small)
            assert contents(tmp_path) == files
    write(replace(small, samples=small.samples[1:]))
    assert contents(tmp_path)["tables/counts.csv"] != files["tables/counts.csv"]


def test_only_our_own_stale_files_are_removed(small, copy):
    theirs = [copy / "figures/mine.png", copy.parent / "outside.txt"]
    for file in theirs:
        file.write_text("kept")
    manifest = json.loads((copy / MANIFEST).read_text())
    manifest["files"]["../outside.txt"] = [checksum(b"kept")]
    (copy / MANIFEST).write_text(json.dumps(manifest))
    write_report(small, copy)
    assert sorted(file.name for file in copy.glob("figures/*")) == ["mine.png", "real.pdf", "real.png"]
    assert all(file.exists() for file in theirs)
