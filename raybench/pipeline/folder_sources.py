"""Reading the images of `folder` sources."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

import numpy as np

from raybench.data.dataset import Dataset, PreparedSplits, by_variant
from raybench.data.duplicates import thumbnail
from raybench.data.layouts import File, Listing, list_images
from raybench.data.prepare import VERSION
from raybench.data.reading import all_read, read_all
from raybench.data.scanning import in_view, on_scale, stacked
from raybench.engine.progress import Progress
from raybench.errors import InputError, some, suggest
from raybench.quality.copies import nearest
from raybench.sources.folder import Folder, FolderSource
from raybench.storage.pack import Images, Pack
from raybench.storage.store import Store, make_key
from raybench.study.design import Design
from raybench.study.schema import Study


def read_folder_sources(study: Study, dataset: Dataset, store: Store, progress: Progress) -> dict[str, FolderSource]:
    folders: dict[str, FolderSource] = {}
    design, splits = Design(study), by_variant(dataset.splits)
    for variant in design.source_variants:
        if not isinstance(folder := study.sources[variant.source], Folder):
            continue
        try:
            if variant.data.fold is not None:
                raise InputError("its images were made elsewhere, from patients whom folds would test; use one split")
            if variant.data.fraction < 1 or variant.source in folders:
                raise InputError("its images were made elsewhere, so they serve one view of the whole training set")
            listing = list_images(Path(folder.path), least_classes=1)
            pack = _prepare(listing, dataset, splits[variant.data], study.data.pad, store, progress)
            for label in design.labels_asked(variant, splits):
                if pack.counts[label] < 2:
                    raise InputError(f"it needs at least two images of class '{dataset.classes[label]}'")
        except InputError as error:
            raise InputError(f"sources.{variant.source}: {error}") from None
        folders[variant.source] = FolderSource(pack)
    return folders


def _prepare(
    listing: Listing, dataset: Dataset, splits: PreparedSplits, pad: bool, store: Store, progress: Progress
) -> Pack:
    if unknown := sorted({file.label for file in listing.files} - set(dataset.classes)):
        raise InputError(f"'{unknown[0]}' is not a class of the data; {suggest(unknown[0], dataset.classes)}")
    real_images = [dataset.classes, splits.view, splits.packs, dataset.thumbnails, asdict(dataset.scale), pad]
    key = make_key("dataset", [VERSION, "folder", listing.stamp(), real_images])
    if (stored := store.find(key)) and store.has(stored["key"]):
        return Pack.restored(stored)

    def read(file: File) -> tuple[np.ndarray, np.ndarray]:
        """An image without a mask is taken to be in the view already."""
        image = on_scale(listing.read(file), file.path, dataset.scale)
        mask = listing.read_mask(file) if file.masks else None
        if (pixels := in_view(image, mask, splits.view, splits.train.size, pad)) is None:
            raise InputError(f"{file.path}: its mask is empty")
        return pixels, thumbnail(image)[..., None]

    cuts, thumbnails = zip(*all_read(read_all(listing.files, read, progress, "Read generated images")), strict=True)
    pixels = stacked(cuts, colour=splits.train.channels == 3)
    real = [pack.open(store).pixels for pack in (splits.train, splits.val, *splits.tests.values())]
    whole = Images(np.concatenate(real), np.repeat([0, 1], [len(real[0]), sum(map(len, real[1:]))]))
    leaks = _copies_held_out(pixels, whole) | _copies_held_out(np.stack(thumbnails), dataset.thumbnails.open(store))
    if copied := [file.path for file, leak in zip(listing.files, leaks, strict=True) if leak]:
        raise InputError(
            f"{len(copied):,} of its images copy validation or test images, so whatever made them has seen those: "
            f"{some(copied)}. Make them from the `train` rows that `raybench audit` writes for this study's file"
        )
    labels = np.searchsorted(dataset.classes, [file.label for file in listing.files])
    pack = Pack.write(store, Images(pixels, labels), len(dataset.classes))
    store.write(key, pack.keyed())
    return pack


def _copies_held_out(generated: np.ndarray, real: Images) -> np.ndarray:
    """`real` has label 1 if held out. A training image that is nearer explains the resemblance."""
    indices, copies = nearest(generated, real.pixels)
    return np.asarray(copies & (real.labels[indices] == 1))
