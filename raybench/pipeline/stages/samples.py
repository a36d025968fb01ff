"""Storing a slow generator's samples before the tasks that read them."""

from __future__ import annotations

from collections.abc import Iterable
from math import ceil

from raybench.engine.runner import Runner, TaskError, together
from raybench.quality.samples import MAX_COPIED, SampleBlock, StoredSamples
from raybench.sources.source import Sampler


class Memorised(TaskError):
    """Too many of a snapshot's samples of some class copy training images."""

    def __init__(self, name: str, copies: int, samples: int, copied: float) -> None:
        error = (
            f"{copies:,} of {samples:,} samples of a class copy a training image, and copies do not count as new "
            "images; train the generator for fewer `kimg`, or give it more `snapshots`"
        )
        super().__init__(SampleBlock.stage, name, error)
        self.copied = copied
        """The fraction of copies in all classes."""


async def stock(
    runner: Runner,
    sampler: Sampler,
    counts: Iterable[tuple[int, int]],
    source: str,
    name: str | None = None,
    max_copied: float = MAX_COPIED,
) -> float | None:
    """Make sure that a `sampler` whose samples are stored has so many new images of each label.

    Returns the fraction of copies among the samples that this takes, or None for any other sampler.
    """
    if not isinstance(sampler, StoredSamples):
        return None

    async def of_class(label: int, count: int) -> tuple[int, int]:
        copies, samples, size = 0, 0, sampler.block_size
        while (missing := count - (samples - copies)) > 0 and copies <= max_copied * samples:
            blocks = [sampler.block(label, samples // size + n) for n in range(ceil(missing / size))]
            made = await together(runner.result(each, f"Sample {source}", name or source) for each in blocks)
            copies, samples = copies + sum(each.copies for each in made), samples + size * len(blocks)
        return copies, samples

    classes = await together(of_class(label, count) for label, count in counts)
    copied = sum(copies for copies, _ in classes) / max(1, sum(samples for _, samples in classes))
    for copies, samples in classes:
        if copies > max_copied * samples:
            raise Memorised(source, copies, samples, copied)
    return copied
