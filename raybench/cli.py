"""The command line: it parses, calls and prints. Commands import what they need, so `--help` is instant."""

from __future__ import annotations

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

import raybench
from raybench.errors import EngineError, IncompleteError, InputError


class _Terminated(BaseException):
    """SIGTERM, raised as Ctrl-C is so that everything is closed on the way out."""


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    signal.signal(signal.SIGTERM, _terminate)
    try:
        options.command(options)
    except (InputError, EngineError, IncompleteError, OSError) as error:
        print(f"raybench: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except (KeyboardInterrupt, _Terminated) as stop:
        print("raybench: interrupted; the same command resumes", file=sys.stderr, flush=True)
        os._exit(130 if isinstance(stop, KeyboardInterrupt) else 1)  # without waiting for a thread in mid-import
    return 0


def _terminate(*_: object) -> None:
    raise _Terminated


def _sweep(options: argparse.Namespace) -> None:
    from raybench.study.files import parse_yaml

    overrides = {}
    for setting in options.set:
        key, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, such as train.epochs=10, not '{setting}'")
        overrides[key.strip()] = parse_yaml(value, f"--set {key}")
    choices = {name: getattr(options, name) for name in ("data", "out", "local", "cluster", "address", "yes")}
    raybench.sweep(options.study, overrides=overrides, **choices)


def _status(options: argparse.Namespace) -> None:
    from rich.console import Console

    from raybench.output import Output
    from raybench.progress import drawn
    from raybench.status import read_status

    if (status := read_status(Output.store_of(options.out))) is None:
        raise InputError(f"no sweep has run in {options.out}")
    failures = f" ({len(status['failures'])} units)" if status["failures"] else ""
    Console().print(f"State: {status['state']}{failures}", drawn(status), highlight=False)


def _report(options: argparse.Namespace) -> None:
    from rich.console import Console

    from raybench.output import locked
    from raybench.report.terminal import summary
    from raybench.reporter import report
    from raybench.results import read_provenance

    read_provenance(options.out)
    with locked(options.out):
        results = report(options.out)
    Console().print(summary(results))
    print(f"\nReport: {options.out / 'report.html'}")
    if not results.failures.empty:
        raise IncompleteError("some of this sweep's work failed; running it again retries that work")


def _compare(options: argparse.Namespace) -> None:
    from rich.console import Console

    from raybench.output import replace
    from raybench.report.terminal import comparison_summary
    from raybench.results import DERIVED, PROVENANCE
    from raybench.stats.predictions import read_predictions

    if options.out and (options.out / PROVENANCE).exists():
        raise InputError(f"{options.out} holds a sweep, whose tables would be overwritten; choose another --out")
    choices = {name: getattr(options, name) for name in ("metric", "baseline", "positive", "margin")}
    comparison = raybench.compare(read_predictions(options.predictions), **choices)
    Console().print(comparison_summary(comparison))
    for name in DERIVED if options.out else ():
        replace(options.out / f"{name}.parquet", getattr(comparison, name).to_parquet(index=False))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("raybench", description=raybench.__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    sweep = commands.add_parser("sweep", help="run a study, or the part of it that is not yet done")
    sweep.set_defaults(command=_sweep)
    sweep.add_argument(
        "study",
        nargs="?",
        metavar="STUDY",
        help="a study file or a preset (demo, default, fedoruk-2023); "
        "by default ./study.yaml, else `default` with --data, else `demo`",
    )
    sweep.add_argument("--data", metavar="PATH", help="a folder with one folder of images per class")
    sweep.add_argument("--out", metavar="DIR|URI", help="where results go (default: reports/<study name>)")
    sweep.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="override a setting")
    sweep.add_argument("--local", action="store_true", help="run on this machine")
    sweep.add_argument("--cluster", metavar="FILE", help="run on the cluster that `ray up FILE` launched")
    sweep.add_argument("--address", metavar="ADDR", help="run on the Ray cluster there, such as http://head:8265")
    sweep.add_argument("--yes", action="store_true", help="upload images without asking")

    status = commands.add_parser("status", help="show the progress of a running or stopped sweep")
    status.set_defaults(command=_status)
    status.add_argument("out", metavar="OUT", help="the sweep's results folder or URI")

    report = commands.add_parser("report", help="rebuild a sweep's statistics and report.html")
    report.set_defaults(command=_report)
    report.add_argument("out", type=Path, metavar="OUT", help="the sweep's results folder")

    compare = commands.add_parser("compare", help="judge the scenarios in a table of predictions")
    compare.set_defaults(command=_compare)
    compare.add_argument("predictions", type=Path, metavar="PREDICTIONS", help="a Parquet or CSV file")
    compare.add_argument("--metric", default="balanced_accuracy", metavar="NAME", help="default: %(default)s")
    compare.add_argument("--baseline", metavar="SCENARIO", help="default: the table's first")
    compare.add_argument("--positive", metavar="CLASS", help="score this class rather than the mean of all")
    compare.add_argument("--margin", type=float, default=0.01, help="of equivalence (default: %(default)s)")
    compare.add_argument("--out", type=Path, metavar="DIR", help="also write the tables there, as Parquet")
    return parser
