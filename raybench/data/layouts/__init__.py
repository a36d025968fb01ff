"""Listing a data set, whichever way it is laid out. Nothing here decodes an image until it is asked for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from raybench.data import spreadsheet
from raybench.data.images import VOLUME_SUFFIXES, VOLUMES, is_image
from raybench.data.layouts.covid import covidx_lists, is_covid_ct, list_covid_ct, list_covidx
from raybench.data.layouts.folders import list_classes, list_folder, unwrapped, wrappers
from raybench.data.layouts.listing import File, Listing, check_counts
from raybench.data.layouts.masks import IMAGES, masks_of, stem
from raybench.data.layouts.medmnist import list_arrays
from raybench.data.layouts.named import neighbours
from raybench.data.layouts.table import list_table, read_patients
from raybench.errors import InputError
from raybench.results.notes import Note

__all__ = ["File", "Listing", "list_images", "list_pairs", "list_unlabelled"]

TABLES = (*spreadsheet.SUFFIXES, ".txt")


def list_images(
    path: Path, ignore: Path | None = None, columns: Mapping[str, str] | None = None, least_classes: int = 2
) -> Listing:
    """The labelled images of a folder, a table or an `.npz` file.

    `ignore` is the folder of results, which may lie among the images. `columns` names a table's headers.
    """
    _check_exists(path)
    is_table = path.is_file() and path.suffix.lower() in TABLES and not covidx_lists(path)
    if columns and not is_table:
        raise InputError(f"data.columns is for label tables, and {path} is not one")
    if is_table:
        listing = list_table(path, ignore, columns or {}, labelled=True)
    elif path.is_dir():
        listing = _list_folders(path, ignore, least_classes)
    elif lists := covidx_lists(path):
        listing = list_covidx(lists)
    elif path.suffix.lower() == ".npz":
        listing = list_arrays(path, labelled=True)
    else:
        advice = "; unpack it first" * path.name.lower().endswith((".zip", ".tar", ".gz", ".tgz", ".7z", ".rar"))
        raise InputError(f"{path} is not a folder, a label table (CSV, TSV, Excel, Parquet) or an .npz file{advice}")
    classes = {file.label for file in listing.files}
    check_counts(path, classes=len(classes))
    if len(classes) < least_classes:
        raise InputError(f"{path} should have at least two classes, but has only '{min(classes)}'")
    return listing


def list_unlabelled(path: Path, columns: Mapping[str, str] | None = None) -> Listing:
    """One image, or those of any folder, table or `.npz` file. Only a table's have labels, if it gives them."""
    _check_exists(path)
    if path.is_dir():
        return list_folder(path)
    if path.suffix.lower() in TABLES:
        return list_table(path, None, columns or {}, labelled=False)
    if path.suffix.lower() == ".npz":
        return list_arrays(path, labelled=False)
    root = path.parent.parent if path.parent.name.lower() in IMAGES else path.parent  # to reach a `masks` folder
    name = path.relative_to(root).as_posix()
    masks = masks_of([name], [other for other in neighbours(root, [name]) if other != name])
    return Listing(root, [File(name, "", None, masks.get(name, ()))])


def list_pairs(path: Path) -> Listing:
    """The images in a folder that have a mask, with their patients if a table beside them has those."""
    _check_exists(path)
    if not path.is_dir():
        raise InputError(f"{path} is not a folder of images and masks")
    found = list_folder(path)
    patients: dict[str, str] = {}
    for table in found.skipped:
        if table.lower().endswith(spreadsheet.SUFFIXES):
            patients |= read_patients(path / table)
    files = [replace(f, patient=patients.get(stem(f.path.rpartition("/")[2]))) for f in found.files if f.masks]
    if not files:
        raise InputError(f"no image in {path} has a mask; put them in `images` and `masks` under the same names")
    bare = len(found.files) - len(files)
    return replace(found, files=files, notes=[Note(f"{bare:,} images have no mask, and are not used")] * bool(bare))


def _check_exists(path: Path) -> None:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.name.lower().endswith(VOLUME_SUFFIXES) and not is_image(path):
        raise InputError(f"{path}: {VOLUMES}")


def _list_folders(path: Path, ignore: Path | None, least_classes: int) -> Listing:
    chain = wrappers(path, ignore)
    for root in chain:
        if lists := covidx_lists(root):
            return list_covidx(lists)
        if is_covid_ct(root):
            return list_covid_ct(root)
    inner = unwrapped(chain, least_classes)
    listing = list_classes(inner, ignore, least_classes)
    wrapped = Note("The classes were found inside a folder", (inner.relative_to(path).as_posix(),), "reading")
    return replace(listing, notes=[wrapped] * (inner != path))
