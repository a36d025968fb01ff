import pytest
from studies import STUDY

from raybench import InputError
from raybench.config.searchable import Dimension, grid_size
from raybench.pipeline.stages.halving import rounds
from raybench.study.amounts import additions
from raybench.study.files import PRESETS, read_study, write_study


@pytest.fixture
def read(tmp_path):
    def read(content, **overrides):
        (tmp_path / "s.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_study(tmp_path / "s.yaml", overrides=overrides)

    return read


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_has_5_seeds_and_survives_being_written(preset, read):
    study = read_study(preset, data="images")
    assert (study.search_budget, study.seeds) == (27, 5)
    assert read(write_study(study)).model_dump() == study.model_dump()


def test_the_paper_preset_follows_the_paper():
    study = read_study("fedoruk-2023", data="images")
    trainings = [model.training(study.train) for model in study.models]
    assert [(t.optimizer, t.head, t.epochs, t.effort) for t in trainings] == [
        ("adam", "fedoruk", 25, "per-scenario"),
        ("rmsprop", "fedoruk", 25, "per-scenario"),
    ]
    assert not study.search.halving
    assert grid_size(study.sources["classical"].searched) == 27


def test_the_other_papers_presets_follow_them():
    kloska, loey = (read_study(name, data="images") for name in ("kloska-2023", "loey-2020"))
    assert len({(scenario.view, scenario.transform) for scenario in kloska.scenarios.values()}) == 7 * 2
    assert [425 + scenario.added((191, 234)) for scenario in loey.scenarios.values()] == [
        191 + 234,
        2292 + 2808,
        2191 + 2234,
        4292 + 4808,
    ]


def test_fractions_repeat_every_scenario_against_its_own_baselines(read):
    scenarios = read(STUDY, fractions=[0.25, 1]).scenarios
    assert len(scenarios) == 8
    assert (scenarios["classical"].fraction, scenarios["classical @ 25%"].fraction) == (1, 0.25)
    assert scenarios["classical @ 25%"].against == ("none @ 25%", "balanced @ 25%")


def test_ranges_and_a_scenarios_own_settings_survive_being_written(read):
    lr, mixup = {"range": ["1e-4", "1e-2"], "log": "true"}, {"grid": ["0.2", "1"]}
    study = read(write_study(read(STUDY, **{"train.lr": lr, "scenarios.none.train": {"mixup": mixup}})))
    searched = study.training(study.models[0], study.scenarios["none"]).searched
    assert searched == {"lr": Dimension((1e-4, 1e-2), "range", log=True), "mixup": Dimension((0.2, 1.0))}
    fixed = read(STUDY, **{"train.lr": lr, "scenarios.none.train.lr": 0.5})
    assert not fixed.training(fixed.models[0], fixed.scenarios["none"]).searched


def test_which_study_is_meant_when_none_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (read_study().name, read_study(data="images").name) == ("demo", "default")
    (tmp_path / "study.yaml").write_text(STUDY)
    assert (read_study().name, read_study(data="images").name) == ("study", "study")


def test_paths_start_at_the_file_and_the_data_option_at_the_working_folder(read, tmp_path, monkeypatch):
    assert read(STUDY).data.path == str(tmp_path / "images")
    monkeypatch.chdir(tmp_path.parent)
    assert read_study(tmp_path / "s.yaml", data="other").data.path == str(tmp_path.parent / "other")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(read, encoding):
    assert read(STUDY.replace("\n", "\r\n").encode(encoding)) == read(STUDY)


def test_names_stay_text_and_numbers_are_read_as_meant(read):
    study = read(
        "data: {path: x}\nscenarios:\n  no:\n  2020: {against: no}\npositive: 01\ntrain: {lr: 1e-3, epochs: 010}"
    )
    assert (list(study.scenarios), study.scenarios["2020"].against, study.positive) == (["no", "2020"], ("no",), "01")
    assert (study.train.lr, study.train.epochs) == (0.001, 10)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (STUDY + "seeds: 9", "line 16: 'seeds' is given twice"),
        ("data:\n\tpath: x", "line 2"),
        ("", "not a study"),
        ("scenarios: {none: {}}\ndata: {size: 64}", "pass the images with --data"),
        ("name: caf\xe9 au lait".encode("cp1252"), "not UTF-8"),
        ("data: !!python/object/apply:print []", "line 1"),
    ],
)
def test_a_broken_file_is_explained(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_model_keeps_its_own_settings_and_inherits_the_rest(read):
    written = write_study(read(STUDY, models=[{"name": "resnet18", "lr": 0.1}]))
    study = read(written, **{"train.lr": 0.5, "train.epochs": 7})
    training = study.models[0].training(study.train)
    assert (training.lr, training.epochs) == (0.1, 7)


@pytest.mark.parametrize(
    ("amount", "added"), [("balance", (0, 6)), ("balance 2x", (10, 16)), ("11x", (110, 44)), ("2000", (2000, 2000))]
)
def test_amounts(amount, added):
    assert additions(amount, (10, 4)) == added


def test_halving_rounds():
    assert rounds(27, 25, halving=True) == [(27, 3), (9, 8), (3, 25)]
    assert rounds(27, 25, halving=False) == [(27, 25)]
    for settings in range(2, 100):
        for epochs in range(1, 30):
            plan = rounds(settings, epochs, halving=True)
            assert (plan[0].settings, plan[-1].epochs) == (settings, epochs)
            assert plan[-1].settings >= 2
            assert [each.epochs for each in plan] == sorted({each.epochs for each in plan})


@pytest.mark.parametrize("key", ["train", "scenarios.none.train"])
def test_early_stopping_keeps_the_best_epoch_unless_told_otherwise(key):
    for given, kept in (({}, "last"), ({"patience": 2}, "best"), ({"patience": 2, "keep": "last"}, "last")):
        study = read_study("demo", overrides={key: given})
        assert study.training(study.models[0], study.scenarios["none"]).keep == kept


def test_an_override_of_null_leaves_a_scenario_out():
    assert list(read_study("default", "x", {"scenarios.diffusion": None}).used_sources)[-1] == "stylegan"
    with pytest.raises(InputError, match="did you mean 'diffusion'"):
        read_study("default", "x", {"scenarios.difusion": None})
