"""COVIDx and COVID-CT as they are downloaded, with their labels and splits in lists."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from raybench.data.images import SUFFIXES
from raybench.data.layouts.listing import File, Listing
from raybench.data.layouts.named import list_rows
from raybench.data.layouts.tree import look
from raybench.errors import InputError, first_line, some
from raybench.results.notes import Note

COVIDX_LIST = re.compile(r"(train|val|test)(_COVIDx\w*|_split\w*|)\.txt", re.IGNORECASE)
CT_CLASSES = ("COVID", "NonCOVID")


def covidx_lists(path: Path) -> list[Path]:
    """The lists in a COVIDx folder, or those of one list's version. Empty for anything else."""
    folder, chosen = (path, None) if path.is_dir() else (path.parent, COVIDX_LIST.fullmatch(path.name))
    if path.is_file() and not chosen:
        return []
    matches = filter(None, (COVIDX_LIST.fullmatch(text.name) for text in sorted(folder.glob("*.txt"))))
    lists = [folder / match[0] for match in matches if chosen is None or match[2] == chosen[2]]
    # Class folders under `train` may have lists of some other kind beside them.
    folders = {folder / _split(text) for text in lists}
    return lists if any(images.is_dir() and not look(images).folders for images in folders) else []


def list_covidx(lists: list[Path]) -> Listing:
    """Lines of `patient file label source`. Each list's images are in the folder of its split."""
    root, names = lists[0].parent, [text.name for text in lists]
    if len({_split(text) for text in lists}) < len(lists):
        raise InputError(f"{root} holds several versions of COVIDx ({some(names)}); give the path of one list")
    rows = []
    for text in lists:
        if not (root / (split := _split(text))).is_dir():
            raise InputError(f"{text} lists images, but there is no folder '{split}' beside it")
        present = set(look(root / split).images)
        for number, line in _lines(text):
            fields = line.split()
            end = next((n for n, field in enumerate(fields[:-1]) if n and field.lower().endswith(SUFFIXES)), None)
            if end is None:
                raise InputError(f"{text}: line {number} is not `patient file label source`, as in COVIDx")
            # Both the patient and the file's name may hold spaces.
            start = next((n for n in range(1, end) if " ".join(fields[n : end + 1]) in present), end)
            name, patient = " ".join(fields[start : end + 1]), " ".join(fields[:start])
            rows.append(File(f"{split}/{name}", fields[end + 1], split, (), patient))
    note = Note("Labels, patients and the split are from COVIDx lists", tuple(names), "reading")
    return list_rows(root, root, rows, [note])


def is_covid_ct(root: Path) -> bool:
    return all((root / "Data-split" / label).is_dir() for label in CT_CLASSES)


def list_covid_ct(root: Path) -> Listing:
    """`Data-split/<class>/<split>CT_<class>.txt` name the images in `CT_<class>`."""
    rows = []
    for label in CT_CLASSES:
        places = [top + f"CT_{label}/" * depth for top in ("", "Images-processed/") for depth in (2, 1)]
        folder = next((place for place in places if (root / place).is_dir()), None)
        if folder is None:
            raise InputError(f"{root} has COVID-CT's lists but no folder CT_{label}; unzip CT_{label}.zip")
        for split in ("train", "val", "test"):
            lines = _lines(root / "Data-split" / label / f"{split}CT_{label}.txt")
            rows += [File(folder + name, label, split, ()) for _, name in lines]
    listing = list_rows(root, root, rows, [Note("Labels and the split are from COVID-CT's lists", topic="reading")])
    return replace(listing, may_name_patients=False)  # the names are those of papers and their pages


def _split(text: Path) -> str:
    return text.stem.partition("_")[0].lower()


def _lines(path: Path) -> list[tuple[int, str]]:
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or first_line(error)}") from None
    return [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]
