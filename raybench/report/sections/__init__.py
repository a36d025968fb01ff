"""The report's sections, in order. Each is a function from `Overview` to blocks. One that gives none is left out."""

from raybench.report.blocks import Page, Section
from raybench.report.overview import Overview
from raybench.report.sections import (
    amounts,
    calibration,
    classes,
    compute,
    confusion,
    data,
    diagnosis,
    fidelity,
    generators,
    methods,
    pictures,
    provenance,
    saliency,
    scarcity,
    scores,
    search,
    significance,
    similarity,
    subgroups,
    training,
    verdicts,
)
from raybench.report.wording import count

_SECTIONS = {
    "answer": ("Answer", verdicts.opening),
    "failures": ("Failures", verdicts.failures),
    "scarcity": ("Gain against real data", scarcity.scarcity),
    "amounts": ("Gain against amount", amounts.amounts),
    "metrics": ("Metrics", scores.scores),
    "diagnosis": ("Sensitivity and specificity", diagnosis.diagnosis),
    "classes": ("Classes", classes.classes),
    "subgroups": ("Subgroups", subgroups.subgroups),
    "calibration": ("Calibration", calibration.calibration),
    "significance": ("Every pair", significance.significance),
    "search": ("Search", search.search),
    "generators": ("Generators", generators.generators),
    "fidelity": ("Fidelity and diversity", fidelity.fidelity),
    "samples": ("Samples", pictures.samples),
    "similarity": ("Similarity", similarity.similarity),
    "curves": ("Training", training.training),
    "confusion": ("Confusion", confusion.confusion),
    "saliency": ("Saliency", saliency.saliency),
    "data": ("Data and audit", data.data),
    "compute": ("Gain against compute", compute.compute),
    "provenance": ("Provenance", provenance.provenance),
    "methods": ("Methods", methods.methods),
}


def sections(overview: Overview) -> list[Section]:
    every = (Section(name, title, list(blocks(overview))) for name, (title, blocks) in _SECTIONS.items())
    return [section for section in every if section.blocks]


def page(overview: Overview) -> Page:
    study, record = overview.results.study, overview.results.provenance
    sizes = {"scenario": len(study["scenarios"]), "model": len(study["models"])}
    sizes |= {"fold": overview.folds, "seed": study["seeds"]}
    subtitle = f"{' × '.join(count(n, noun) for noun, n in sizes.items() if n)}, judged by {overview.metric_name}."
    if record.get("shared"):
        subtitle += " Written for sharing, without images, file names or paths."
    return Page(study["name"], subtitle, record["synthetic"], sections(overview))
