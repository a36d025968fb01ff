"""Listing a data set, whichever way it is laid out. Nothing here decodes an image until it is asked for."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from raybench.data import spreadsheet
from raybench.data.images import VOLUME_SUFFIXES, VOLUMES, is_image
from raybench.data.layouts.advice import MAX_OFFERS, paste
from raybench.data.layouts.covid import covidx_lists, list_covidx
from raybench.data.layouts.discover import ARCHIVES, list_directory
from raybench.data.layouts.folders import check_out, list_folder
from raybench.data.layouts.labels import with_classes
from raybench.data.layouts.listing import File, Listing
from raybench.data.layouts.locate import Locator
from raybench.data.layouts.masks import IMAGES, masks_of
from raybench.data.layouts.medmnist import list_arrays
from raybench.data.layouts.named import neighbours
from raybench.data.layouts.rows import Reader
from raybench.data.layouts.tables import open_table, split_lists, tables_in
from raybench.data.layouts.tree import look, survey
from raybench.data.settings import Layout
from raybench.errors import InputError
from raybench.results.notes import Note

__all__ = ["File", "Listing", "list_images", "list_pairs", "list_unlabelled"]

TABLES = (*spreadsheet.SUFFIXES, ".txt")
EXCLUDED = "it is in data.exclude"


def _nothing(_: str) -> bool:
    return False


def list_images(
    path: Path,
    layout: Layout | None = None,
    *,
    least_classes: int = 2,
    subgroups: tuple[str, ...] = (),
    excluded: Callable[[str], bool] = _nothing,
    out: Path | None = None,
) -> Listing:
    """The labelled images of a folder, a table or an `.npz` file.

    `excluded` tells from its path whether a file is unwanted. `out` is the folder that results will be written to.
    """
    _check_exists(path)
    layout = layout or Layout()
    path = _only_arrays(path) or path
    if path.is_dir():
        if out == path.resolve():
            raise InputError(f"{out} holds the images; give --out a folder of its own")
        listing = list_directory(path, out, layout, subgroups, least_classes, excluded)
    elif lists := covidx_lists(path):
        listing = Reader(layout, subgroups, Locator(path.parent, out, excluded)).describe(list_covidx(lists))
    elif path.suffix.lower() in TABLES:
        listing = _list_table(path, layout, subgroups, Locator(path.parent, out, excluded))
    elif path.suffix.lower() == ".npz":
        if layout.columns or layout.label or layout.where or layout.join or (subgroups and least_classes > 1):
            raise InputError(f"{path} has no paths or columns, so only `classes` applies to it")
        listing = list_arrays(path, labelled=True)
    else:
        advice = "; unpack it first" if path.name.lower().endswith(ARCHIVES) else ""
        raise InputError(f"{path} is not a folder, a label table (CSV, TSV, Excel, Parquet) or an .npz file{advice}")
    check_out(listing, out)
    files = [replace(file, unwanted=EXCLUDED) if excluded(file.path) else file for file in listing.files]
    files = with_classes(files, layout.classes, path)
    if len(classes := {file.label for file in files if not file.unwanted}) < least_classes:
        found = f"only '{min(classes)}'" if classes else "none"
        after = " once data.exclude and `classes` are applied" if any(file.unwanted for file in files) else ""
        raise InputError(
            f"{path} should have {'at least two classes' if least_classes > 1 else 'a class'}, but has {found}{after}"
        )
    return replace(listing, files=files)


def list_unlabelled(path: Path, columns: Mapping[str, Any] | None = None) -> Listing:
    """One image, or those of any folder, table or `.npz` file. They get no labels."""
    _check_exists(path)
    if path.is_dir():
        return list_folder(survey(path))
    if path.suffix.lower() in TABLES:
        roles = {role: header for role, header in (columns or {}).items() if role in ("path", "mask")}
        layout = Layout.model_validate({"columns": {"label": "", "patient": "", "split": ""} | roles})
        locator = Locator(path.parent, None, _nothing)
        return Reader(layout, (), locator, labelled=False).list_tables([open_table(path, layout, locator)])
    if path.suffix.lower() == ".npz":
        return list_arrays(path, labelled=False)
    root = path.parent.parent if path.parent.name.lower() in IMAGES else path.parent  # to reach a `masks` folder
    name = path.relative_to(root).as_posix()
    masks = masks_of([name], [other for other in neighbours(root, [name]).images if other != name])
    return Listing(root, [File(name, "", None, masks.get(name, ()))])


def list_pairs(path: Path) -> Listing:
    """The images in a folder that have a mask, with their patients if a table beside them has those."""
    _check_exists(path)
    if not path.is_dir():
        raise InputError(f"{path} is not a folder of images and masks")
    tree, layout = survey(path), Layout(columns={"split": ""})
    locator = Locator(path, None, _nothing, tree)
    tables, _ = tables_in(tree, tree.images, layout, locator)
    found = Reader(layout, (), locator, tables).describe(list_folder(tree))
    files = [file for file in found.files if file.masks]
    if not files:
        raise InputError(f"no image in {path} has a mask; put them in `images` and `masks` under the same names")
    bare = len(found.files) - len(files)
    return replace(found, files=files, notes=[Note(f"{bare:,} images have no mask, and are not used")] if bare else [])


def _check_exists(path: Path) -> None:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.name.lower().endswith(VOLUME_SUFFIXES) and not is_image(path):
        raise InputError(f"{path}: {VOLUMES}")


def _only_arrays(path: Path) -> Path | None:
    """The `.npz` file that a folder holds in place of images."""
    arrays = sorted(path.glob("*.npz"))
    if not arrays or survey(path).images:
        return None
    if len(arrays) > 1:
        choices = "\nOr:".join(paste(path=str(file)) for file in arrays[:MAX_OFFERS])
        raise InputError(f"{path} holds {len(arrays)} .npz files. Name one:{choices}")
    return arrays[0]


def _list_table(path: Path, layout: Layout, subgroups: tuple[str, ...], locator: Locator) -> Listing:
    table, folder = open_table(path, layout, locator), look(path.parent)
    beside, _ = tables_in(folder, table.names, layout, locator, but=path)
    return Reader(layout, subgroups, locator, beside, split_lists(folder, locator)).list_tables([table])
