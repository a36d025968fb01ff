"""What produced the results: versions, hardware, data and the resolved study."""

from collections.abc import Iterator

from raybench.report.blocks import Block, Bullets, Facts, Fold
from raybench.report.overview import Overview
from raybench.report.wording import plain


def provenance(overview: Overview) -> Iterator[Block]:
    study, facts = overview.results.study, overview.results.provenance
    yield Facts(
        {
            "created": facts["created"],
            "data": study["data"]["path"],
            "data fingerprint": facts["data_fingerprint"],
            "format": facts["format"],
            "hardware": plain(facts["hardware"]),
            "versions": plain(facts["versions"]),
        }
    )
    if fitted := facts.get("fitted"):
        yield Bullets(list(fitted))
    yield Fold("The resolved study", [Facts(study)])
