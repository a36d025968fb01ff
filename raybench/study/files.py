"""Finding, reading, overriding and writing study files."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import yaml
from pydantic import ValidationError

from raybench.errors import InputError, suggest
from raybench.study.fractions import over_fractions
from raybench.study.schema import Study

_PACKAGE = Path(__file__).parents[1]
PRESETS = {
    file.stem: file
    for home in (_PACKAGE.parent, _PACKAGE)  # in a checkout, and in a wheel
    for file in sorted(home.glob("search_spaces/*.yaml"))
}
MAX_BYTES = 1_000_000


def read_study(
    study: str | Path | None = None,
    data: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Study:
    """The study in a file or preset, with another data path and dotted keys overridden if asked."""
    file = _find(study, has_data=data is not None)
    if file.stat().st_size > MAX_BYTES:
        raise InputError(f"{file} is too large to be a study file")
    given = parse_yaml(file.read_bytes(), str(file))
    if not isinstance(given, dict):
        raise InputError(f"{file} is not a study: it should hold keys such as `data` and `scenarios`")
    given.setdefault("name", file.stem)
    if data is not None:
        _override(given, "data.path", str(Path(data).expanduser().absolute()))
    for key, value in (overrides or {}).items():
        _override(given, key, value)
    home = Path.cwd() if file in PRESETS.values() else file.absolute().parent
    try:
        return over_fractions(Study.model_validate(given, context={"home": home}))
    except ValidationError as error:
        raise InputError(f"{file.name}: {explain(error)}") from None


def write_study(study: Study) -> str:
    return yaml.safe_dump(study.model_dump(mode="json"), sort_keys=False, allow_unicode=True)


def parse_yaml(text: str | bytes, origin: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{origin}{line}: {error.problem}") from None
    except yaml.YAMLError:
        raise InputError(f"{origin} is not UTF-8 text; save it as UTF-8") from None


class _Loader(yaml.SafeLoader):
    """Leaves values as text for the schema to convert, so a class called `no` or `01` keeps its name."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _find(study: str | Path | None, has_data: bool) -> Path:
    if study is None:
        study = "study.yaml" if Path("study.yaml").is_file() else "default" if has_data else "demo"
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
    for parent in parents:
        inner = given.get(parent) or {}
        if not isinstance(inner, dict):
            raise InputError(f"cannot set {key}: '{parent}' has no keys; set it as a whole")
        given[parent] = dict(inner)  # a copy, as YAML anchors can share one mapping between keys
        given = given[parent]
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
    return f"{key}: {problem}" if key else problem
