"""Finished work, kept under keys that hash everything the work depends on.

An entry is a folder `<stage>/<hash>/` of arrays and weights. Its `entry.json` is written last and lists
their sizes, so an entry that was interrupted or cut short does not count, and is made again.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import fields
from hashlib import sha256
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import numpy as np
from pyarrow import NativeFile, fs

if TYPE_CHECKING:
    from torch import Tensor

Facts = dict[str, Any]
"""The small results of a piece of work, as JSON."""

SCRATCH = "scratch"
"""Holds checkpoints, progress notes and half-written files. Deleting it costs time, never a result."""


def make_key(stage: str, inputs: object) -> str:
    return f"{stage}/{digest(inputs)}"


def digest(inputs: object) -> str:
    """A hash of plain values and dataclasses, nested freely.

    An object with a `keyed` method stands for what that returns.
    """

    def plain(value: Any) -> object:
        if hasattr(value, "keyed"):
            return value.keyed()
        return {field.name: getattr(value, field.name) for field in fields(value)}

    return sha256(json.dumps(inputs, default=plain, sort_keys=True).encode()).hexdigest()[:24]


class Store:
    def __init__(self, root: str, filesystem: fs.FileSystem | None = None) -> None:
        self.root = root
        # Memory-mapped, so that all processes on a machine share one copy of the pixels.
        self.filesystem = filesystem or fs.LocalFileSystem(use_mmap=True)

    def has(self, key: str) -> bool:
        return self.find(key) is not None

    def find(self, key: str) -> Facts | None:
        """The facts of a complete entry."""
        try:
            entry = json.loads(self._read(f"{key}/entry.json"))
        except (FileNotFoundError, ValueError):
            return None
        return dict(entry["facts"]) if self._sizes(key, list(entry["sizes"])) == entry["sizes"] else None

    def write(
        self,
        key: str,
        facts: Facts,
        arrays: Mapping[str, np.ndarray] | None = None,
        weights: Mapping[str, Tensor] | None = None,
    ) -> None:
        names = []
        for name, array in (arrays or {}).items():
            names.append(f"{name}.npy")
            with self._writing(f"{key}/{names[-1]}") as file:
                np.save(file, np.ascontiguousarray(array), allow_pickle=False)
        if weights is not None:
            names.append("weights.safetensors")
            self._write_tensors(f"{key}/{names[-1]}", weights)
        with self._writing(f"{key}/entry.json") as file:
            file.write(json.dumps({"facts": facts, "sizes": self._sizes(key, names)}).encode())

    def array(self, key: str, name: str) -> np.ndarray:
        """A read-only view of a stored array."""
        with self.filesystem.open_input_file(f"{self.root}/{key}/{name}.npy") as file:
            np.lib.format.read_magic(file)
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
            return np.frombuffer(file.read_buffer(), dtype).reshape(shape)

    def weights(self, key: str) -> dict[str, Tensor]:
        return self._read_tensors(f"{key}/weights.safetensors")

    def save_checkpoint(self, key: str, state: Mapping[str, Tensor]) -> None:
        self._write_tensors(f"{SCRATCH}/{key}.safetensors", state)

    def checkpoint(self, key: str) -> dict[str, Tensor] | None:
        from safetensors import SafetensorError

        try:
            return self._read_tensors(f"{SCRATCH}/{key}.safetensors")
        except (FileNotFoundError, SafetensorError):
            return None

    def drop_checkpoint(self, key: str) -> None:
        with suppress(FileNotFoundError):
            self.filesystem.delete_file(f"{self.root}/{SCRATCH}/{key}.safetensors")

    def leave_note(self, key: str, note: Facts) -> None:
        with self._writing(f"{SCRATCH}/{key}.json") as file:
            file.write(json.dumps(note).encode())

    def note(self, key: str) -> Facts | None:
        try:
            return dict(json.loads(self._read(f"{SCRATCH}/{key}.json")))
        except (FileNotFoundError, ValueError):
            return None

    def clear_scratch(self) -> None:
        with suppress(FileNotFoundError):
            self.filesystem.delete_dir(f"{self.root}/{SCRATCH}")

    def _sizes(self, key: str, names: list[str]) -> dict[str, int | None]:
        found = self.filesystem.get_file_info([f"{self.root}/{key}/{name}" for name in names])
        return {name: info.size for name, info in zip(names, found, strict=True)}

    def _read(self, path: str) -> bytes:
        with self.filesystem.open_input_file(f"{self.root}/{path}") as file:
            return bytes(file.read())

    def _read_tensors(self, path: str) -> dict[str, Tensor]:
        from safetensors.torch import load

        return load(self._read(path))

    def _write_tensors(self, path: str, tensors: Mapping[str, Tensor]) -> None:
        from safetensors.torch import save

        with self._writing(path) as file:
            file.write(save({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}))

    @contextmanager
    def _writing(self, path: str) -> Iterator[NativeFile]:
        """A file that appears whole or not at all."""
        draft, final = f"{self.root}/{SCRATCH}/{uuid4().hex}", f"{self.root}/{path}"
        for target in (draft, final):
            self.filesystem.create_dir(target.rpartition("/")[0])
        with self.filesystem.open_output_stream(draft) as file:
            yield file
        self.filesystem.move(draft, final)
