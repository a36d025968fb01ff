"""Reading a data set once: scan, audit, split and pack."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from pydantic import TypeAdapter

from raybench.data.audit import audit, named_patients
from raybench.data.dataset import Audit, Dataset, Material
from raybench.data.images import binary
from raybench.data.inputs import Inputs, Item
from raybench.data.marked import contact_sheet
from raybench.data.pack import Images, Pack
from raybench.data.scanning import MaskOf, Scanned, all_read, in_view, own_mask, read_all, scan, stacked
from raybench.data.settings import DETECT, Data, View
from raybench.data.split import fraction_of
from raybench.errors import InputError
from raybench.progress import Progress
from raybench.store import Facts, Store, make_key
from raybench.tables import table

VERSION = 2
"""Raise this when a change of code changes the pixels, the split or the audit."""
TABLES = ("samples", "duplicates", "shortcuts")
_PACKS = TypeAdapter(tuple[tuple[Material, ...], Pack, Pack | None])


@dataclass(frozen=True)
class Masks:
    """Where masks come from: by default, the data's own files."""

    of: MaskOf = own_mask
    key: str | None = None
    doubted: Mapping[str, str] = field(default_factory=dict)
    """Why a mask is implausible, by its image's name."""


def prepare(
    inputs: Inputs, data: Data, bases: Sequence[tuple[View, float]], masks: Masks, store: Store, progress: Progress
) -> Dataset:
    """The images in each view and fraction of `bases`. They are read only if a file or a setting has changed."""
    marks_file = Path(data.marks.source) if data.marks and data.marks.source != DETECT else None
    changed = marks_file.stat().st_ctime_ns if marks_file and marks_file.exists() else None
    settings = data.model_dump(mode="json", exclude={"colour", "segmenter"})
    key = make_key("dataset", [VERSION, settings, bases, inputs.stamp, masks.key, changed])
    if not (facts := store.find(key)) or not _serves(facts, data, store):
        store.write(key, facts := _read(inputs, data, bases, masks, store, progress))
    tables = {name: table(name, facts[name]) for name in TABLES}
    found = Audit(**tables, notes=facts["notes"] + inputs.notes)
    return Dataset(found, tuple(inputs.classes), *_PACKS.validate_python(facts["packs"]))


def scan_inputs(
    inputs: Inputs, data: Data, views: Sequence[View], masks: Masks, progress: Progress
) -> tuple[dict[int, Scanned], list[InputError]]:
    """The scans by place among the items, and the errors of those that the study lets go unread."""
    named_patients(inputs.items, data.group)  # a mistyped pattern is refused before the long part
    if 3 * len(inputs.items) * len(views) * data.size**2 * (3 if data.colour else 1) > psutil.virtual_memory().total:
        raise InputError(f"{len(inputs.items):,} images of {data.size} px do not fit in memory; lower data.size")
    wanted = {place: item for place, item in enumerate(inputs.items) if not item.unwanted}
    outcomes = read_all(list(wanted.values()), partial(scan, mask_of=masks.of, views=views, data=data), progress)
    scans = {place: each for place, each in zip(wanted, outcomes, strict=True) if isinstance(each, Scanned)}
    if data.unreadable == "stop" or not scans:
        all_read(outcomes, advice=" (to go on without them, set data.unreadable=exclude)")
    return scans, [each for each in outcomes if isinstance(each, InputError)]


def _serves(facts: Facts, data: Data, store: Store) -> bool:
    materials, *others = _PACKS.validate_python(facts["packs"])
    packs = [*(pack for material in materials for pack in material.packs), *filter(None, others)]
    colour = facts["coloured"] if data.colour is None else data.colour
    return colour == (materials[0].train.channels == 3) and all(store.has(pack.key) for pack in packs)


def _read(
    inputs: Inputs, data: Data, bases: Sequence[tuple[View, float]], masks: Masks, store: Store, progress: Progress
) -> Facts:
    views = list(dict.fromkeys(view for view, _ in bases))
    scans, _ = scan_inputs(inputs, data, views, masks, progress)
    found, classes = audit(inputs.items, scans, data, masks.doubted), inputs.classes
    samples = found.samples[found.samples.split != "excluded"]
    rows = {split: samples.index[samples.split == split] for split in ("train", "val", "test", *data.external)}
    if empty := [split for split, places in rows.items() if places.empty]:
        raise InputError(f"data.external.{empty[0]}: none of its images can be used")
    pixels = {place: each.views for place, each in scans.items() if each.views}
    coloured = {place for place, cuts in pixels.items() if cuts[views[0]].shape[2] == 3}
    mostly_coloured = bool(rows["train"].isin(coloured).mean() >= 0.5)
    colour = mostly_coloured if data.colour is None else data.colour

    def pack(places: Sequence[int], images: Sequence[np.ndarray], colour: bool = False) -> Pack:
        labels = np.searchsorted(classes, samples.label[places].to_numpy(str))
        return Pack.write(store, Images(stacked(images, colour), labels), len(classes))

    materials = {}
    for view in views:
        held = {name: pack(at, [pixels[n][view] for n in at], colour) for name, at in rows.items() if name != "train"}
        val, outlines = held.pop("val"), {}
        for name in held:
            if all(scans[place].mask is not None for place in rows[name]):
                outline = partial(_outline, mask_of=masks.of, view=view, size=data.size)
                items = [inputs.items[place] for place in rows[name]]
                outlines[name] = pack(rows[name], all_read(read_all(items, outline, progress, "Read test masks")))
        for fraction in (fraction for each, fraction in bases if each == view):
            part = rows["train"][fraction_of(samples.loc[rows["train"]], fraction, data.split.seed)]
            train = pack(part, [pixels[place][view] for place in part], colour)
            materials[view, fraction] = Material(view, fraction, train, val, held, outlines)

    small = stacked([scans[place].thumbnail[..., None] for place in samples.index], colour=False)
    thumbnails = Pack.write(store, Images(small, (samples.split != "train").to_numpy(np.int64)), classes=2)
    sheet = Pack.write(store, contact_sheet(inputs, found.samples, masks.of, data), 2) if data.marks else None
    packs = _PACKS.dump_python((tuple(materials[basis] for basis in bases), thumbnails, sheet), mode="json")
    greyed = [f"{len(coloured):,} images had colour and were made grey (see data.colour)."]
    notes = found.notes + greyed * bool(coloured and not colour)
    tables = {name: getattr(found, name).astype(object).where(lambda t: t.notna(), None) for name in TABLES}
    columns = {name: frame.to_dict("list") for name, frame in tables.items()}
    return columns | {"packs": packs, "coloured": mostly_coloured, "notes": notes}


def _outline(item: Item, mask_of: MaskOf, view: View, size: int) -> np.ndarray:
    """An image's mask, cut as the image is."""
    mask = mask_of(item)
    assert mask is not None
    levels = in_view(binary(mask).convert("L"), mask, view, size)
    assert levels is not None
    return np.where(levels > 127, 255, 0).astype(np.uint8)
