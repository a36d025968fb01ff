"""Building a network with the weights that a study names."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import timm
import torch
from huggingface_hub import hf_hub_download
from torch import Tensor, nn

from raybench.errors import InputError, first_line, suggest
from raybench.nn import classics, tiny  # noqa: F401 (importing `tiny` registers the demo's network)
from raybench.nn.settings import Backbone

ADVICE = "give a file as `weights`, or `weights: none` to start from random ones"


def create(backbone: Backbone, size: int | None, **options: Any) -> Any:
    """The network, for images of `size` pixels. `options` go to `timm.create_model`."""
    if backbone.name in classics.CLASSICS:
        return _classic(backbone, **options)
    published = _published(backbone.name)
    options |= backbone.options
    if published.fixed_input_size and size:
        options["img_size"] = size
    if backbone.weights == "none":
        return timm.create_model(backbone.name, **options)
    file = str(backbone.file or _from_hub(backbone.name, published.hf_hub_id))
    with _loading(file, backbone.name):
        overlay = {"file": file, "custom_load": False}
        return timm.create_model(backbone.name, pretrained=True, pretrained_cfg_overlay=overlay, **options)


def _classic(backbone: Backbone, num_classes: int = 1000) -> nn.Module:
    network = classics.CLASSICS[backbone.name](num_classes)
    if backbone.weights != "none":
        file = str(backbone.file or _from_torchvision(backbone.name))
        with _loading(file, backbone.name):
            classics.load(network, file)
    return network


@contextmanager
def _loading(file: str, name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each format and mismatch has an error of its own
        raise InputError(f"{file} does not hold weights for {name} ({first_line(error)})") from None


def _published(name: str) -> Any:
    if not timm.is_model(name):
        raise InputError(f"timm has no model '{name}'; {suggest(name, [*classics.CLASSICS, *timm.list_models()])}")
    try:
        return timm.models.get_pretrained_cfg(name) or timm.models.PretrainedCfg()
    except RuntimeError:
        tagged = timm.list_pretrained(name.partition(".")[0] + ".*")
        raise InputError(f"timm has no weights '{name}'; {suggest(name, tagged)}") from None


def _from_hub(name: str, repository: str | None) -> str:
    if not repository:
        raise InputError(f"'{name}' has no pretrained weights on the Hugging Face hub; {ADVICE}")
    with suppress(FileNotFoundError):  # what is cached is used without asking the hub for a newer one
        return hf_hub_download(repository, "model.safetensors", local_files_only=True)
    with _downloading(name, f"huggingface.co/{repository}"):
        return hf_hub_download(repository, "model.safetensors")


def _from_torchvision(name: str) -> Path:
    url = classics.CLASSICS[name].url
    file = Path(torch.hub.get_dir(), "checkpoints", Path(url).name)
    if not file.exists():
        with _downloading(name, url):
            file.parent.mkdir(parents=True, exist_ok=True)
            torch.hub.download_url_to_file(url, str(file), hash_prefix=file.stem.rpartition("-")[2], progress=False)
    return file


@contextmanager
def _downloading(name: str, address: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # those of the HTTP client, the hub, the disk and the file's hash share no base
        raise InputError(
            f"the weights of '{name}' are not cached and cannot be downloaded from {address} "
            f"({type(error).__name__}); {ADVICE}"
        ) from None


class Normalise(nn.Module):
    """From uint8 [n, height, width, 1 or 3] to the channels-last floats [n, 3, height, width] that weights expect."""

    scale: Tensor
    shift: Tensor

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("scale", 1 / (255 * torch.tensor(std)))
        self.register_buffer("shift", -torch.tensor(mean) / torch.tensor(std))

    def forward(self, pixels: Tensor) -> Tensor:
        return torch.addcmul(self.shift, pixels.float(), self.scale).permute(0, 3, 1, 2)


def too_small(backbone: Backbone, key: str, size: int, error: Exception) -> InputError:
    cause = first_line(error)
    return InputError(
        f"images of {size} px are too small for {backbone.name}, or do not suit it; raise {key} ({cause})"
    )
