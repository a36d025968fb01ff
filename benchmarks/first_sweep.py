"""The first sweep of the `commands` benchmark, from this checkout and from another, on the same files.

python -m benchmarks.first_sweep ../raybench-0.2.0 --images 210000
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.commands import write_study
from benchmarks.measure import CHECKOUT, RAYBENCH, Row, command


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.first_sweep", description=__doc__.splitlines()[0])
    parser.add_argument("baseline", type=Path, help="a checkout of the version to compare with")
    parser.add_argument("--images", type=int, default=210_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        study = write_study(Path(folder), options.images)
        for name, title in (("plan", "plan, which prepares the images"), ("sweep", "sweep, after that")):
            ours, baseline = (
                _seconds(checkout, name, study, "--out", Path(folder, out), "--local")
                for checkout, out in ((CHECKOUT, "ours"), (options.baseline.resolve(), "baseline"))
            )
            print(Row(f"raybench {title}, {options.images:,} images", "s", ours, baseline), flush=True)


def _seconds(checkout: Path, *words: object) -> float:
    return command("env", "-C", checkout, f"PYTHONPATH={checkout}", *RAYBENCH, *words)[0]


if __name__ == "__main__":
    main()
