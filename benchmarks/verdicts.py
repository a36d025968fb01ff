"""False alarms and power of the verdicts' test, on simulated patients with classifiers that are really refitted.

Each run is a least-squares classifier, fitted to a random half of its training patients.
`python -m benchmarks.verdicts` prints the table of docs/validation.md.
"""

import argparse
from dataclasses import dataclass

import numpy as np

from raybench.stats.panel import Fold, Split
from raybench.stats.significance import ALPHA, both_tests

FEATURES, IMAGES_PER_PATIENT = 10, 2
SIGNAL = 0.9
"""The distance of each class's mean from the boundary, in standard deviations of an image."""
GENERATOR_ERROR = 0.3
"""The standard deviation of a generator's error in each feature of the classes' means."""
NULLS = ("the same recipe twice", "different features of equal worth", "equal generators, each with its own luck")
GAIN = "a real gain"
STRONGER = {300: 1.28, 1500: 1.13}
"""By patients, the factor on the better scenario's signal at which one split finds about half of the gains."""


@dataclass(frozen=True)
class Design:
    folds: int
    """1 is a single split, with a fifth of the patients as its test set."""
    seeds: int
    generator_per_seed: bool = False


DESIGNS = {
    "one split, 5 seeds, one generator": Design(1, 5),
    "one split, 5 seeds, a generator each": Design(1, 5, generator_per_seed=True),
    "one split, 3 seeds, a generator each": Design(1, 3, generator_per_seed=True),
    "5 folds × 3 seeds": Design(5, 3),
}


def significant(case: str, design: Design, patients: int, studies: int) -> float:
    """The fraction of studies in which the two scenarios differ in balanced accuracy at p < 0.05."""
    rng = np.random.default_rng(0)
    return float(np.mean([_p_value(rng, case, design, patients) < ALPHA for _ in range(studies)]))


def _p_value(rng: np.random.Generator, case: str, design: Design, patients: int) -> float:
    groups = np.arange(patients * IMAGES_PER_PATIENT) // IMAGES_PER_PATIENT
    labels, fifth = groups % 2, groups // 2 % 5
    signs = 2.0 * labels - 1
    features = _features(rng, case, groups, signs)
    folds = []
    for index in range(design.folds):
        train, test = fifth != index, np.flatnonzero(fifth == index)
        weights = _fit(rng, case, design, features[:, train], signs[train])
        predicted = (weights @ features[:, test].mT > 0).astype(int)
        folds.append(Fold(index, 2, test, labels[test], groups[test], predicted, None))
    a, b = (Split(folds).scores(scenario, "balanced_accuracy", None) for scenario in (0, 1))
    return both_tests(a - b).p_value


def _features(rng: np.random.Generator, case: str, groups: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """[scenarios, images, features]. Half of an image's variance is its patient's."""
    patients = groups[-1] + 1
    noise = (rng.normal(size=(2, patients, FEATURES))[:, groups] + rng.normal(size=(2, len(groups), FEATURES))) / 2**0.5
    if case in (NULLS[1], GAIN):  # the scenarios' features are correlated, as those of two networks are
        noise[1] = 0.8 * noise[0] + 0.6 * noise[1]
    else:
        noise[1] = noise[0]
    signal = SIGNAL * np.array([STRONGER[patients] if case == GAIN else 1, 1])
    return noise + signal[:, None, None] * signs[:, None] / FEATURES**0.5


def _fit(rng: np.random.Generator, case: str, design: Design, features: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Weights as [scenarios, seeds, features]."""
    images = len(signs)
    seen = (rng.random((2, design.seeds, images // IMAGES_PER_PATIENT)) < 0.5).repeat(IMAGES_PER_PATIENT, -1)
    weighted = (seen[..., None] * features[:, None]).mT
    gram, moment = weighted @ features[:, None], weighted @ signs
    if case == NULLS[2]:
        # A generator is a normal distribution for each class, fitted to this training set with an error of its own.
        generators = design.seeds if design.generator_per_seed else 1
        mean = (signs @ features / images)[:, None] + rng.normal(0, GENERATOR_ERROR, (2, generators, FEATURES))
        generated = mean[:, :, None] + rng.normal(size=(2, generators, images // 2, FEATURES))  # times their sign
        gram, moment = gram + generated.mT @ generated, moment + generated.sum(2)
    return np.asarray(np.linalg.solve(gram, moment[..., None])[..., 0])


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.verdicts", description=__doc__)
    parser.add_argument("--studies", type=int, default=2000, help="for each figure (default: %(default)s)")
    studies = parser.parse_args().studies
    print(f"| p < 0.05, with {' and '.join(f'{n:,}' for n in STRONGER)} patients | {' | '.join(DESIGNS)} |")
    print("|---" * (len(DESIGNS) + 1) + "|")
    for case in (*NULLS, GAIN):
        cells = [
            ", ".join(f"{100 * significant(case, design, patients, studies):.1f}" for patients in STRONGER)
            for design in DESIGNS.values()
        ]
        print(f"| {case.capitalize()} | {' % | '.join(cells)} % |", flush=True)


if __name__ == "__main__":
    main()
