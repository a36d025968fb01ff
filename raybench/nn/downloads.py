"""Published weights: from the cache if they are there, else from their host."""

from __future__ import annotations

import random
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import RemoteEntryNotFoundError

from raybench.errors import InputError

ADVICE = "give a file as `weights`, or `weights: none` to start from random ones"
BUSY = (429, 500, 502, 503, 504)
"""The HTTP statuses that are worth waiting out."""
PATIENCE = 180
"""The seconds for which a busy host is asked again."""
FIRST_WAIT = 2


def from_hub(name: str, repository: str, *files: str) -> Path:
    """The first of `files` that a Hugging Face repository has. `repository` may end in `@revision`."""
    repo_id, _, revision = repository.partition("@")
    for file in files:
        with suppress(FileNotFoundError, ValueError):  # what is cached is used without asking for a newer one
            return Path(hf_hub_download(repo_id, file, revision=revision or None, local_files_only=True))

    def download() -> Path:
        for file in files[:-1]:
            with suppress(RemoteEntryNotFoundError):
                return Path(hf_hub_download(repo_id, file, revision=revision or None))
        return Path(hf_hub_download(repo_id, files[-1], revision=revision or None))

    return _patiently(download, name, f"huggingface.co/{repository}")


def from_url(name: str, url: str) -> Path:
    """A file in PyTorch's cache. If its name ends in the start of a SHA-256, that is checked."""
    file = Path(torch.hub.get_dir(), "checkpoints", Path(url).name)

    def download() -> Path:
        file.parent.mkdir(parents=True, exist_ok=True)
        checksum = torch.hub.HASH_REGEX.search(file.name)
        torch.hub.download_url_to_file(url, str(file), hash_prefix=checksum and checksum[1], progress=False)
        return file

    return file if file.exists() else _patiently(download, name, url)


def _patiently(download: Callable[[], Path], name: str, address: str) -> Path:
    deadline = time.monotonic() + PATIENCE
    wait = FIRST_WAIT
    while True:
        try:
            return download()
        except Exception as error:  # those of the HTTP client, the hub, the disk and the file's hash share no base
            status = _status(error)
            if status not in BUSY or time.monotonic() + wait > deadline:
                cause = f"HTTP {status}" if status else type(error).__name__
                raise InputError(
                    f"the weights of '{name}' are not cached and cannot be downloaded from {address} ({cause}); "
                    f"{ADVICE}"
                ) from None
        time.sleep(wait * random.SystemRandom().uniform(0.5, 1))  # so that a cluster's nodes do not ask in step
        wait *= 2


def _status(error: BaseException | None) -> int | None:
    """The HTTP status behind an error of the hub's client or of urllib."""
    if error is None:
        return None
    status = getattr(getattr(error, "response", error), "status_code", None) or getattr(error, "status", None)
    return status or _status(error.__cause__)
