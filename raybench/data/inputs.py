"""All the images that a study names: its own, and those of its external test sets."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from raybench.data.layouts import File, Listing, list_images
from raybench.data.settings import Data, External
from raybench.errors import InputError, some, suggest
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


@dataclass(frozen=True)
class Inputs:
    items: list[Item]
    listings: list[Listing]

    @cached_property
    def stamp(self) -> str:
        """Changes whenever a file does, or which of them are wanted."""
        unwanted = [item.name for item in self.items if item.unwanted]
        return digest([[listing.stamp() for listing in self.listings], unwanted])

    @cached_property
    def classes(self) -> list[str]:
        return sorted({item.label for item in self.items if item.label is not None and not item.unwanted})

    @property
    def notes(self) -> list[Note]:
        notes = [note for listing in self.listings for note in listing.notes]
        skipped = [path for listing in self.listings for path in listing.skipped]
        return notes + [Note(f"{len(skipped):,} files were not read as images", tuple(skipped))] * bool(skipped)


def list_inputs(data: Data, path: Path, ignore: Path | None = None) -> Inputs:
    """`path` stands for `data.path`, and nothing in the folder `ignore` is read."""
    own = list_images(path, ignore, {str(key): header for key, header in data.columns.items()})
    items, listings = [], [own]
    for file in own.files:
        split = "train" if data.split.reshuffle else file.split or "train"
        items.append(Item(own, file, file.path, file.label, split))
    items = [_unless_excluded(item, data.exclude) for item in items]
    if len(classes := Inputs(items, listings).classes) < 2:
        raise InputError("data.exclude leaves fewer than two classes")
    for name, external in data.external.items():
        listings.append(listing := list_images(Path(external.path), ignore, least_classes=1))
        items += [_unless_excluded(item, data.exclude) for item in _external(name, external, listing, classes)]
    for pattern in data.exclude:
        if not any(_matches(item, pattern) for item in items):
            raise InputError(f"data.exclude: '{pattern}' matches no image; the first is '{items[0].name}'")
    return Inputs(items, listings)


def _external(name: str, external: External, listing: Listing, classes: list[str]) -> Iterator[Item]:
    own = sorted({file.label for file in listing.files})
    for label in external.classes:
        if label not in own:
            raise InputError(f"data.external.{name}.classes: the set has no class '{label}'; {suggest(label, own)}")
    labels = {label: external.classes.get(label, label) for label in own}
    if unknown := [label for label, mapped in labels.items() if mapped is not None and mapped not in classes]:
        raise InputError(
            f"data.external.{name}: '{labels[unknown[0]]}' is not one of the study's classes ({some(classes)}); "
            f"map the set's own ({some(own)}) as in `classes: {{{unknown[0]}: {classes[0]}}}`"
        )
    for file in listing.files:
        unwanted = None if labels[file.label] else "its class is not in the study"
        yield Item(
            listing,
            file,
            f"{name}:{file.path}",
            labels[file.label],
            name,
            unwanted,
            "" if external.same_ids else f"{name}:",
        )


def _matches(item: Item, pattern: str) -> bool:
    return item.name == pattern or fnmatchcase(item.name, pattern) or item.name.startswith(f"{pattern.rstrip('/')}/")


def _unless_excluded(item: Item, patterns: tuple[str, ...]) -> Item:
    if any(_matches(item, pattern) for pattern in patterns):
        return replace(item, label=None, unwanted="it is in data.exclude")
    return item
