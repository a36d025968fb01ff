"""Sending prepared pixels to remote storage: once, and only with the user's consent."""

from __future__ import annotations

import sys
from collections.abc import Iterable

from raybench.engine.progress import Progress
from raybench.errors import InputError
from raybench.results.output import Output
from raybench.storage.pack import Pack


def upload(packs: Iterable[Pack], output: Output, progress: Progress, allowed: bool) -> None:
    missing = [pack for pack in dict.fromkeys(packs) if not output.store.has(pack.key)]
    if not missing:
        return
    images = sum(sum(pack.counts) for pack in missing)
    question = f"upload {images:,} prepared images to {output.store.files}"
    if not allowed and not sys.stdin.isatty():
        raise InputError(f"this would {question}; pass --yes to allow it")
    if not allowed and not progress.confirm(f"May raybench {question}?"):
        raise InputError("nothing was uploaded")
    advance = progress.counter("Upload images", images)
    for pack in missing:
        Pack.write(output.store, pack.open(output.local_store), len(pack.counts))
        advance(sum(pack.counts))
