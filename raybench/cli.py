"""The command line: it parses, calls and prints. Commands import what they need, so `--help` is instant."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import raybench
from raybench.arguments import parser
from raybench.errors import EngineError, IncompleteError, InputError, some


class _Terminated(BaseException):
    """SIGTERM, raised as Ctrl-C is so that everything is closed on the way out."""


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(parser().parse_args(arguments))
    signal.signal(signal.SIGTERM, _terminate)
    try:
        if "set" in options:
            options["overrides"] = _overrides(options.pop("set"))
        name = options.pop("command")
        (_PRINTING.get(name) or getattr(raybench, name))(**options)
    except (InputError, EngineError, IncompleteError, OSError) as error:
        print(f"raybench: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except (KeyboardInterrupt, _Terminated) as stop:
        print("raybench: interrupted; the same command resumes", file=sys.stderr, flush=True)
        os._exit(130 if isinstance(stop, KeyboardInterrupt) else 1)  # without waiting for a thread in mid-import
    return 0


def _terminate(*_: object) -> None:
    raise _Terminated


def _overrides(settings: list[str]) -> dict[str, Any]:
    from raybench.study.files import parse_yaml

    overrides = {}
    for setting in settings:
        key, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, such as train.epochs=10, not '{setting}'")
        overrides[key.strip()] = parse_yaml(value, f"--set {key}")
    return overrides


def _init(data: str, out: str) -> None:
    print(f"Wrote {raybench.init(data, out=out)}.")


def _status(out: str) -> None:
    from rich.console import Console

    from raybench.output import Output
    from raybench.work.progress import drawn
    from raybench.work.status import read_status

    if (status := read_status(Output.store_of(out, "latest"))) is None:
        raise InputError(f"no sweep has run in {out}")
    failures = f" ({len(status['failures'])} units)" if status["failures"] else ""
    Console().print(f"State: {status['state']}{failures}", drawn(status), highlight=False)


def _report(out: Path, share: Path | None) -> None:
    from rich.console import Console

    from raybench.output import check_no_sweep, locked
    from raybench.report.build import report
    from raybench.report.terminal import summary
    from raybench.results import read_provenance

    read_provenance(out)
    if share:
        check_no_sweep(share)
    with locked(out):
        results = report(out, share)
    Console().print(summary(results))
    print(f"\nReport: {(share or out) / 'report.html'}")
    if not results.failures.empty:
        raise IncompleteError("some of this sweep's work failed; running it again retries that work")


def _compare(predictions: Path, out: Path | None, **choices: Any) -> None:
    from rich.console import Console

    from raybench.output import check_no_sweep, write_whole
    from raybench.report.terminal import comparison_summary
    from raybench.stats.predictions import read_predictions
    from raybench.tables import DERIVED

    if out:
        check_no_sweep(out)
    comparison = raybench.compare(read_predictions(predictions), **choices)
    Console().print(comparison_summary(comparison))
    if out:
        for name in DERIVED:
            write_whole(out / f"{name}.parquet", getattr(comparison, name).to_parquet(index=False))


def _predict(file: Path | None, **choices: Any) -> None:
    from raybench.output import write_whole
    from raybench.report.exports import csv
    from raybench.report.wording import count

    if file and file.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"{file} should end in .csv or .parquet")
    if file and file.exists():
        raise InputError(f"{file} exists; name a new file")
    predictions = raybench.predict(**choices)
    if file is None:
        sys.stdout.write(csv(predictions).decode("utf-8-sig").replace("\r\n", "\n"))
    else:
        write_whole(file, csv(predictions) if file.suffix.lower() == ".csv" else predictions.to_parquet())
        print(f"Wrote {count(predictions.predicted.count(), 'prediction')} to {file}.")
    if notes := list(filter(None, predictions.note)):
        raise InputError(f"{count(len(notes), 'image')} got no prediction:\n  " + some(notes, 100, "\n  "))


def _export(**choices: Any) -> None:
    print(f"Wrote {raybench.export(**choices)}.")


def _generate(to: str, **choices: Any) -> None:
    counts = raybench.generate(to=to, **choices)
    print(f"Wrote {counts.written.sum():,} images to {to}, leaving out {counts.left_out.sum():,} copies of real ones.")


_PRINTING: dict[str, Callable[..., None]] = {
    "init": _init,
    "status": _status,
    "report": _report,
    "compare": _compare,
    "predict": _predict,
    "export": _export,
    "generate": _generate,
}
"""The other commands are the functions of `raybench`, which print for themselves."""
