"""Masks for the images that need one and have none: a segmenter is trained on pairs, and predicts them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
from PIL import Image
from pydantic import TypeAdapter

from raybench.config.plugins import Plugins
from raybench.config.settings import Gpu, Tracker
from raybench.data.images import cut
from raybench.data.inputs import Inputs, Item
from raybench.data.layouts import File, Listing, list_pairs
from raybench.data.prepare import VERSION
from raybench.data.reading import all_read, read_all
from raybench.data.scanning import Masks, own_mask
from raybench.engine.progress import Progress
from raybench.engine.runner import Runner, TaskError
from raybench.errors import IncompleteError, InputError, some
from raybench.hardware.machine import Hardware
from raybench.results.notes import Note
from raybench.results.output import Output
from raybench.seeds import derive
from raybench.segment.checks import mask_problems
from raybench.segment.components import speck_size
from raybench.segment.tasks import Segmentation, SegmenterTraining, two_sided
from raybench.storage.pack import Images, Pack
from raybench.storage.store import Json, Store, make_key
from raybench.study.schema import Study

HELD_OUT = 0.2
"""The fraction of the pairs' patients on whom Dice is measured."""
SHOWN = 10
_PACKS = TypeAdapter(tuple[Pack, ...])


@dataclass(frozen=True)
class Masking:
    """The work of predicting masks."""

    estimate_first: ClassVar[bool] = False
    plugins: Plugins
    task: Segmentation
    gpu: Gpu
    tracking: tuple[Tracker, ...] = ()

    @property
    def packs(self) -> list[Pack]:
        training = self.task.trained
        return [training.images, training.masks, training.held_images, training.held_masks, self.task.images]

    @property
    def weights(self) -> list[Path]:
        return list(filter(None, [self.task.trained.segmenter.encoder.file]))

    def check(self, hardware: Hardware) -> int:
        from raybench.segment.network import check

        check(self.task.trained.segmenter)
        return 0  # it runs alone

    async def run(self, runner: Runner) -> Json:
        training = self.task.trained
        try:
            result = await runner.result(training, "Train the segmenter", "the segmenter")
            await runner.result(self.task, "Predict masks", "the masks")
        except TaskError as error:
            raise IncompleteError(f"there are no masks, as work on them failed: {error}") from None
        return asdict(result) | {"key": training.key}


@dataclass(frozen=True)
class PredictedMasks:
    """The masks that a segmenter predicted."""

    task: Segmentation
    segmenter: Json
    bits: np.ndarray
    indices: dict[str, int]
    """Each image's index in `bits`, by its name."""
    implausible: dict[str, str]
    """Why a mask is implausible, by its image's name."""

    @property
    def masks(self) -> Masks:
        def of(item: Item) -> Image.Image | None:
            return Image.fromarray(self._mask(item.name)) if item.name in self.indices else own_mask(item)

        return Masks(of, self.task.key, self.implausible)

    @property
    def notes(self) -> list[Note]:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in Counter(self.implausible.values()).most_common())
        implausible = f"{len(self.implausible):,} of its masks are implausible ({reasons}); `samples.note` names them"
        predicted = Note(f"The segmenter predicted the masks of {len(self.indices):,} images")
        return [predicted, Note(implausible)] if self.implausible else [predicted]

    def examples(self, store: Store) -> dict[str, np.ndarray]:
        """Rows of images, dimmed outside their masks."""
        pixels = self.task.images.open(store).pixels
        plausible = [name for name in self.indices if name not in self.implausible]
        rows = {"plausible": plausible, "implausible": list(self.implausible)}
        return {
            title: np.stack(
                [
                    pixels[self.indices[name]] // np.where(self._mask(name), 1, 3).astype(np.uint8)[..., None]
                    for name in names[:: max(1, len(names) // SHOWN)][:SHOWN]
                ]
            )
            for title, names in rows.items()
            if names
        }

    def _mask(self, name: str) -> np.ndarray:
        bits = self.bits[self.indices[name]]
        return np.unpackbits(bits, axis=-1, count=len(bits)).astype(bool)


def masking_for(inputs: Inputs, study: Study, store: Store, progress: Progress) -> Masking | None:
    """None if every image that needs a mask has its own."""
    views, segmenter = [view for view in study.views if view != "full"], study.data.segmenter
    if not views or not (items := _unmasked(inputs)):
        return None
    if segmenter.pairs is None:
        raise InputError(
            f"the view '{views[0]}' needs a mask for every image, in a `masks` folder or ending in `_mask`, but "
            f"{len(items):,} have none: {some([item.name for item in items], 3)}. To have them predicted, set "
            "data.segmenter.pairs to a folder of `images` and `masks` to learn from"
        )
    pairs, size = list_pairs(Path(segmenter.pairs)), segmenter.size
    key = make_key("dataset", [VERSION, "segmenter inputs", size, study.data.unreadable, pairs.stamp(), inputs.stamp])
    stored = store.find(key)
    if not stored or not all(store.has(pack.key) for pack in _PACKS.validate_python(stored["packs"])):
        seen = read_all(items, lambda item: for_segmenter(item.listing.read(item.file).image, size), progress)
        if study.data.unreadable == "stop":
            all_read(seen)
        packs = (*_pair_packs(pairs, size, store, progress), _pack(segmenter_pixels(seen, size), store))
        examples = packs[1].open(store).pixels[..., 0] > 0
        fitted = {"mirror": two_sided(examples), "speck": speck_size(examples)}
        store.write(key, stored := {"packs": _PACKS.dump_python(packs, mode="json")} | fitted)
    images, masks, held_images, held_masks, unmasked = _PACKS.validate_python(stored["packs"])
    training = SegmenterTraining(segmenter, images, masks, held_images, held_masks, stored["mirror"], stored["speck"])
    task = Segmentation(training, unmasked)
    return Masking(study.portable().plugins, task, study.gpu, study.tracking)


def predicted_masks(masking: Masking, segmenter: Json, inputs: Inputs, output: Output) -> PredictedMasks:
    task, names = masking.task, [item.name for item in _unmasked(inputs)]
    bits, key = output.store.array(task.key, "masks"), make_key("dataset", ["mask checks", task])
    if (found := output.local_store.find(key)) is None:
        masks = np.unpackbits(bits, axis=-1, count=bits.shape[1]).view(bool)
        examples = task.trained.masks.open(output.local_store).pixels[..., 0] > 0
        found = {"reasons": mask_problems(masks, examples, task.trained.speck)}
        output.local_store.write(key, found)
    implausible = {name: reason for name, reason in zip(names, found["reasons"], strict=True) if reason}
    return PredictedMasks(task, segmenter, bits, {name: index for index, name in enumerate(names)}, implausible)


def for_segmenter(image: Image.Image, size: int) -> np.ndarray:
    pixels = cut(image.convert("L"), None, size, blank=False)
    assert pixels is not None
    return pixels


def segmenter_pixels(outcomes: Sequence[np.ndarray | InputError], size: int) -> np.ndarray:
    """A file that cannot be read is black here, and is named when its view is cut."""
    blank = np.zeros((size, size, 1), np.uint8)
    return np.stack([blank if isinstance(each, InputError) else each for each in outcomes])


def _unmasked(inputs: Inputs) -> list[Item]:
    return [item for item in inputs.items if not item.file.masks and not item.unwanted]


def _pair_packs(pairs: Listing, size: int, store: Store, progress: Progress) -> list[Pack]:
    """The images and masks to learn from, then those held out."""

    def read(file: File) -> tuple[np.ndarray, np.ndarray]:
        inside = for_segmenter(pairs.read_mask(file), size) > 127
        return for_segmenter(pairs.read(file).image, size), inside * np.uint8(255)

    patients = sorted({file.patient or file.path for file in pairs.files}, key=lambda name: derive("pairs", name))
    if len(patients) < 5:
        raise InputError(f"data.segmenter.pairs: {pairs.root} has {len(patients)} patients, and needs at least 5")
    held = set(patients[: round(HELD_OUT * len(patients))])
    read_pairs = all_read(read_all(pairs.files, read, progress, "Read mask pairs"))
    parts = [
        [
            pair
            for pair, file in zip(read_pairs, pairs.files, strict=True)
            if ((file.patient or file.path) in held) == out
        ]
        for out in (False, True)
    ]
    return [_pack(np.stack([pair[side] for pair in part]), store) for part in parts for side in (0, 1)]


def _pack(images: np.ndarray, store: Store) -> Pack:
    return Pack.write(store, Images(images, np.zeros(len(images), np.int64)), classes=1)
