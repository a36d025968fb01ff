"""Finding, reading, overriding and writing study files."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from raybench.errors import InputError, suggest
from raybench.results.formats import study_yaml
from raybench.results.migrations import upgraded_study
from raybench.study.fractions import over_fractions
from raybench.study.parsing import MAX_BYTES, MAX_DEPTH, parse_yaml
from raybench.study.schema import Study

_PACKAGE = Path(__file__).parents[1]
PRESETS = {
    file.stem: file
    for home in (_PACKAGE.parent, _PACKAGE)  # in a checkout, and in a wheel
    for file in sorted(home.glob("search_spaces/*.yaml"))
}
MAX_COMBINATIONS = 1000
MAX_NUMBER = 10**9
MAX_SEED = 2**63 - 1


def read_study(
    study: str | Path | None = None,
    data: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Study:
    """The study in a file or preset, with another data path and dotted keys overridden if asked."""
    file = find_study(study, data)
    if file.stat().st_size > MAX_BYTES:
        raise InputError(f"{file} is too large to be a study file")
    given = parse_yaml(file.read_bytes(), str(file))
    if not isinstance(given, dict):
        raise InputError(f"{file} is not a study: it should hold keys such as `data` and `scenarios`")
    given = upgraded_study(given)
    given.setdefault("name", file.stem)
    if data is not None:
        _override(given, "data.path", str(Path(data).expanduser().absolute()))
    for key, value in (overrides or {}).items():
        _override(given, key, value)
    home = Path.cwd() if file in PRESETS.values() else file.absolute().parent
    try:
        valid = Study.model_validate(given, context={"home": home})
        _check_size(valid, file.name)
        return over_fractions(valid)
    except ValidationError as error:
        raise InputError(f"{file.name}: {explain(error)}") from None


def write_study(study: Study) -> str:
    return study_yaml(study.model_dump(mode="json"))


def input_files(study: Study) -> list[Path]:
    """The files and folders that a study names. Reading it made their paths absolute."""
    texts = (value for _, value in _leaves(study.model_dump(mode="json")) if isinstance(value, str))
    return [Path(text) for text in texts if Path(text).is_absolute()]


def _leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Each single value, with its dotted key."""
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _leaves(each, f"{key}.{name}" if key else name)
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _leaves(each, key)
    else:
        yield key, value


def _check_size(study: Study, origin: str) -> None:
    if len(study.scenarios) * len(study.models) * max(1, len(study.fractions)) > MAX_COMBINATIONS:
        raise InputError(f"{origin} has more than {MAX_COMBINATIONS:,} combinations of scenario, model and fraction")
    for key, value in _leaves(study.model_dump()):
        limit = MAX_SEED if key.endswith((".seed", ".seed_offset")) else MAX_NUMBER
        if isinstance(value, int | float) and not abs(value) <= limit:
            raise InputError(f"{origin}: {key}: should be at most {limit:,}")


def find_study(study: str | Path | None, data: str | Path | None) -> Path:
    """The file that `read_study` reads."""
    if study is None:
        study = "study.yaml" if Path("study.yaml").is_file() else "default" if data is not None else "demo"
    file = Path(study).expanduser()
    if file.is_file():
        return file
    if str(study) in PRESETS:
        return PRESETS[str(study)]
    if file.is_dir():
        raise InputError(f"{study} is a folder, not a study; to use its images, pass it with --data")
    raise InputError(f"'{study}' is neither a file nor a preset; {suggest(str(study), PRESETS)}")


def _override(given: dict[str, Any], key: str, value: Any) -> None:
    *parents, last = key.split(".")
    if len(parents) > MAX_DEPTH:
        raise InputError(f"cannot set {key:.80}: it is nested more than {MAX_DEPTH} levels deep")
    for parent in parents:
        inner = given.get(parent) or {}
        if not isinstance(inner, dict):
            raise InputError(f"cannot set {key}: '{parent}' has no keys; set it as a whole")
        given[parent] = dict(inner)  # a copy, as YAML anchors can share one mapping between keys
        given = given[parent]
    if parents == ["scenarios"] and value is None:
        if last not in given:
            raise InputError(f"cannot leave out the scenario '{last}'; {suggest(last, list(map(str, given)))}")
        del given[last]
    else:
        given[last] = value


def explain(error: ValidationError) -> str:
    first = error.errors()[0]
    key = ".".join(map(str, first["loc"]))
    if first["type"] == "missing":
        return f"{key} is missing" + ("; pass the images with --data" if key == "data.path" else "")
    if first["type"] == "value_error":
        problem = str(first["ctx"]["error"])
    else:
        problem = f"{first['msg'].replace('Input should', 'should')}, not {first['input']!r:.80}"
    return f"{key:.200}: {problem:.1000}" if key else problem[:1000]
