"""Applying a sweep's chosen classifier to other images."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from rich.console import Console

from raybench.classify.network import restore
from raybench.cli.selection import SelectedRun, choose, load_plugin, stored_key
from raybench.config.settings import Gpu
from raybench.data.layouts import File, Listing, list_unlabelled
from raybench.data.reading import all_read, read_all
from raybench.data.scanning import in_view, on_scale, stacked
from raybench.data.segmenter import Segmenter
from raybench.engine.progress import Progress
from raybench.errors import InputError, some
from raybench.hardware.device import Device
from raybench.nn.inference import infer
from raybench.pipeline.masking import for_segmenter, segmenter_pixels
from raybench.report.exports import csv
from raybench.report.wording import count
from raybench.results.tables import prediction_columns
from raybench.results.writing import check_new, write_new
from raybench.segment.components import SPECK
from raybench.segment.network import segment


def predict(
    out: str | Path,
    images: str | Path,
    *,
    model: str | None = None,
    scenario: str | None = None,
    fold: int | None = None,
    seed: int | None = None,
    trust_plugins: bool = False,
    quiet: bool = False,
) -> pd.DataFrame:
    """`path`, `predicted` and `p_<class>` for each image, from the run in `out` that did best on validation.

    `model`, `scenario`, `fold` and `seed` narrow the choice. The images are prepared as the study's were. One that
    cannot be gets no prediction, and the reason as its `note`. A network that a plug-in defines needs `trust_plugins`,
    which runs the code that is stored with the results.
    """
    chosen = choose(out, trust_plugins, model=model, scenario=scenario, fold=fold, seed=seed)
    path = Path(images).expanduser()
    listing = list_unlabelled(path, chosen.data["columns"] if str(path.resolve()) == chosen.data["path"] else None)
    classes = chosen.classes
    size = chosen.data["size"]
    device = Device.pick(Gpu())
    network = restore(chosen.architecture, chosen.head, size, len(classes), chosen.store.weights(chosen.key), device)
    with Progress(chosen.store, Console(stderr=True, quiet=quiet)) as progress:
        progress.say(f"Predicting with {chosen.title}.")
        mask_of = _masks(chosen, listing, device, progress, trust_plugins)
        scale = chosen.scale
        pad = chosen.data["pad"]

        def read(file: File) -> np.ndarray:
            image = on_scale(listing.read(file), file.path, scale)
            if (pixels := in_view(image, mask_of(file), chosen.view, size, pad)) is None:
                raise InputError(f"{file.path}: its mask is empty")
            return pixels

        outcomes = read_all(listing.files, read, progress)
    cuts = {index: each for index, each in enumerate(outcomes) if isinstance(each, np.ndarray)}
    if not cuts:
        all_read(outcomes)
    probabilities = infer(network, stacked(list(cuts.values()), chosen.data["colour"]), device).softmax(1).numpy()
    table = pd.DataFrame({"path": [file.path for file in listing.files]})
    table = table.join(pd.DataFrame(prediction_columns(probabilities, classes), index=list(cuts)))
    return table.assign(note=[str(each) if isinstance(each, InputError) else "" for each in outcomes])


def _masks(
    chosen: SelectedRun, listing: Listing, device: Device, progress: Progress, trust_plugins: bool
) -> Callable[[File], Image.Image | None]:
    """A file's own mask, or else the one that the study's segmenter predicts."""
    if chosen.view == "full":
        return lambda file: None
    predicted_masks = {}
    if bare := [file for file in listing.files if not file.masks]:
        if (trained := chosen.results.provenance["segmenter"]) is None:
            paths = some([file.path for file in bare], 3)
            raise InputError(
                f"this model sees the view '{chosen.view}', but {len(bare):,} images have no mask: {paths}"
            )
        given = chosen.data["segmenter"]
        load_plugin(chosen.results, "models", given["encoder"]["name"], trust_plugins)
        segmenter = Segmenter.model_validate(given | {"encoder": given["encoder"] | {"weights": "none"}})
        seen = segmenter_pixels(
            read_all(bare, partial(_for_segmenter, listing, segmenter.size), progress), segmenter.size
        )
        weights = chosen.store.weights(stored_key(chosen.store, trained["key"]))
        masks = segment(segmenter, weights, seen, device, trained.get("speck", SPECK))
        predicted_masks = dict(zip(bare, masks, strict=True))
    return lambda file: listing.read_mask(file) if file.masks else Image.fromarray(predicted_masks[file])


def _for_segmenter(listing: Listing, size: int, file: File) -> np.ndarray:
    return for_segmenter(listing.read(file).image, size)


def main(file: Path | None, **choices: Any) -> None:
    if file and file.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"{file} should end in .csv or .parquet")
    if file:
        check_new(file)
    predictions = predict(**choices)
    if file is None:
        sys.stdout.write(csv(predictions).decode("utf-8-sig").replace("\r\n", "\n"))
    else:
        write_new(file, csv(predictions) if file.suffix.lower() == ".csv" else predictions.to_parquet())
        print(f"Wrote {count(predictions.predicted.count(), 'prediction')} to {file}.")
    if notes := list(filter(None, predictions.note)):
        raise InputError(f"{count(len(notes), 'image')} got no prediction:\n  " + some(notes, 100, "\n  "))
