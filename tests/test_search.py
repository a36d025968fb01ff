"""Ranges, and searches of training settings."""

import pandas as pd
import pytest
from studies import BARE, untimed

import raybench
from raybench.config.searchable import Dimension
from raybench.pipeline.stages.proposals import Proposer

SPACE = {
    "lr": Dimension((1e-5, 1.0), "range", log=True),
    "width": Dimension((1, 9), "integers"),
    "kind": Dimension(("a", "b")),
}


def run(score, budget=48, space=SPACE):
    proposer, scores = Proposer(space, budget, batch=8), {}
    while batch := proposer.next_batch(scores):
        assert not scores.keys() & batch
        scores |= {point: score(**dict(point)) for point in batch}
    return pd.DataFrame(map(dict, scores))


@pytest.mark.parametrize(("budget", "tried"), [(15, 15), (30, 18)])
def test_no_setting_is_proposed_twice(budget, tried):
    assert len(run(lambda width, kind: width, budget, {key: SPACE[key] for key in ("width", "kind")})) == tried


def test_proposals_stay_in_range_repeat_exactly_and_follow_the_scores():
    narrow, wide = run(lambda lr, width, kind: -width), run(lambda lr, width, kind: width)
    assert len(narrow) == 48
    assert narrow.equals(run(lambda lr, width, kind: -width))
    assert narrow.lr.between(1e-5, 1).all()
    assert narrow.lr.min() < 1e-3
    assert set(narrow.width) <= set(range(1, 10))
    assert narrow[:8].equals(wide[:8])
    assert narrow.width[24:].mean() + 3 < wide.width[24:].mean()


def test_every_scenario_gets_one_budget_and_an_interrupted_search_repeats(swept, inline, tmp_path):
    overrides = BARE | {
        "sources.classical": {"kind": "classical", "zoom": {"range": [0, 30]}, "geometry": {"integers": [0, 10]}},
        "scenarios": {
            "none": {},
            "mixup": {"train": {"mixup": {"range": [0.1, 1]}}},
            "classical": {"add": {"classical": "balance"}},
        },
        "train.lr": {"range": [1e-4, 1e-2], "log": True},
        "search": {"trials": 6, "batch": 3},
    }
    first = raybench.sweep(swept.study, out=tmp_path, overrides=overrides, quiet=True)
    assert first.search.groupby("scenario").size().to_dict() == {"classical": 6, "mixup": 6, "none": 6}
    assert first.search.groupby("scenario")[["lr", "mixup", "classical.zoom"]].count().to_numpy().tolist() == [
        [6, 0, 6],
        [6, 6, 0],
        [6, 0, 0],
    ]
    winners = first.search[first.search.selected].set_index("scenario")
    specs = [task.spec for task in inline if task.stage == "run"]
    assert {spec.train.lr for spec in specs} == set(winners.lr)
    assert [spec.added[0].source.zoom for spec in specs if spec.added] == [winners["classical.zoom"]["classical"]]

    lost = sorted(tmp_path.glob("store/trial/*/entry.json"))[::3]
    for file in lost:
        file.unlink()
    inline.clear()
    again = raybench.sweep(tmp_path / "study.yaml", out=tmp_path, quiet=True)
    assert len(inline) == len(lost)
    pd.testing.assert_frame_equal(untimed(again.search), untimed(first.search))


def test_a_sources_range_gets_as_many_trials_as_its_rivals_grid(swept, inline, tmp_path):
    overrides = BARE | {
        "sources.ranged": {"kind": "classical", "brightness": {"range": [0, 50]}},
        "scenarios": {name: {"add": {name: "balance"}} for name in ("classical", "ranged")},
    }
    search = raybench.sweep(swept.study, out=tmp_path, overrides=overrides, quiet=True).search
    assert search.groupby("source").selected.agg(["size", "sum"]).to_numpy().tolist() == [[4, 1], [4, 1]]
