"""Repeating a study's scenarios over fractions of the training set."""

from raybench.errors import InputError
from raybench.study.schema import Study


def over_fractions(study: Study) -> Study:
    """`study` with `gan @ 25%` and so on written out. Each is judged against baselines of its own fraction."""
    if not study.fractions:
        return study
    scenarios = {}
    for fraction in sorted(set(study.fractions), reverse=True):
        suffix = "" if fraction == 1 else f" @ {100 * fraction:g}%"
        for name, scenario in study.scenarios.items():
            if scenario.fraction != 1:
                raise InputError(f"scenarios.{name} has a fraction of its own, so the study cannot have `fractions`")
            if name + suffix in scenarios:
                raise InputError(f"fractions: two scenarios would be called '{name}{suffix}'")
            against = scenario.against and tuple(baseline + suffix for baseline in scenario.against)
            scenarios[name + suffix] = scenario.model_copy(update={"fraction": fraction, "against": against})
    return study.model_copy(update={"scenarios": scenarios, "fractions": ()})
