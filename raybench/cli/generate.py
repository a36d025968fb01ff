"""Writing images from a sweep's chosen snapshot."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from rich.console import Console

from raybench.cli.selection import finished, held
from raybench.config.settings import Gpu
from raybench.engine.progress import Progress
from raybench.errors import InputError, suggest
from raybench.hardware.device import Device
from raybench.quality.copies import nearest
from raybench.results.loading import Results
from raybench.seeds import derive
from raybench.sources import KINDS
from raybench.sources.source import Generator
from raybench.storage.pack import Pack
from raybench.storage.store import Store

MOST = 1_000_000
BATCH = 16_384
HOPELESS = 0.9
"""A generator that copies more than this share of the time is given up."""


def generate(
    out: str | Path, count: int, to: str | Path, *, source: str | None = None, seed: int = 0, quiet: bool = False
) -> pd.DataFrame:
    """Write `count` PNG files for each class that the generator learnt to `to/<class>/`, which must be new or empty.

    Samples that copy a real image are replaced by others. Returns each `label`'s `written` and `left_out` counts.
    """
    if not 1 <= count <= MOST:
        raise InputError(f"--count should be between 1 and {MOST:,}, not {count}")
    if (folder := Path(to).expanduser()).exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder; choose a new one")
    results, store = finished(out)
    snapshot = _snapshot(results, source)
    settings, size = results.study["sources"][snapshot.source], results.study["data"]["size"]
    generator = KINDS[settings["kind"]].model_validate(settings)
    assert isinstance(generator, Generator)
    weights, device = store.weights(held(store, snapshot.key)), Device.pick(Gpu())
    real, classes = _real_pixels(results, snapshot.view, store), list(generator.classes or ())
    folders = [folder / name for name in _folder_names(classes)]
    written, copies = np.zeros((2, len(classes)), int)
    with Progress(store, Console(stderr=True, quiet=quiet)) as progress:
        progress.say(f"Generating with {snapshot.source} at {snapshot.kimg:g} kimg.")
        advance = progress.counter("Generate", count * len(classes))
        # All classes at once, since every search for copies goes through all real images.
        while len(labels := np.repeat(np.arange(len(classes)), np.minimum(count - written, BATCH // len(classes)))):
            made = generator.sample(weights, labels, size, derive("generate", seed, (written + copies).sum()), device)
            copied = nearest(made, real)[1]
            for label, pixels in zip(labels[~copied], made[~copied], strict=True):
                folders[label].mkdir(parents=True, exist_ok=True)
                Image.fromarray(pixels.squeeze()).save(folders[label] / f"{written[label]:06}.png", compress_level=1)
                written[label] += 1
            copies += np.bincount(labels[copied], minlength=len(classes))
            advance(int((~copied).sum()))
            if (hopeless := copies > np.maximum(100, HOPELESS * (written + copies))).any():
                raise InputError(f"nearly all of this generator's '{classes[hopeless.argmax()]}' images copy patients")
    return pd.DataFrame({"label": classes, "written": written, "left_out": copies})


def _snapshot(results: Results, source: str | None) -> pd.Series:
    """The first generator's, or the one named, as fitted on the most images."""
    chosen = results.snapshots[results.snapshots.selected & results.snapshots.key.notna()]
    if chosen.empty:
        raise InputError(f"the sweep in {results.folder} trained no generator")
    if source is not None and source not in set(chosen.source):
        raise InputError(f"there is no generator '{source}'; {suggest(source, chosen.source.unique())}")
    own = chosen[chosen.source == (source or chosen.source.iloc[0])]
    return own.loc[own.fraction.idxmax()]


def _real_pixels(results: Results, view: str, store: Store) -> np.ndarray:
    material = max((m for m in results.provenance["materials"] if m["view"] == view), key=lambda m: m["fraction"])
    packs = map(Pack.restored, [material["train"], material["val"], *material["tests"].values()])
    return np.concatenate([pack.open(store).pixels for pack in packs])


def _folder_names(classes: list[str]) -> list[str]:
    """A label from a table can hold what a folder's name cannot."""
    names = [re.sub(r"[/\\\0]|^\.", "_", label) for label in classes]
    return (
        names if len({name.casefold() for name in names}) == len(names) else [f"{n}-{x}" for n, x in enumerate(names)]
    )


def main(to: str, **choices: Any) -> None:
    counts = generate(to=to, **choices)
    print(f"Wrote {counts.written.sum():,} images to {to}, leaving out {counts.left_out.sum():,} copies of real ones.")
