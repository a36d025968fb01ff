"""The short training with which GPU speed-ups are checked for a generator."""

from functools import partial

from raybench.nn.speedups import LR_FACTOR, Check, few
from raybench.sources.trained import TrainedSource
from raybench.storage.pack import Images

STEPS = 17
"""StyleGAN's rarest phase comes every 16 steps."""


def generator_check(generator: TrainedSource, real: Images, classes: int, workers: int) -> Check:
    """On one worker's part of a batch. All seeds share one check."""
    changes: dict[str, float] = {"seed": 0, "workers": 1, "batch_size": generator.batch_size // workers}
    if lr := getattr(generator, "lr", None):
        changes["lr"] = lr * LR_FACTOR
    generator = generator.model_copy(update=changes)
    images = few(real)
    build = partial(generator.trainer, images, classes)
    return Check(generator.kind, [generator, images.pixels.shape, classes], build, STEPS)
