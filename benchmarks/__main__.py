"""Measure raybench beside its baselines. Run it from a checkout, on a machine that is otherwise idle."""

import argparse
import os
import platform
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch

from benchmarks import gan
from benchmarks.commands import commands
from benchmarks.frechet import frechet
from benchmarks.generators import generators
from benchmarks.gpu import gpu
from benchmarks.host import host
from benchmarks.measure import Row
from benchmarks.preparation import preparation
from benchmarks.scheduling import scheduling
from benchmarks.similarity import similarity
from benchmarks.studies import planted, search, trials
from benchmarks.transforms import transforms
from raybench.hardware.device import Device
from raybench.hardware.machine import cores


def narrow_gan(folder: Path, nvidia: Path | None) -> Iterator[Row]:
    for size, width, max_width, latent in ((32, 256, 32, 32), (64, 512, 48, 64)):
        times = gan.measure(size, width, max_width, latent, Device(torch.device("cpu")), cores(), nvidia)
        yield Row(f"StyleGAN2-ADA, {size} px, width {width}", "s/kimg", times["ours"], times.get("baseline"))


def main() -> int:
    on_cpu = [
        "trials",
        "search",
        "planted",
        "gan",
        "generators",
        "frechet",
        "similarity",
        "transforms",
        "preparation",
        "commands",
        "scheduling",
        "host",
    ]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(on_cpu)}, which are the default, and gpu")
    parser.add_argument("--nvidia", type=Path, help="a checkout of NVlabs/stylegan3, as the GAN's baseline")
    parser.add_argument(
        "--images", type=int, default=21_000, help="for preparation and commands (default: %(default)s)"
    )
    options = parser.parse_args()
    benchmarks = {
        "trials": trials,
        "search": search,
        "planted": planted,
        "gan": partial(narrow_gan, nvidia=options.nvidia),
        "generators": generators,
        "frechet": frechet,
        "similarity": similarity,
        "transforms": transforms,
        "commands": partial(commands, images=options.images),
        "preparation": partial(preparation, images=options.images),
        "scheduling": scheduling,
        "host": host,
        "gpu": partial(gpu, nvidia=options.nvidia),
    }
    if unknown := set(options.names) - set(benchmarks):
        parser.error(f"there is no benchmark '{unknown.pop()}'")
    if "gpu" in options.names and not torch.cuda.is_available():
        parser.error("PyTorch sees no GPU")
    if "gpu" not in options.names:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""

    print(f"{cores()} cores, {platform.platform()}, Python {platform.python_version()}, torch {torch.__version__}")
    failed = False
    for name in options.names or on_cpu:
        with tempfile.TemporaryDirectory() as folder:
            for row in benchmarks[name](Path(folder)):
                print(row, flush=True)
                failed |= row.passed is False
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
