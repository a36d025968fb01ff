"""From a test to a verdict, and to the size of study that would settle an inconclusive one."""

from math import ceil, isnan

from scipy import special

from raybench.stats.significance import ALPHA, Finding

MIN_SEEDS = 3
"""Without folds, fewer seeds than this find a difference between equal scenarios too often."""
POWER = 0.8


def decide(finding: Finding, p_adjusted: float, margin: float) -> str:
    if p_adjusted < ALPHA:
        return "better" if finding.difference > 0 else "worse"
    if -margin <= finding.ci_low and finding.ci_high <= margin:
        return "equivalent"
    return "no gain" if finding.ci_high < margin else "inconclusive"


def needs(finding: Finding, margin: float, family: int, seeds: int | None, groups: int) -> dict[str, str | int]:
    """The columns of `verdicts` that say what would settle one comparison of `family`, if its difference holds.

    With folds `seeds` is None: what folds differ in is their patients, so more seeds would help little.
    """
    z, z_adjusted, z_power = special.ndtri([1 - ALPHA / 2, 1 - ALPHA / 2 / family, POWER]).tolist()
    # Either the difference becomes significant, or the interval comes to end below the margin.
    to_differ = abs(finding.difference) / (z_adjusted + z_power)
    target = max(to_differ, (margin - finding.difference) / (z + z_power)) ** 2
    if isnan(finding.p_value) or target == 0:
        return {"needs": "test images"}
    variance = ((finding.ci_high - finding.difference) / z) ** 2
    if seeds is None:
        return {"needs": "test images", "needs_groups": _grown(groups, variance / target)}
    shared = finding.shared_variance
    own = variance - shared
    if shared <= target / 2:
        return {"needs": "seeds", "needs_seeds": _grown(seeds, own / (target - shared))}
    if own <= target / 2:
        return {"needs": "test images", "needs_groups": _grown(groups, shared / (target - own))}
    return {
        "needs": "seeds and test images",
        "needs_seeds": _grown(seeds, 2 * own / target),
        "needs_groups": _grown(groups, 2 * shared / target),
    }


def _grown(size: int, factor: float) -> int:
    """Rounded up to two digits, as it is a rough figure."""
    wanted = max(size + 1, ceil(min(size * factor, 1e12)))
    step = int(10 ** max(0, len(str(wanted)) - 2))
    return ceil(wanted / step) * step
