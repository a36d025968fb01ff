"""From the test over all seeds to a verdict."""

from math import isnan, sqrt

from scipy import special

from raybench.stats.significance import ALPHA, Finding


def decide(finding: Finding, p_adjusted: float, margin: float) -> str:
    if p_adjusted < ALPHA:
        return "better" if finding.difference > 0 else "worse"
    return "equivalent" if -margin <= finding.ci_low and finding.ci_high <= margin else "inconclusive"


def remedy(finding: Finding, margin: float, family: int) -> str:
    """What an inconclusive comparison, one of `family`, needs more of if its difference holds."""
    if isnan(finding.p_value) or finding.image_variance >= finding.seed_variance:
        return "test images"
    # However many seeds are added, the standard error stays above this.
    floor, size = sqrt(finding.image_variance), abs(finding.difference)
    could_differ = size > floor * special.ndtri(1 - ALPHA / 2 / family)
    could_match = size + floor * special.ndtri(1 - ALPHA / 2) <= margin
    return "seeds" if could_differ or could_match else "seeds and test images"
