"""Reading a data set once: decode, group, split and pack."""

from __future__ import annotations

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd
import psutil
from PIL import Image

from raybench.data.duplicates import duplicate_pairs, join, thumbnail
from raybench.data.folders import File, Listing
from raybench.data.images import cut, decode
from raybench.data.pack import Images, Pack
from raybench.data.settings import Data
from raybench.data.split import NAMES, assign_splits
from raybench.errors import InputError, some
from raybench.machine import cores
from raybench.progress import Progress
from raybench.store import Facts, Store, digest, make_key

VERSION = 1
"""Raise this when a change of code changes the pixels or the split."""
CHUNK = 64


@dataclass(frozen=True)
class Dataset:
    samples: pd.DataFrame
    """The `samples` table. A split's rows are in the order of its pack."""
    classes: tuple[str, ...]
    train: Pack
    val: Pack
    test: Pack
    notes: list[str]
    """What a reader of the results should know about the data."""

    @property
    def packs(self) -> dict[str, Pack]:
        return {"train": self.train, "val": self.val, "test": self.test}


@dataclass(frozen=True)
class _Decoded:
    pixels: np.ndarray | None
    thumbnail: np.ndarray


def prepare(listing: Listing, data: Data, store: Store, progress: Progress) -> Dataset:
    """The listed images as `data` wants them. They are decoded only if a file or a setting has changed."""
    if data.view != "full" and (bare := [file.path for file in listing.files if len(file.masks) != 1]):
        raise InputError(
            f"data.view: '{data.view}' needs one mask for every image, in a `masks` folder or ending in `_mask`, "
            f"but {len(bare)} have none or several: {some(bare, 3)}"
        )
    if 3 * len(listing.files) * data.size**2 * (3 if data.colour else 1) > psutil.virtual_memory().total:
        raise InputError(f"{len(listing.files):,} images of {data.size} px do not fit in memory; lower data.size")
    stamps = digest([_stamp(listing, file) for file in listing.files])
    facts = store.find(make_key("dataset", [VERSION, data, stamps]))
    if facts is None or not all(store.has(pack["key"]) for pack in facts["packs"].values()):
        facts = _read(listing, data, store, progress.counter("Read images", len(listing.files)))
        for settings in {data, data.model_copy(update={"colour": facts["packs"]["train"]["channels"] == 3})}:
            store.write(make_key("dataset", [VERSION, settings, stamps]), facts)  # as given, and as resolved
    packs = {split: Pack.restored(pack) for split, pack in facts["packs"].items()}
    skipped = f"{len(listing.skipped)} files are not images in a class folder: {some(listing.skipped, 3)}."
    notes = facts["notes"] + [skipped] * bool(listing.skipped)
    return Dataset(pd.DataFrame(facts["samples"]), tuple(facts["classes"]), notes=notes, **packs)


def _stamp(listing: Listing, file: File) -> list[object]:
    """Changes whenever the image or its mask does: unlike the other time, ctime cannot be set back."""
    try:
        stats = [(listing.root / path).stat() for path in (file.path, *file.masks)]
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
    return [file.path, *((stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats)]


def _read(listing: Listing, data: Data, store: Store, advance: Callable[[int], None]) -> Facts:
    paths = [file.path for file in listing.files]
    patients = _patients(paths, data.group)
    decoded = _decode_all(listing, data, advance)
    pairs = duplicate_pairs(np.stack([image.thumbnail for image in decoded]))
    empty = np.array([image.pixels is None for image in decoded])
    samples = pd.DataFrame(
        {
            "sample_id": paths,
            "path": paths,
            "label": [file.label for file in listing.files],
            "group": join([patient or path for patient, path in zip(patients, paths, strict=True)], pairs),
            "split": np.where(empty, "excluded", [file.split or "train" for file in listing.files]),
            "note": np.where(empty, "its mask is empty", ""),
        }
    )
    samples = assign_splits(samples, data.split)
    classes = sorted(set(samples.label))
    labels = np.searchsorted(classes, samples.label.to_numpy(str))
    rows = {split: np.flatnonzero(samples.split == split) for split in NAMES}
    coloured = np.array([image.pixels is not None and image.pixels.shape[2] == 3 for image in decoded])
    colour = coloured[rows["train"]].mean() >= 0.5 if data.colour is None else data.colour
    packs = {
        split: Pack.write(store, Images(_stack([decoded[n] for n in chosen], colour), labels[chosen]), len(classes))
        for split, chosen in rows.items()
    }
    notes = _notes(samples, patients, pairs, made_grey=0 if colour else int(coloured.sum()))
    packed = {split: asdict(pack) for split, pack in packs.items()}
    return {"samples": samples.to_dict("list"), "classes": classes, "packs": packed, "notes": notes}


def _patients(paths: list[str], pattern: str | None) -> list[str | None]:
    if pattern is None:
        return [None] * len(paths)
    matches = [re.search(pattern, path) for path in paths]
    if not any(matches):
        raise InputError(f"data.group: '{pattern}' matches no path; the first is '{paths[0]}'")
    return [match and match[min(1, match.re.groups)] for match in matches]


def _decode_all(listing: Listing, data: Data, advance: Callable[[int], None]) -> list[_Decoded]:
    def one(file: File) -> _Decoded | InputError:
        try:
            image = decode(listing.root / file.path)
            mask = None if data.view == "full" else decode(listing.root / file.masks[0])
        except InputError as error:
            return error
        return _Decoded(cut(image, mask, data.size, blank=data.view == "masked"), thumbnail(image))

    chunks = [listing.files[start : start + CHUNK] for start in range(0, len(listing.files), CHUNK)]
    outcomes: list[_Decoded | InputError] = []
    with ThreadPoolExecutor(cores()) as threads:  # Pillow decodes and resizes without the interpreter's lock
        for chunk in threads.map(lambda files: [one(file) for file in files], chunks):
            outcomes += chunk
            advance(len(chunk))
    if errors := [str(outcome) for outcome in outcomes if isinstance(outcome, InputError)]:
        raise InputError(f"{len(errors)} of the files cannot be read:\n  " + some(errors, 100, "\n  "))
    return [outcome for outcome in outcomes if isinstance(outcome, _Decoded)]


def _stack(decoded: list[_Decoded], colour: bool) -> np.ndarray:
    def converted(pixels: np.ndarray) -> np.ndarray:
        if colour:
            return np.broadcast_to(pixels, (*pixels.shape[:2], 3))
        return pixels if pixels.shape[2] == 1 else np.asarray(Image.fromarray(pixels).convert("L"))[..., None]

    stacked = np.stack([converted(image.pixels) for image in decoded if image.pixels is not None])
    return np.ascontiguousarray(stacked)


def _notes(samples: pd.DataFrame, patients: list[str | None], pairs: np.ndarray, made_grey: int) -> list[str]:
    labels = samples.label.to_numpy()
    counted = {
        "images have no patient id (see data.group), so patient leakage is unchecked for them": patients.count(None),
        "images have an exact or near duplicate; each set of them lies in one split": len(np.unique(pairs)),
        "pairs of duplicates have different labels": int((labels[pairs[:, 0]] != labels[pairs[:, 1]]).sum()),
        "images had colour and were made grey (see data.colour)": made_grey,
    }
    for reason, count in samples.note[samples.split == "excluded"].value_counts().items():
        counted[f"images were excluded: {reason}"] = count
    return [f"{count:,} {what}." for what, count in counted.items() if count]
