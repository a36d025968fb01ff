"""Writing images from a sweep's chosen snapshot."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from rich.console import Console

from raybench.cli.selection import finished, load_plugin, narrowed, stored_key
from raybench.config.settings import Gpu
from raybench.engine.progress import Progress
from raybench.errors import InputError
from raybench.hardware.device import Device
from raybench.quality.copies import nearest
from raybench.quality.samples import MAX_COPIED
from raybench.results.loading import Results
from raybench.results.tables import REPEATS
from raybench.results.writing import new_folder
from raybench.seeds import derive
from raybench.sources import kinds
from raybench.sources.trained import TrainedSource
from raybench.storage.pack import Pack
from raybench.storage.store import Store

MAX_COUNT = 1_000_000
BATCH = 16_384
MAX_NAME_BYTES = 240
"""Of a class folder's name. File systems allow 255."""


def generate(
    out: str | Path,
    count: int,
    to: str | Path,
    *,
    source: str | None = None,
    fold: int | None = None,
    replicate: int | None = None,
    seed: int = 0,
    trust_plugins: bool = False,
    quiet: bool = False,
) -> pd.DataFrame:
    """Write `count` PNG files for each class that the generator learnt to `to/<class>/`, which must be new or empty.

    `source`, `fold` and `replicate` choose the generator. One that a plug-in defines needs `trust_plugins`, which runs
    the code that is stored with the results. Samples that copy a real image are replaced by others. Returns each
    `label`'s `written` and `left_out` counts.
    """
    if not 1 <= count <= MAX_COUNT:
        raise InputError(f"--count should be between 1 and {MAX_COUNT:,}, not {count}")
    results, store = finished(out)
    snapshot = _snapshot(results, source, fold, replicate)
    load_plugin(results, "sources", snapshot.source, trust_plugins)
    settings = results.study["sources"][snapshot.source]
    generator = kinds()[settings["kind"]].model_validate(settings)
    assert isinstance(generator, TrainedSource)
    classes = list(generator.classes or ())
    size = results.study["data"]["size"]
    with new_folder(Path(to).expanduser()) as draft, Progress(store, Console(stderr=True, quiet=quiet)) as progress:
        weights = store.weights(stored_key(store, snapshot.key))
        device = Device.pick(Gpu())
        real = _real_pixels(results, snapshot, store)
        folders = [draft / name for name in _folder_names(classes)]
        written, copies = np.zeros((2, len(classes)), int)
        repeats = "".join(f", {name} {snapshot[name]:g}," for name in REPEATS if pd.notna(snapshot.get(name)))
        progress.say(f"Generating with {snapshot.source}{repeats} at {snapshot.kimg:g} kimg.")
        advance = progress.counter("Generate", count * len(classes))
        # All classes at once, since every search for copies goes through all real images.
        while len(labels := np.repeat(np.arange(len(classes)), np.minimum(count - written, BATCH // len(classes)))):
            images = generator.sample(weights, labels, size, derive("generate", seed, (written + copies).sum()), device)
            copied = nearest(images, real)[1]
            for label, pixels in zip(labels[~copied], images[~copied], strict=True):
                folders[label].mkdir(exist_ok=True)
                Image.fromarray(pixels.squeeze()).save(folders[label] / f"{written[label]:06}.png", compress_level=1)
                written[label] += 1
            copies += np.bincount(labels[copied], minlength=len(classes))
            advance(int((~copied).sum()))
            if (hopeless := copies > np.maximum(100, MAX_COPIED * (written + copies))).any():
                raise InputError(f"nearly all of this generator's '{classes[hopeless.argmax()]}' images copy patients")
    return pd.DataFrame({"label": classes, "written": written, "left_out": copies})


def _snapshot(results: Results, source: str | None, fold: int | None, replicate: int | None) -> pd.Series:
    """Of the first generator or the one named, as fitted on the most images. Among folds and replicates, by FID."""
    rows = results.snapshots[results.snapshots.selected & results.snapshots.key.notna()]
    if rows.empty:
        raise InputError(f"the sweep in {results.folder} trained no generator")
    rows = narrowed(rows, "generator", source=source or rows.source.iloc[0], fold=fold, replicate=replicate)
    rows = rows[rows.fraction == rows.fraction.max()]
    rows = rows[rows.view == rows.view.iloc[0]]
    return rows.loc[rows.groupby("key").fid.transform("mean").fillna(np.inf).idxmin()]


def _real_pixels(results: Results, snapshot: pd.Series, store: Store) -> np.ndarray:
    """The real images in the generator's view. Any one fold's splits hold them all."""
    fold = None if pd.isna(fold := snapshot.get("fold")) else fold
    splits = [
        each for each in results.provenance["materials"] if (each["view"], each.get("fold")) == (snapshot.view, fold)
    ]
    largest = [each for each in splits if each["fraction"] == max(each["fraction"] for each in splits)]
    packs = (Pack.restored(pack) for each in largest for pack in (each["train"], each["val"], *each["tests"].values()))
    return np.concatenate([pack.open(store).pixels for pack in dict.fromkeys(packs)])


def _folder_names(classes: list[str]) -> list[str]:
    """A label from a table can hold what a folder's name cannot. Names that then collide are all numbered."""
    safe = (re.sub(r"[/\\\0]|^\.", "_", label) for label in classes)
    names = [name.encode(errors="replace")[:MAX_NAME_BYTES].decode(errors="ignore") for name in safe]
    if len({name.casefold() for name in names}) == len(names):
        return names
    return [f"{index}-{name}" for index, name in enumerate(names)]


def main(to: str, **choices: Any) -> None:
    counts = generate(to=to, **choices)
    print(f"Wrote {counts.written.sum():,} images to {to}, leaving out {counts.left_out.sum():,} copies of real ones.")
