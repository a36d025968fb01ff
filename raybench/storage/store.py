"""Finished work, kept under keys that hash everything the work depends on.

An entry is a folder `<stage>/<hash>/` of arrays and weights. Its `entry.json` is written last and lists
their sizes, so an entry that was interrupted or cut short does not count, and is made again.
"""

from __future__ import annotations

import io
import json
from collections.abc import Mapping
from hashlib import sha256
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow

from raybench.storage.files import OUTAGE, Files

if TYPE_CHECKING:
    from torch import Tensor

Json = dict[str, Any]

SCRATCH = "scratch"
"""Holds checkpoints and progress notes. Deleting it costs time, never a result."""


def make_key(stage: str, inputs: object) -> str:
    return f"{stage}/{digest(inputs)}"


def digest(inputs: object) -> str:
    """A hash of JSON values, in which any other object stands for what its `keyed` method returns."""
    text = json.dumps(inputs, default=lambda value: value.keyed(), sort_keys=True)
    return sha256(text.encode()).hexdigest()[:24]


class Store:
    def __init__(self, location: str, patience: float = OUTAGE) -> None:
        self.files = Files(location, patience)

    def has(self, key: str) -> bool:
        return self.find(key) is not None

    def find(self, key: str) -> Json | None:
        """The result in an entry, if that is complete."""
        entry = self.record(f"{key}/entry")
        whole = entry and all(self.files.size(f"{key}/{name}") == size for name, size in entry["sizes"].items())
        return entry["facts"] if entry and whole else None

    def write(
        self,
        key: str,
        result: Json,
        arrays: Mapping[str, np.ndarray] | None = None,
        weights: Mapping[str, Tensor] | None = None,
    ) -> None:
        contents = {f"{name}.npy": _npy(array) for name, array in (arrays or {}).items()}
        if weights is not None:
            contents["weights.safetensors"] = [_safetensors(weights)]
        sizes = {name: self.files.write(f"{key}/{name}", *parts) for name, parts in contents.items()}
        self.keep_record(f"{key}/entry", {"facts": result, "sizes": sizes})

    def array(self, key: str, name: str, cached: bool = False) -> np.ndarray:
        """A read-only view of a stored array. `cached` is for one whose key hashes its content."""
        file = pyarrow.BufferReader(self.files.read(f"{key}/{name}.npy", cached))
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        return np.frombuffer(file.read_buffer(), dtype).reshape(shape)

    def weights(self, key: str) -> dict[str, Tensor]:
        return self._tensors(f"{key}/weights.safetensors")

    def weight_arrays(self, key: str) -> dict[str, np.ndarray]:
        """The same without PyTorch."""
        from safetensors.numpy import load

        return load(self.files.read(f"{key}/weights.safetensors").to_pybytes())

    def save_checkpoint(self, key: str, state: Mapping[str, Tensor]) -> None:
        self.files.write(f"{SCRATCH}/{key}.safetensors", _safetensors(state))

    def checkpoint(self, key: str) -> dict[str, Tensor] | None:
        from safetensors import SafetensorError

        try:
            return self._tensors(f"{SCRATCH}/{key}.safetensors")
        except (FileNotFoundError, SafetensorError):
            return None

    def drop_checkpoint(self, key: str) -> None:
        self.files.delete(f"{SCRATCH}/{key}.safetensors")

    def clear_scratch(self) -> None:
        self.files.delete_folder(SCRATCH)

    def keep_record(self, name: str, record: Json) -> None:
        self.files.write(f"{name}.json", json.dumps(record).encode())

    def record(self, name: str) -> Json | None:
        try:
            return dict(json.loads(self.files.read(f"{name}.json").to_pybytes()))
        except (FileNotFoundError, ValueError):
            return None

    def _tensors(self, path: str) -> dict[str, Tensor]:
        from safetensors.torch import load

        return load(self.files.read(path).to_pybytes())


class ReadOnlyStore(Store):
    """Reads another store's entries and none of its checkpoints, and discards whatever is written."""

    def __init__(self, store: Store) -> None:
        self.files = store.files

    def _discard(self, *_: Any, **__: Any) -> None:
        return None

    write = save_checkpoint = checkpoint = drop_checkpoint = _discard


def _npy(array: np.ndarray) -> list[bytes | memoryview]:
    """An `.npy` file's header and data, without a copy of the data."""
    array, header = np.ascontiguousarray(array), io.BytesIO()
    np.lib.format.write_array_header_1_0(header, np.lib.format.header_data_from_array_1_0(array))
    return [header.getvalue(), array.reshape(-1).view(np.uint8).data]


def _safetensors(tensors: Mapping[str, Tensor]) -> bytes:
    from safetensors.torch import save

    return save({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()})
