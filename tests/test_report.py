import re
import subprocess
import sys
from html.parser import HTMLParser
from io import BytesIO
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import simulated
from PIL import Image
from rich.console import Console

from raybench.report import figures, wording
from raybench.report.html import render
from raybench.report.search import searches, settings_tried
from raybench.report.terminal import comparison_summary, summary
from raybench.stats.comparison import compare

AWKWARD = ["<b>&_%", "[red]x", "=1+1"]
TABLES = ["samples", "search", "snapshots", "runs", "failures", "metrics", "significance", "verdicts"]


def make_results(scenarios=("none", "classical", "gan"), classes=("covid", "normal", "viral"), **options):
    """What the report reads of a study in which the second scenario helps and the third, a GAN, harms."""
    plain, tuned, generated = scenarios
    predictions = simulated.predictions({plain: 1.5, tuned: 3, generated: 0.3}, classes=classes, **options)
    comparison = compare(predictions)
    runs = predictions[["model", "scenario", "seed"]].drop_duplicates(ignore_index=True)
    runs["best"] = runs.apply(tuple, axis=1).isin(set(comparison.best.apply(tuple, axis=1)))
    png = BytesIO()
    Image.new("L", (64, 24), 90).save(png, "png")
    return SimpleNamespace(
        study={
            "name": "simulated",
            "metric": "balanced_accuracy",
            "positive": None,
            "seeds": runs.seed.nunique(),
            "data": {"path": "images"},
            "models": [{"name": name} for name in runs.model.unique()],
            "scenarios": {
                plain: {"add": {}},
                tuned: {"add": {"warp": "2x"}},
                generated: {"add": {"cgan": "2x"}},
            },
        },
        provenance={
            "format": 1,
            "created": "2025-01-01",
            "synthetic": True,
            "data_fingerprint": "abc123",
            "notes": ["Patient leakage is unchecked."],
            "versions": {"numpy": np.__version__},
            "hardware": {"cpus": 2},
            "picture_rows": {"real": classes, "cgan": classes},
        },
        pictures={"real": png.getvalue(), "cgan": png.getvalue()},
        samples=predictions.drop_duplicates("sample_id")[["sample_id", "label", "split"]].assign(note=None),
        search=search_table([0.70, 0.81, 0.80]),
        snapshots=pd.DataFrame(
            {
                "source": "cgan",
                "kimg": kimg,
                "label": label,
                "fid": (90 + 20 * index) / kimg,
                "kid": 0.1 / kimg,
            }
            | {"features": "inception", "selected": kimg == 3}
            for kimg in (1, 2, 3)
            for index, label in enumerate(classes)
        ),
        runs=runs.assign(improving=(runs.scenario == tuned) & (runs.seed < 2)),
        failures=pd.DataFrame(columns=["stage", "name", "model", "scenario", "error"]),
        predictions=predictions,
        metrics=comparison.metrics,
        significance=comparison.significance,
        verdicts=comparison.verdicts,
    )


def search_table(scores, epochs=9):
    table = pd.DataFrame({"source": "warp", "zoom": [10, 15, 20], "score": scores, "epochs": epochs})
    return table.assign(selected=table.score == table.score.max())


class Page(HTMLParser):
    """The text of each section, and the addresses that the page refers to."""

    def __init__(self, results):
        super().__init__()
        self.sections, self.addresses, self.current = {}, [], "top"
        self.feed(render(results))
        self.sections = {name: " ".join(text.split()) for name, text in self.sections.items()}

    def handle_starttag(self, tag, attrs):
        self.addresses += [value for name, value in attrs if name in ("src", "href")]
        if tag == "section":
            self.current = dict(attrs)["id"]

    def handle_data(self, data):
        self.sections[self.current] = f"{self.sections.get(self.current, '')} {data}"


def printed(renderable, width=300):
    console = Console(width=width, color_system=None)
    with console.capture() as capture:
        console.print(renderable)
    return " ".join(capture.get().split())


@pytest.fixture
def results():
    return make_results()


def test_page_and_terminal_give_the_same_verdicts(results):
    row = results.verdicts.set_index("scenario").loc["classical"]
    sentence = (
        f"classical is better than none: balanced accuracy +{100 * row.difference:.1f} points "
        f"(95 % interval +{100 * row.ci_low:.1f} to +{100 * row.ci_high:.1f}, adjusted p < 0.001)."
    )
    for text in (Page(results).sections["verdicts"], printed(summary(results))):
        assert sentence in text
        assert "gan (with this generator) is worse than none" in text
    assert sentence in printed(comparison_summary(compare(results.predictions)))


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        (
            {},
            "(95 % interval −0.012 to +0.020, adjusted p = 0.400). Settling it would take more seeds.",
        ),
        ({"verdict": "equivalent", "needs": None}, "a is equivalent to b within ±0.030: AUC +0.004"),
        (
            {"note": "too few groups"},
            "a cannot be told from b: AUC +0.004. No test was possible: too few groups.",
        ),
    ],
)
def test_sentences_without_a_winner(changes, expected):
    row = {"scenario": "a", "baseline": "b", "metric": "auc", "verdict": "inconclusive", "needs": "seeds"}
    row |= {
        "difference": 0.004,
        "ci_low": -0.012,
        "ci_high": 0.02,
        "p_adjusted": 0.4,
        "margin": 0.03,
        "note": None,
    }
    assert expected in wording.verdict_sentence(SimpleNamespace(**row | changes), ())


def test_tables_show_the_mean_and_the_best_run(results):
    test = results.predictions.query("split == 'test' and scenario == 'gan'")
    accuracy = 100 * (test.label == test.predicted).groupby(test.seed).mean()
    mean = f"gan {accuracy.mean():.1f} ± {accuracy.std():.1f}"
    best = results.runs.query("best and scenario == 'gan'").seed.item()
    means, best_runs = Page(results).sections["metrics"].split("Best run")
    assert mean in means and mean in printed(summary(results), width=80)
    assert f"gan {accuracy[best]:.1f}" in best_runs
    assert re.findall("none|classical|gan", means) == list(results.study["scenarios"])


def test_the_page_is_complete_and_self_contained(results):
    page = Page(results)
    assert [address[:22] for address in page.addresses] == ["data:image/png;base64,"] * 2
    expected = {
        "improving": "net classical 2 of 5",
        "significance": "It never sees the labels",
        "search": "none 1, classical 3, gan 1.",
        "snapshots": "3 36.67 0.03333 chosen",
        "pictures": "cgan covid normal viral",
        "data": "class val test covid 40 40 normal 40 40 viral 40 40 Patient leakage is unchecked.",
        "provenance": "abc123",
    }
    for section, text in expected.items():
        assert text in page.sections[section]


@pytest.mark.parametrize("synthetic", [True, False])
def test_synthetic_data_is_announced(results, synthetic):
    results.provenance["synthetic"] = synthetic
    for text in (Page(results).sections["top"], printed(summary(results))):
        assert ("Synthetic data" in text) == synthetic


def test_awkward_names_stay_text():
    results = make_results(AWKWARD, AWKWARD, models=["[/net]<i>"], splits=["val", "[/site]<u>"])
    sections = Page(results).sections
    texts = [sections[name] for name in ("verdicts", "metrics", "significance", "snapshots", "pictures", "data")]
    for text in [
        *texts,
        printed(summary(results)),
        printed(comparison_summary(compare(results.predictions))),
    ]:
        assert all(name in text for name in AWKWARD)
    assert not re.search("<b>&|</?u>|]<i>", render(results))


def test_a_sweep_in_which_everything_failed(results):
    for name in TABLES:
        setattr(results, name, getattr(results, name)[:0])
    results.pictures, results.provenance["notes"] = {}, []
    results.failures = pd.DataFrame(
        [
            ["generator", "cgan", None, None, "loss is [nan]"],
            ["run", "seed 3", "net", "gan", "<out of memory>"],
        ],
        columns=results.failures.columns,
    )
    sections = Page(results).sections
    assert set(sections) == {"top", "failures", "verdicts", "provenance"}
    for text in (" ".join(sections.values()), printed(summary(results))):
        assert "generator cgan failed: loss is [nan]" in text
        assert "run seed 3 failed (gan gets no verdict for net): <out of memory>" in text
        assert "No verdict: no scenario finished" in text


@pytest.mark.parametrize(("seeds", "caveat"), [(1, "No verdict: one seed"), (2, "With only two seeds")])
def test_few_seeds_come_with_a_caveat(seeds, caveat):
    results = make_results(seeds=seeds)
    assert caveat in Page(results).sections["verdicts"] and caveat in printed(summary(results))


def test_untestable_verdicts_leave_no_nan_on_the_page():
    results = make_results(images=6)
    assert "No test was possible" in Page(results).sections["verdicts"]
    assert not re.search(r"\bnan\b|&lt;NA", render(results).split("</style>")[1])


@pytest.mark.parametrize(
    ("scores", "epochs", "remark"),
    [
        ([0.70, 0.80, 0.79], 9, r"lead of 1.0 points is within noise \(4.0 points.* 1 other setting could"),
        ([0.70, 0.80, 0.75], 9, "lead of 5.0 points is larger than noise"),
        ([0.70, 0.80, 0.75], [3, 9, 3], "cannot be judged"),
        ([np.nan] * 3, 9, "No setting was chosen"),
    ],
)
def test_a_searchs_lead_is_weighed_against_noise(scores, epochs, remark):
    [search] = searches(search_table(scores, epochs), "accuracy", validation_images=400)
    assert re.search(remark, search.remark)


def test_a_scenario_without_a_search_tries_one_setting():
    scenarios = {"none": {"add": {}}, "both": {"add": {"warp": "2x", "copies": "2x"}}}
    assert settings_tried(search_table([0.1, 0.2, 0.3]), scenarios) == {"none": 1, "both": 3}


def test_heat_maps_read_row_against_column(results):
    tests = results.significance.query("test == 'obuchowski-rockette'")
    cells = figures.heat_map(tests, [("net", "none"), ("net", "classical"), ("net", "gan")])
    assert [[cell and cell.tone for cell in row] for row in cells] == [
        [None, "behind", "ahead"],
        ["ahead", None, "ahead"],
        ["behind", "behind", None],
    ]


@pytest.mark.parametrize("values", [[-0.013, 0.21], [312.0, np.inf], [0.0], [np.nan, -3e-5]])
def test_an_axis_holds_zero_and_every_value(values):
    axis = figures.axis(np.array(values))
    assert all(0 <= axis.at(value) <= 100 for value in [0, *values] if np.isfinite(value))
    assert 2 <= len(axis.ticks) <= 7


def test_statistics_and_report_need_no_heavy_library():
    modules = "raybench.report.html, raybench.report.terminal, raybench.stats.comparison"
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "ray", "sklearn", "statsmodels"} & set(loaded)
