"""How long the remaining tasks will take, from their costs and from the pace of those that have been timed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from raybench.engine.messages import EngineSetup
from raybench.engine.timing import Pace
from raybench.storage.task import Cost, Task

PER_TASK = 0.1
"""The seconds that Ray and the store add to each task."""
Paces = Mapping[tuple[Hashable, ...], Pace]


@dataclass(eq=False)
class ProgressItem:
    """A task as the display and the estimate see it. Until it is submitted, it is that of a dry run."""

    stage: str
    name: str
    task: Task | None
    """None for work that is done in this process."""
    cost: Cost
    done: float = 0
    seconds: float | None = None
    """How long all of it takes, once that has been measured."""


def seconds_left(items: Sequence[ProgressItem], timed: Paces) -> dict[ProgressItem, float | None]:
    """For each unfinished task, or None if nothing like it has been timed. Real work counts before `timed` probes."""
    seconds: dict[Hashable, float] = defaultdict(float)
    images: dict[Hashable, float] = defaultdict(float)
    for item in items:
        for group in {item.cost.pace, item.cost.pace[:1]} if item.seconds is not None else ():
            seconds[group] += item.seconds or 0
            images[group] += item.cost.images

    def whole(cost: Cost) -> float | None:
        if not cost.pace:
            return PER_TASK
        if cost.pace in timed and not images[cost.pace]:
            return PER_TASK + timed[cost.pace].setup + cost.images * timed[cost.pace].per_image
        group = cost.pace if images[cost.pace] else cost.pace[:1]  # an untimed pace is guessed from its kind
        return cost.images * seconds[group] / images[group] if images[group] else None

    wholes = {item: whole(item.cost) for item in items if item.task and item.done < 1}
    return {item: None if each is None else (1 - item.done) * each for item, each in wholes.items()}


def duration(left: Mapping[ProgressItem, float | None], setup: EngineSetup) -> float | None:
    """Trials run beside the generators, and then those that waited for them. None while a generator is untimed."""
    lanes: dict[str, float] = defaultdict(float)
    generators: dict[str, float] = defaultdict(float)
    for item, seconds in left.items():
        lanes[item.cost.lane] += seconds or 0
        if item.cost.lane == "generator":
            if seconds is None:
                return None
            generators[item.name] += seconds
    hardware = setup.hardware
    slots = setup.trials_per_device * hardware.devices
    taken = hardware.per_node if hardware.on_gpu else setup.generator_threads
    shared = lanes["trial"] / max(1, setup.trials_per_device) + lanes["generator"] * taken
    return max(*generators.values(), lanes["trial"] / slots, shared / hardware.devices) + lanes["after"] / slots
