"""The command line: a module for each command, imported on demand so that `--help` is instant."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import raybench
from raybench.cli.arguments import parser
from raybench.errors import EngineError, IncompleteError, InputError, check_platform


class _Terminated(BaseException):
    """SIGTERM, raised as Ctrl-C is so that everything is closed on the way out."""


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(parser().parse_args(arguments))
    signal.signal(signal.SIGTERM, _terminate)
    try:
        check_platform()
        if "set" in options:
            options["overrides"] = _overrides(options.pop("set"))
        name = options.pop("command")
        command = raybench.sweep if name == "sweep" else import_module(f"raybench.cli.{name}").main
        command(**options)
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
    from raybench.study.parsing import parse_yaml

    overrides = {}
    for setting in settings:
        key, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, such as train.epochs=10, not '{setting}'")
        overrides[key.strip()] = parse_yaml(value, f"--set {key}")
    return overrides
