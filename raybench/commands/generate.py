"""Writing images from a sweep's chosen snapshot."""

from __future__ import annotations

import re
from concurrent.futures import ThreadPoolExecutor
from itertools import count as counting
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from rich.console import Console

from raybench.commands.chosen import finished, stored_weights
from raybench.data.pack import Pack
from raybench.device import Device
from raybench.errors import InputError, suggest
from raybench.machine import cores
from raybench.quality.copies import nearest
from raybench.results import Results
from raybench.seeds import derive
from raybench.settings import Gpu
from raybench.sources import KINDS
from raybench.sources.source import Generator
from raybench.store import Store
from raybench.work.progress import Progress

MOST = 1_000_000
BATCH = 4096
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
    weights, device = stored_weights(store, snapshot.key), Device.pick(Gpu())
    real, classes, rows = _real_pixels(results, snapshot.view, store), list(generator.classes or ()), []
    names = _folder_names(classes)
    with Progress(store, Console(stderr=True, quiet=quiet)) as progress, ThreadPoolExecutor(cores()) as threads:
        progress.say(f"Generating with {snapshot.source} at {snapshot.kimg:g} kimg.")
        advance = progress.counter("Generate", count * len(classes))
        for label, name in enumerate(names):
            (folder / name).mkdir(parents=True)
            written = copies = 0
            for batch in counting():
                wanted = np.full(min(count - written, BATCH), label)
                made = generator.sample(weights, wanted, size, derive("generate", seed, label, batch), device)
                fresh = made[~nearest(made, real)[1]]
                files = (folder / name / f"{written + n:06}.png" for n in range(len(fresh)))
                list(threads.map(lambda pixels, file: Image.fromarray(pixels.squeeze()).save(file), fresh, files))
                written, copies = written + len(fresh), copies + len(made) - len(fresh)
                advance(len(fresh))
                if written == count:
                    break
                if copies > max(100, HOPELESS * (written + copies)):
                    raise InputError(f"nearly all of this generator's '{classes[label]}' images copy real patients")
            rows.append({"label": classes[label], "written": written, "left_out": copies})
    return pd.DataFrame(rows)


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
