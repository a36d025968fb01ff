"""Storing a slow generator's samples before the tasks that read them."""

from __future__ import annotations

from collections.abc import Iterable
from math import ceil

from raybench.engine.runner import Runner, TaskError, together
from raybench.quality.samples import MAX_COPIED, SampleBlock, StoredSamples
from raybench.sources.source import Sampler


class Memorised(TaskError):
    """Too many of a snapshot's samples copy training images."""

    def __init__(self, name: str, copies: int, samples: int) -> None:
        error = (
            f"{copies:,} of {samples:,} samples of a class copy a training image, and copies do not count as new "
            "images; train the generator for fewer `kimg`, or give it more `snapshots`"
        )
        super().__init__(SampleBlock.stage, name, error)
        self.copied = copies / samples


async def stock(
    runner: Runner,
    sampler: Sampler,
    counts: Iterable[tuple[int, int]],
    source: str,
    max_copied: float = MAX_COPIED,
) -> float | None:
    """Make sure that a `sampler` whose samples are stored has so many new images of each label.

    Returns the fraction of copies among the samples that this takes, or None for any other sampler.
    """
    if not isinstance(sampler, StoredSamples):
        return None

    async def of_class(label: int, count: int) -> tuple[int, int]:
        size, blocks, copies = sampler.block_size, 0, 0
        while (missing := count - (blocks * size - copies)) > 0:
            more = [sampler.block(label, blocks + n) for n in range(ceil(missing / size))]
            made = await together(runner.result(each, f"Sample {source}", f"samples of {source}") for each in more)
            blocks, copies = blocks + len(more), copies + sum(each.copies for each in made)
            if copies > max_copied * blocks * size:
                raise Memorised(source, copies, blocks * size)
        return copies, blocks * size

    made = await together(of_class(label, count) for label, count in counts)
    return sum(copies for copies, _ in made) / max(1, sum(samples for _, samples in made))
