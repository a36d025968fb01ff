"""Repeating a study's scenarios over fractions of the training set."""

from raybench.errors import InputError
from raybench.results.tables import at_fraction
from raybench.study.schema import Study


def over_fractions(study: Study) -> Study:
    """`study` with `gan @ 25%` and so on written out. Each is judged against baselines of its own fraction."""
    if not study.fractions:
        return study
    scenarios = {}
    for fraction in sorted(set(study.fractions), reverse=True):
        for name, scenario in study.scenarios.items():
            if scenario.fraction != 1:
                raise InputError(f"scenarios.{name} has a fraction of its own, so the study cannot have `fractions`")
            if (repeated := at_fraction(name, fraction)) in scenarios:
                raise InputError(f"fractions: two scenarios would be called '{repeated}'")
            against = scenario.against and tuple(at_fraction(baseline, fraction) for baseline in scenario.against)
            scenarios[repeated] = scenario.model_copy(update={"fraction": fraction, "against": against})
    return study.model_copy(update={"scenarios": scenarios, "fractions": ()})
