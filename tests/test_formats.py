"""Results of every released format open whole. The folders here were written by those releases: never change them."""

import shutil

import pandas as pd
import pytest
from studies import HERE

import raybench
from raybench.cli import main


@pytest.fixture(params=[2])
def released(request, tmp_path):
    return shutil.copytree(HERE / "data" / f"format-{request.param}", tmp_path / "out")


def test_every_stored_value_and_picture_is_there(released):
    results = raybench.load(released)
    files = list(released.glob("*.parquet"))
    assert len(files) >= 10
    for file in files:
        stored = pd.read_parquet(file)
        pd.testing.assert_frame_equal(getattr(results, file.stem)[stored.columns], stored)
    assert {picture.png for picture in results.pictures} == {file.read_bytes() for file in released.glob("pictures/*")}


def test_their_report_is_rebuilt_with_the_same_verdicts(released):
    verdicts = pd.read_parquet(released / "verdicts.parquet")
    assert main(["report", str(released)]) == 0
    pd.testing.assert_frame_equal(raybench.load(released).verdicts, verdicts)
    assert "gan (with this generator)" in (released / "report.html").read_text()
