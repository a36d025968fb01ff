"""Ray's callbacks for experiment trackers, read back with the trackers' own libraries."""

import threading

import pytest
from errands import Errand
from studies import BARE, write_study

import raybench
from raybench.engine.messages import Outcome, Request
from raybench.engine.tracking import MODULES, Tracking, TrialLogger
from raybench.storage.files import Files

NAME = "net / gan, seed 0"


def log(tracking, spoil=lambda: None):
    """Log a trial and a task without scores. Returns what the user is told."""
    said = []
    logger = TrialLogger(tracking, said.append)
    spoil()
    threading.Thread(target=logger.serve, daemon=True).start()
    for task in (Errand("scores"), Errand("has none")):
        logger.add(Request(task, NAME), Outcome(task.key, scores=task.scores(None)))
    logger.flush()
    return said


def test_tensorboard_shows_curves_and_parameters_even_from_a_cluster(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    from tensorboard.plugins.hparams.metadata import SESSION_START_INFO_TAG, parse_session_start_info_plugin_data

    assert log(Tracking(("tensorboard",), "study", tmp_path / "head", Files(str(tmp_path / "store")))) == []
    (run,) = (tmp_path / "store" / "tensorboard").iterdir()
    assert run.name.startswith("net-gan-seed-0-")
    events = EventAccumulator(str(run)).Reload()
    assert [(each.step, each.value) for each in events.Scalars("ray/tune/val_score")] == [(1, 0.5), (2, 0.75)]
    start = parse_session_start_info_plugin_data(events.PluginTagToContent("hparams")[SESSION_START_INFO_TAG])
    assert start.hparams["learning rate"].number_value == 0.01


def test_mlflow_shows_the_name_curves_and_parameters(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "")
    from mlflow import MlflowClient

    assert log(Tracking(("mlflow",), "study", tmp_path)) == []
    client = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    (run,) = client.search_runs(client.get_experiment_by_name("study").experiment_id)
    assert (run.info.run_name, run.info.status) == (NAME, "FINISHED")
    assert run.data.params == {"learning rate": "0.01", "model": "net (small)", "stage": "errand"}
    history = client.get_metric_history(run.info.run_id, "val_score")
    assert [(each.step, each.value) for each in history] == [(1, 0.5), (2, 0.75)]


@pytest.mark.parametrize(
    ("given", "used"),
    [
        ("sqlite:///my.db", "sqlite:///{}/my.db"),
        ("./mlruns", "{}/mlruns"),
        *((uri, uri) for uri in ("sqlite:////data/my.db", "https://mlflow.invalid", "databricks", "file:///data")),
    ],
)
def test_a_relative_mlflow_uri_starts_where_the_sweep_does(given, used, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", given)
    assert Tracking().mlflow_uri == used.format(tmp_path)


def test_a_tracker_that_fails_costs_only_a_line(tmp_path):
    (said,) = log(Tracking(("tensorboard",), "study", tmp_path), spoil=(tmp_path / "tensorboard").touch)
    assert said.startswith("tracking: tensorboard is missing trials")


def test_nothing_is_logged_unasked(swept):
    assert not (swept.out / "tracking").exists()


def test_a_missing_library_is_refused_before_training(tmp_path, monkeypatch):
    monkeypatch.setitem(MODULES, "wandb", "not_installed")
    with pytest.raises(raybench.InputError, match=r"pip install 'raybench\[wandb\]'"):
        raybench.sweep(write_study(tmp_path), out=tmp_path / "out", overrides=BARE | {"tracking": "wandb"}, quiet=True)
    assert not (tmp_path / "out" / "ray.log").exists()
