"""The commands and their arguments."""

from __future__ import annotations

from argparse import ArgumentParser
from pathlib import Path

import raybench

DATA = "class folders, a label table or an .npz file"


def parser() -> ArgumentParser:
    """It sets `command` to the command's name."""
    main = ArgumentParser("raybench", description=raybench.__doc__)
    commands = main.add_subparsers(required=True, metavar="COMMAND", dest="command")

    def command(name: str, summary: str) -> ArgumentParser:
        return commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")

    sweep = _on_study(command("sweep", "run a study, or the part of it that is not yet done"))
    sweep.add_argument("--yes", action="store_true", help="upload images without asking")

    _on_study(command("plan", "list a sweep's work, what is stored already, and how long the rest takes"))

    init = _with_set(command("init", "write a commented study file for your images"))
    init.add_argument("data", metavar="DATA", help=DATA)
    init.add_argument("--out", default="study.yaml", metavar="FILE", help="default: %(default)s")

    audit = _with_set(command("audit", "check images for duplicates, leaks and shortcuts"))
    audit.add_argument("data", metavar="DATA", help=f"{DATA}, or a study file")
    audit.add_argument("--out", metavar="DIR", help="where the tables go (default: reports/audit)")

    status = command("status", "show the progress of a running or stopped sweep")
    status.add_argument("out", metavar="OUT", help="the sweep's results folder or URI")

    report = command("report", "rebuild a sweep's statistics, report, figures and tables")
    report.add_argument("folders", type=Path, nargs="+", metavar="OUT", help="the results folder, or several")
    report.add_argument("--out", type=Path, metavar="DIR", help="set the folders' verdicts side by side there")
    report.add_argument("--share", type=Path, metavar="DIR", help="also write them there, without images or file names")

    compare = command("compare", "judge the scenarios in a table of predictions")
    compare.add_argument("predictions", type=Path, metavar="PREDICTIONS", help="a Parquet, CSV or Excel file")
    compare.add_argument("--metric", default="balanced_accuracy", metavar="NAME", help="default: %(default)s")
    compare.add_argument("--baseline", metavar="SCENARIO", help="default: the table's first")
    compare.add_argument("--positive", metavar="CLASS", help="score this class rather than the mean of all")
    compare.add_argument("--margin", type=float, default=0.01, help="of equivalence (default: %(default)s)")
    compare.add_argument("--score-by", choices=["image", "patient"], default="image", help="default: %(default)s")
    compare.add_argument("--out", type=Path, metavar="DIR", help="also write the tables there, as Parquet")

    predict = _on_run(command("predict", "classify images with the run that did best on validation"))
    predict.add_argument("images", metavar="IMAGES", help="an image, a folder, a table or an .npz file")
    predict.add_argument("--out", dest="file", type=Path, metavar="FILE", help=".csv or .parquet (default: print CSV)")

    export = _on_run(command("export", "write that run as safetensors, for timm or torchvision"))
    export.add_argument("--to", metavar="FILE", help="default: OUT/model.safetensors")

    generate = _on_results(command("generate", "write class folders of images from the chosen snapshot"))
    generate.add_argument("--count", type=int, required=True, metavar="N", help="images per class")
    generate.add_argument("--to", required=True, metavar="DIR", help="a new folder")
    generate.add_argument("--source", metavar="NAME", help="default: the study's first generator")
    generate.add_argument("--fold", type=int, help="use this fold's generator (default: the one with the lowest FID)")
    generate.add_argument(
        "--replicate", type=int, metavar="SEED", help="use the generator that was trained for this seed"
    )
    generate.add_argument("--seed", type=int, default=0, help="of the sampling (default: %(default)s)")
    _with_trust(generate)
    return main


def _on_study(command: ArgumentParser) -> ArgumentParser:
    command.add_argument(
        "study",
        nargs="?",
        metavar="STUDY",
        help="a study file or a preset (demo, default, fedoruk-2023, kloska-2023, loey-2020); "
        "by default ./study.yaml, else `default` with --data, else `demo`",
    )
    command.add_argument("--data", metavar="PATH", help=DATA)
    command.add_argument("--out", metavar="DIR|URI", help="where results go (default: reports/<study name>)")
    _with_set(command)
    command.add_argument("--local", action="store_true", help="run on this machine")
    command.add_argument("--cluster", metavar="FILE", help="run on the cluster that `ray up FILE` launched")
    command.add_argument("--address", metavar="ADDR", help="run on the Ray cluster there, such as http://head:8265")
    return command


def _with_set(command: ArgumentParser) -> ArgumentParser:
    command.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="override a setting")
    return command


def _on_results(command: ArgumentParser) -> ArgumentParser:
    command.add_argument("out", type=Path, metavar="OUT", help="the sweep's results folder")
    return command


def _on_run(command: ArgumentParser) -> ArgumentParser:
    _on_results(command).add_argument("--model", metavar="NAME", help="choose among this model's runs")
    command.add_argument("--scenario", metavar="NAME", help="choose among this scenario's runs")
    command.add_argument("--fold", type=int, help="choose among this fold's runs")
    command.add_argument("--seed", type=int, help="choose among this seed's runs")
    return _with_trust(command)


def _with_trust(command: ArgumentParser) -> ArgumentParser:
    command.add_argument("--trust-plugins", action="store_true", help="run the plug-ins stored with the results")
    return command
