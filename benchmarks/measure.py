"""What benchmarks share: a result, a stopwatch, and a way to time whole commands."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

RAYBENCH = [sys.executable, "-m", "raybench"]
CHECKOUT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Row:
    work: str
    unit: str
    ours: float
    baseline: float | None = None
    passed: bool | None = None
    """For a check rather than a timing."""

    def __str__(self) -> str:
        line = f"{self.work:<72}{self.ours:>10,.4g} {self.unit:<9}"
        if self.baseline is not None:
            gain = self.ours / self.baseline if self.unit == "images/s" else self.baseline / self.ours
            line += f" baseline {self.baseline:,.4g}, {gain:.1f}×"
        return line if self.passed is None else f"{line} {'passed' if self.passed else 'FAILED'}"


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def command(*words: object) -> tuple[float, float]:
    """A command's seconds from start to exit, and the most gigabytes that its process held."""
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, words)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, cwd=CHECKOUT)
    assert process.stdout
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(output.decode()[-3000:])
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9
