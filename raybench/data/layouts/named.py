"""What label tables and lists share: rows that name their images."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from raybench.data.layouts.listing import File, Listing, check_counts
from raybench.data.layouts.masks import masks_of, separate, shared_folder
from raybench.data.layouts.tree import Tree, ancestors, counted, survey
from raybench.errors import InputError
from raybench.results.notes import Note


def list_rows(
    source: Path, root: Path, rows: list[File], notes: list[Note], tree: Tree | None = None, twice: Collection[str] = ()
) -> Listing:
    """One file for each path in `rows`. Unless rows name masks, those beside the images are found.

    `tree` is what lies there, if it has been searched already, and `twice` are files in it that repeat listed ones.
    """
    check_counts(source, images=len(rows))
    if not rows:
        raise InputError(f"{source} names no images" + "".join(f". {n.text}" for n in notes if n.topic == "excluded"))
    files = _merged(source, rows)
    if repeats := len(rows) - len(files):
        notes = [*notes, Note(f"Rows that repeat an image, which is counted once: {repeats:,}", topic="reading")]
    if tree and root.is_relative_to(tree.root.resolve()):
        tree = replace(tree, images=[path for path in tree.images if path not in twice])
        for child in root.relative_to(tree.root.resolve()).parts:
            tree = tree.inside(child)
    else:
        tree = neighbours(root, [file.path for file in files])
    named = {path for file in files for path in (file.path, *file.masks)}
    others = [path for path in tree.images if path not in named]
    if not any(file.masks for file in files) and (masks := masks_of((file.path for file in files), others)):
        files = [replace(file, masks=masks.get(file.path, ())) for file in files]
        others = list(set(others).difference(*masks.values()))
    if unused := separate(others)[0]:
        notes = [*notes, counted("Images beside the listed ones that no kept row names, and that are not used", unused)]
    return Listing(root, files, notes=notes + tree.notes, passed_over=[*unused, *tree.copies, *twice])


def neighbours(root: Path, paths: list[str]) -> Tree:
    """What lies in the folders that lead to `paths` or their masks. The rest of `root` may be a whole disk."""
    folders = {shared_folder(folder) for folder in {path.rpartition("/")[0] for path in paths}}
    on_the_way = {"", *(above for folder in folders for above in ancestors(folder))}
    return survey(root, enter=lambda folder: shared_folder(folder) in on_the_way)


def _merged(source: Path, rows: list[File]) -> list[File]:
    """Rows of one image with different labels give it several."""
    files: dict[str, File] = {}
    for row in rows:
        if (first := files.setdefault(row.path, row)) is row:
            continue
        if first.split != row.split:
            raise InputError(f"{source} puts {row.path} in both {first.split} and {row.split}")
        if first.patient != row.patient:
            raise InputError(f"{source} gives {row.path} to two patients")
        labels = dict.fromkeys(filter(None, [*first.label.split("|"), *row.label.split("|")]))
        files[row.path] = replace(first, label="|".join(labels), masks=tuple(sorted({*first.masks, *row.masks})))
    return [files[path] for path in sorted(files)]
