"""Which images show annotation marks, by a user's list, and a few of them to check by eye."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from raybench.data.inputs import Inputs, Item
from raybench.data.marks import SIZE
from raybench.data.scanning import MaskOf, crop_for_marks
from raybench.data.settings import Data
from raybench.data.split import HAS_MARKS
from raybench.data.spreadsheet import as_text, read_table
from raybench.errors import InputError, some
from raybench.storage.pack import Images

SHOWN = 40


def listed_as_marked(items: Sequence[Item], file: str) -> list[bool]:
    """The file has one column, of paths or of names with or without their extension, and may have a header."""
    table = read_table(Path(file), headers=("path", "file", "filename", "image", "name"))
    if len(table.columns) != 1:
        raise InputError(f"data.marks: {file} should have one column, of the marked images' names")
    known: dict[str, set[int]] = defaultdict(set)
    for index, item in enumerate(items):
        path = PurePosixPath(item.file.path)
        for name in (item.name, str(item.listing.root / path), path.name, path.stem):
            known[name].add(index)
    first, *names = (as_text(cell).replace("\\", "/").removeprefix("./") for cell in (*table, *table.iloc[:, 0]))
    if first in known or "." in first:  # else it is a header
        names.append(first)
    if not names:
        raise InputError(f"data.marks: {file} names no image")
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"data.marks: {file} has names that are not in the data: {some(unknown, 5)}")
    if unclear := [name for name in names if len(known[name]) > 1]:
        raise InputError(f"data.marks: several images are called '{unclear[0]}'; list paths from the data's folder")
    marked = {index for name in names for index in known[name]}
    return [index in marked for index in range(len(items))]


def contact_sheet(inputs: Inputs, samples: pd.DataFrame, mask_of: MaskOf, data: Data) -> Images:
    """Crops of random images that count as marked (label 1) and of others (0)."""
    readable = samples[(samples.split != "excluded") | (samples.note == HAS_MARKS)].sample(frac=1, random_state=0)
    crops, labels = [], []
    for index, marked in readable.groupby("marked").head(SHOWN).marked.items():
        item = inputs.items[index]
        crop = crop_for_marks(item.listing.read(item.file).image, None if data.view == "full" else mask_of(item))
        crops.append(np.zeros((SIZE, SIZE, 1), np.uint8) if crop is None else crop)
        labels.append(int(marked))
    return Images(np.stack(crops), np.array(labels))
