"""Reading the images of `folder` sources."""

from __future__ import annotations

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
from raybench.study.resolve import classes_asked
from raybench.study.schema import Study


def read_folder_sources(study: Study, dataset: Dataset, store: Store, progress: Progress) -> dict[str, FolderSource]:
    pools: dict[str, FolderSource] = {}
    materials = by_variant(dataset.splits)
    for use in study.uses:
        if not isinstance(folder := study.sources[use.source], Folder):
            continue
        try:
            if use.variant.fraction < 1 or use.source in pools:
                raise InputError("its images were made elsewhere, so they serve one view of the whole training set")
            pack = _pool(
                list_images(Path(folder.path), least_classes=1),
                dataset,
                materials[use.variant],
                study.data.pad,
                store,
                progress,
            )
            for label in classes_asked(use, study, materials):
                if pack.counts[label] < 2:
                    raise InputError(f"it needs at least two images of class '{dataset.classes[label]}'")
        except InputError as error:
            raise InputError(f"sources.{use.source}: {error}") from None
        pools[use.source] = FolderSource(pack)
    return pools


def _pool(
    listing: Listing, dataset: Dataset, material: PreparedSplits, pad: bool, store: Store, progress: Progress
) -> Pack:
    if unknown := sorted({file.label for file in listing.files} - set(dataset.classes)):
        raise InputError(f"'{unknown[0]}' is not a class of the data; {suggest(unknown[0], dataset.classes)}")
    key = make_key(
        "dataset", [VERSION, "pool", listing.stamp(), dataset.classes, material, dataset.thumbnails, dataset.scale, pad]
    )
    if (facts := store.find(key)) and store.has(facts["key"]):
        return Pack.restored(facts)

    def read(file: File) -> tuple[np.ndarray, np.ndarray]:
        """An image without a mask is taken to be in the view already."""
        image = on_scale(listing.read(file), file.path, dataset.scale)
        mask = listing.read_mask(file) if file.masks else None
        if (pixels := in_view(image, mask, material.view, material.train.size, pad)) is None:
            raise InputError(f"{file.path}: its mask is empty")
        return pixels, thumbnail(image)[..., None]

    cuts, thumbnails = zip(*all_read(read_all(listing.files, read, progress, "Read made images")), strict=True)
    pixels = stacked(cuts, colour=material.train.channels == 3)
    real = [pack.open(store).pixels for pack in (material.train, material.val, *material.tests.values())]
    whole = Images(np.concatenate(real), np.repeat([0, 1], [len(real[0]), sum(map(len, real[1:]))]))
    leaks = _copies_held_out(pixels, whole) | _copies_held_out(np.stack(thumbnails), dataset.thumbnails.open(store))
    if copied := [file.path for file, leak in zip(listing.files, leaks, strict=True) if leak]:
        raise InputError(
            f"{len(copied):,} of its images copy validation or test images, so whatever made them has seen those: "
            f"{some(copied)}. Make them from the `train` rows that `raybench audit` writes for this study's file"
        )
    labels = np.searchsorted(dataset.classes, [file.label for file in listing.files])
    pack = Pack.write(store, Images(pixels, labels), len(dataset.classes))
    store.write(key, vars(pack))
    return pack


def _copies_held_out(made: np.ndarray, real: Images) -> np.ndarray:
    """`real` has label 1 if held out. A training image that is nearer explains the likeness."""
    places, copies = nearest(made, real.pixels)
    return np.asarray(copies & (real.labels[places] == 1))
