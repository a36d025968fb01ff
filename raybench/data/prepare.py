"""Reading a data set once: scan, audit, split and pack."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from raybench.data.audit import audit
from raybench.data.dataset import Audit, Dataset, PreparedSplits, by_variant
from raybench.data.inputs import Inputs, Item
from raybench.data.marked import contact_sheet
from raybench.data.mask_pixels import binary
from raybench.data.pixel_notes import pixel_notes
from raybench.data.reading import all_read, read_all
from raybench.data.rescaling import fit_scale, rescaled
from raybench.data.scale import Scale
from raybench.data.scanning import MaskOf, Masks, Scanned, in_view, scan_inputs, stacked
from raybench.data.settings import DETECT, Data, DataVariant, View
from raybench.data.shortcuts import shortcut_table
from raybench.data.split import fraction_of, in_fold
from raybench.engine.progress import Progress
from raybench.errors import InputError
from raybench.results.notes import Note
from raybench.results.tables import CROSS_VALIDATION, table
from raybench.seeds import derive
from raybench.storage.pack import Images, Pack
from raybench.storage.store import Json, Store, make_key

VERSION = 6
"""Raise this when a change of code changes the pixels, the split or the audit."""
TABLES = ("samples", "duplicates", "shortcuts")
_NOTES = TypeAdapter(list[Note])
_PACKS = TypeAdapter(tuple[tuple[PreparedSplits, ...], Pack, Pack | None])
_SCALE = TypeAdapter(Scale)


def prepare(
    inputs: Inputs, data: Data, variants: Sequence[DataVariant], masks: Masks, store: Store, progress: Progress
) -> Dataset:
    """The images of each variant. They are read only if a file or a setting has changed."""
    marks_file = Path(data.marks.source) if data.marks and data.marks.source != DETECT else None
    changed = marks_file.stat().st_ctime_ns if marks_file and marks_file.exists() else None
    settings = data.model_dump(mode="json", exclude={"colour", "segmenter"})
    key = make_key("dataset", [VERSION, settings, variants, inputs.stamp, masks.key, changed])
    if not (stored := store.find(key)) or not _serves(stored, data, store):
        store.write(key, stored := _read(inputs, data, variants, masks, store, progress))
    tables = {name: table(name, stored[name]) for name in TABLES}
    found = Audit(**tables, notes=_NOTES.validate_python(stored["notes"]) + inputs.notes)
    return Dataset(
        found, tuple(inputs.classes), *_PACKS.validate_python(stored["packs"]), _SCALE.validate_python(stored["scale"])
    )


def _serves(stored: Json, data: Data, store: Store) -> bool:
    splits, *others = _PACKS.validate_python(stored["packs"])
    packs = [*(pack for each in splits for pack in each.packs), *filter(None, others)]
    colour = stored["coloured"] if data.colour is None else data.colour
    return colour == (splits[0].train.channels == 3) and all(store.has(pack.key) for pack in packs)


def _read(
    inputs: Inputs, data: Data, variants: Sequence[DataVariant], masks: Masks, store: Store, progress: Progress
) -> Json:
    views = list(dict.fromkeys(variant.view for variant in variants))
    scans, _ = scan_inputs(inputs, data, views, masks, progress)
    found = audit(inputs.items, scans, data, masks.implausible)
    samples = found.samples[found.samples.split != "excluded"]
    scans = {index: scans[index] for index in samples.index}
    training = samples.index[samples.split.isin(["train", CROSS_VALIDATION])]
    if (scale := fit_scale(inputs.items, scans, training, data)).fitted:
        scans = rescaled(inputs.items, scans, scale, data, views, masks.of, progress)
        found = replace(found, shortcuts=shortcut_table(found.samples, scans))  # on what the classifiers see
    found = replace(found, notes=found.notes + pixel_notes(inputs.items, scans, scale, data))
    coloured = {index for index, scan in scans.items() if scan.views and scan.views[views[0]].shape[2] == 3}
    mostly_coloured = bool(training.isin(coloured).mean() >= 0.5)
    colour = mostly_coloured if data.colour is None else data.colour

    packer = _Packer(inputs, samples, scans, data, colour, masks.of, store, progress)
    splits = by_variant(each for view in views for each in packer.splits(view, variants))
    sheet = Pack.write(store, contact_sheet(inputs, found.samples, masks.of, data), 2) if data.marks else None
    packs = tuple(splits[variant] for variant in variants), packer.thumbnails(), sheet
    greyed = [Note(f"{len(coloured):,} images had colour and were made grey (see data.colour)")]
    return {name: _columns(getattr(found, name)) for name in TABLES} | {
        "packs": _PACKS.dump_python(packs, mode="json"),
        "scale": _SCALE.dump_python(scale, mode="json"),
        "coloured": mostly_coloured,
        "notes": _NOTES.dump_python(found.notes + greyed * bool(coloured and not colour), mode="json"),
    }


def _columns(frame: pd.DataFrame) -> Any:
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


@dataclass(frozen=True)
class _Packer:
    """`samples` are those that were not excluded, indexed by their index among the items."""

    inputs: Inputs
    samples: pd.DataFrame
    scans: dict[int, Scanned]
    data: Data
    colour: bool
    mask_of: MaskOf
    store: Store
    progress: Progress

    def splits(self, view: View, variants: Sequence[DataVariant]) -> Iterator[PreparedSplits]:
        sizes, variants = self.data.split, [variant for variant in variants if variant.view == view]
        external = {name: self._tested(name, self.samples, view) for name in self.data.external}
        for fold in dict.fromkeys(variant.fold for variant in variants):
            samples = in_fold(self.samples, fold, sizes)
            tested = {"test": self._tested("test", samples, view)} | external
            tests = {name: images for name, (images, _) in tested.items()}
            masks = {name: masks for name, (_, masks) in tested.items() if masks}
            train, val = samples[samples.split == "train"], self._pixels(samples[samples.split == "val"], view)
            for _, fraction, _, replicate in (variant for variant in variants if variant.fold == fold):
                seed = derive(sizes.seed, replicate) if replicate else sizes.seed
                subset = self._pixels(train.iloc[fraction_of(train, fraction, seed)], view)
                yield PreparedSplits(view, fraction, subset, val, tests, masks, fold, replicate)

    def thumbnails(self) -> Pack:
        pixels = np.stack([self.scans[index].thumbnail for index in self.samples.index])[..., None]
        return Pack.write(self.store, Images(pixels, (self.samples.split != "train").to_numpy(np.int64)), classes=2)

    def _tested(self, split: str, samples: pd.DataFrame, view: View) -> tuple[Pack, Pack | None]:
        """A test set's images, and its masks if all have one."""
        if (rows := samples[samples.split == split]).empty:
            raise InputError(f"data.external.{split}: none of its images can be used")
        masked = all(self.scans[index].mask is not None for index in rows.index)
        return self._pixels(rows, view), self._outlines(rows, view) if masked else None

    def _pixels(self, rows: pd.DataFrame, view: View) -> Pack:
        cuts = (self.scans[index].views for index in rows.index)
        return self._pack(rows, stacked([each[view] for each in cuts if each], self.colour))

    def _outlines(self, rows: pd.DataFrame, view: View) -> Pack:
        items = [self.inputs.items[index] for index in rows.index]
        outline = partial(_outline, mask_of=self.mask_of, view=view, data=self.data)
        return self._pack(rows, np.stack(all_read(read_all(items, outline, self.progress, "Read test masks"))))

    def _pack(self, rows: pd.DataFrame, pixels: np.ndarray) -> Pack:
        classes = self.inputs.classes
        return Pack.write(self.store, Images(pixels, np.searchsorted(classes, rows.label.to_numpy(str))), len(classes))


def _outline(item: Item, mask_of: MaskOf, view: View, data: Data) -> np.ndarray:
    """An image's mask, cut as the image is."""
    mask = mask_of(item)
    assert mask is not None
    levels = in_view(binary(mask).convert("L"), mask, view, data.size, data.pad)
    assert levels is not None
    return np.where(levels > 127, 255, 0).astype(np.uint8)
