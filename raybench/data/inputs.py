"""All the images that a study names, with their patients: its own, and those of its external test sets."""

from __future__ import annotations

import gc
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import chain
from pathlib import Path

from raybench.data.layouts import File, Listing, list_images
from raybench.data.layouts.advice import for_external, paste
from raybench.data.layouts.labels import found_in
from raybench.data.layouts.listing import split_named
from raybench.data.layouts.tree import counted, look
from raybench.data.patient_paths import GUESSED, LONG_NUMBER, Origin, infer_patients
from raybench.data.patients import patient_ids
from raybench.data.settings import Data, External
from raybench.errors import InputError, some
from raybench.results.notes import Note
from raybench.storage.store import digest


@dataclass(frozen=True)
class Item:
    listing: Listing
    file: File
    name: str
    """Its `sample_id`."""
    label: str | None
    """The study's name for its class."""
    split: str
    """`train` until it is held out."""
    unwanted: str | None = None
    """Why the study leaves it out."""
    site: str = ""
    """Sets its patient apart from another site's with the same id."""
    patient: str | None = None
    """From a table or the path. A DICOM header's is known only once the file is read."""
    origin: Origin | None = None
    """How the patient was found."""


@dataclass(frozen=True)
class Inputs:
    items: list[Item]
    listings: list[Listing]

    @cached_property
    def stamp(self) -> str:
        """Changes whenever a file does, or which of them are wanted."""
        return digest([listing.stamp() for listing in self.listings])

    @cached_property
    def classes(self) -> list[str]:
        return sorted({item.label for item in self.items if item.label is not None and not item.unwanted})

    @property
    def notes(self) -> list[Note]:
        notes = [note for listing in self.listings for note in listing.notes]
        skipped = [path for listing in self.listings for path in listing.skipped]
        return [*notes, counted("Files that were not read as images", skipped)] if skipped else notes


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """A large listing makes millions of objects and no cycles. Looking for those only costs time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@_without_garbage_collection()
def list_inputs(data: Data, path: Path, ignore: Path | None = None) -> Inputs:
    """`path` stands for `data.path`. `ignore` is the folder for results, which must not lie among the images."""
    own = list_images(path, data, subgroups=data.subgroups, excluded=_excluder(data, ""), out=ignore)
    listings = {"": own}
    items = list(_items(own, "", "", data))
    classes = Inputs(items, [own]).classes
    for name, external in data.external.items():
        listing = listings[f"{name}:"] = _list_external(name, external, data, classes, ignore)
        items += _items(listing, f"{name}:", "" if external.same_ids else f"{name}:", data)
    if data.group and not any(item.origin == "pattern" for item in items):
        raise InputError(f"data.group: '{data.group}' matches no path; the first is '{items[0].file.path}'")
    for pattern in data.exclude:
        _check_exclude(pattern, listings, classes, data)
    return Inputs(_spelled_alike(items), list(listings.values()))


def _list_external(name: str, external: External, data: Data, classes: list[str], out: Path | None) -> Listing:
    try:
        excluded = _excluder(data, f"{name}:")
        listing = list_images(
            Path(external.path), external, least_classes=1, subgroups=data.subgroups, excluded=excluded, out=out
        )
        if unknown := sorted({file.label for file in listing.files if not file.unwanted} - set(classes)):
            keys = [key for key, label in external.classes.items() if label in unknown]
            mapping = dict.fromkeys(
                keys + [label for label in unknown if label not in external.classes.values()], classes[0]
            )
            raise InputError(
                f"'{unknown[0]}' is not one of the study's classes ({some(classes)}). "
                f"Map each of the set's own to one, or to null:{paste(classes=external.classes | mapping)}"
            )
    except InputError as error:
        raise InputError(f"data.external.{name}: {for_external(str(error), name)}") from None
    return listing


def _items(listing: Listing, prefix: str, site: str, data: Data) -> Iterator[Item]:
    """`prefix` is blank for the study's own images, and an external set's name and a colon for its."""
    for file, (patient, origin) in zip(listing.files, _patients(listing, data.group), strict=True):
        # A short number that was only guessed to be a patient says nothing about another set's.
        own_site = prefix if origin in GUESSED and not LONG_NUMBER.fullmatch(patient or "") else site
        label = None if file.unwanted else file.label
        split = prefix[:-1] or ("train" if data.split.reshuffle else file.split or "train")
        yield Item(listing, file, prefix + file.path, label, split, file.unwanted, own_site, patient, origin)


def _patients(listing: Listing, pattern: str | None) -> list[tuple[str | None, Origin | None]]:
    """Each file's patient: by `pattern`, or else from the table, or else as the paths suggest."""
    found: list[tuple[str | None, Origin | None]] = []
    for file in listing.files:
        in_path = found_in(file.path, pattern) if pattern else None
        found.append((in_path, "pattern") if in_path else (file.patient, "table") if file.patient else (None, None))
    if pattern != "" and listing.may_name_patients:
        rest = {n: file for n, file in enumerate(listing.files) if not found[n][0] and not file.unwanted}
        inferred = infer_patients([file.path for file in rest.values()], [file.label for file in rest.values()])
        restarts = _numbers_restart(list(rest.values()), inferred.origins)
        for (n, file), patient, origin in zip(rest.items(), inferred.ids, inferred.origins, strict=True):
            found[n] = (f"{file.split}/{patient}" if restarts and origin in GUESSED else patient), origin
    return found


def _numbers_restart(files: list[File], origins: list[Origin | None]) -> bool:
    """Whether each given split counts from 1 again, so that many paths are the same but for the split."""
    guessed = [file for file, origin in zip(files, origins, strict=True) if origin in GUESSED and file.split]
    paths = Counter(tuple(part for part in file.path.split("/") if not split_named(part)) for file in guessed)
    held_out = sum(file.split != "train" for file in guessed)
    return held_out > 0 and len(guessed) - len(paths) > held_out / 2


def _spelled_alike(items: list[Item]) -> list[Item]:
    ids = patient_ids(item.patient for item in items)
    return [
        item if patient == item.patient else replace(item, patient=patient, origin=item.origin if patient else None)
        for item, patient in zip(items, ids, strict=True)
    ]


def _excluder(data: Data, prefix: str) -> Callable[[str], bool]:
    return lambda path: bool(data.exclude) and any(_matches(prefix + path, pattern) for pattern in data.exclude)


def _matches(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern) or f"{name}/".startswith(f"{pattern.rstrip('/')}/")


def _check_exclude(pattern: str, listings: dict[str, Listing], classes: list[str], data: Data) -> None:
    for prefix, listing in listings.items():
        paths = chain((file.path for file in listing.files), listing.passed_over, listing.skipped)
        if any(_matches(prefix + path, pattern) for path in paths) or (
            listing.root.is_dir() and pattern in look(listing.root).folders
        ):
            return
    advice = f". To leave out the class:{paste(classes=data.classes | {pattern: None})}" if pattern in classes else ""
    raise InputError(f"data.exclude: '{pattern}' matches no image; the first is '{listings[''].files[0].path}'{advice}")
