"""Building a network with the weights that a study names."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import timm
import torch
from timm.models import PretrainedCfg
from torch import Tensor, nn

from raybench.errors import InputError, first_line, suggest
from raybench.nn import classics, tiny  # noqa: F401 (importing them registers their networks)
from raybench.nn.downloads import ADVICE, from_hub, from_url
from raybench.nn.settings import Backbone

HUB = "hf-hub:"


def create(backbone: Backbone, size: int | None, **options: Any) -> Any:
    """The network, for images of `size` pixels. `options` go to `timm.create_model`."""
    name, published = _look_up(backbone.name)
    options |= backbone.options
    if published is None:
        return _unpublished(backbone, options)
    if published.fixed_input_size and size:
        options["img_size"] = size
    if backbone.weights == "none":
        return timm.create_model(name, **options)
    file = backbone.file or _download(backbone.name, published)
    with _loading(file, backbone.name):
        with torch.random.fork_rng(devices=[]):
            untrained = timm.create_model(name, **options) if backbone.file else None
        overlay = {"file": str(file), "source": "", "custom_load": False}
        network = timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay, **options)
        if untrained is not None:
            _check_loaded(network, untrained)
    return network


def architecture(name: str) -> str:
    """The name of the timm function that builds a model."""
    _, published = _look_up(name)
    return published.architecture if published and published.architecture else name


def _look_up(name: str) -> tuple[str, PretrainedCfg | None]:
    """The name under which timm builds a model without going online, and what was published with it."""
    if name.startswith(HUB):
        return _look_up_on_hub(name)
    if ":" in name or not timm.is_model(name):
        advice = f"write {HUB}{name} for one on the hub" if "/" in name else suggest(name, timm.list_models())
        raise InputError(f"timm has no model '{name}'; {advice}")
    try:
        return name, timm.models.get_pretrained_cfg(name)
    except RuntimeError:
        tagged = timm.list_pretrained(name.partition(".")[0] + ".*")
        raise InputError(f"timm has no weights '{name}'; {suggest(name, tagged)}") from None


def _look_up_on_hub(name: str) -> tuple[str, PretrainedCfg]:
    repository = name.removeprefix(HUB)
    file = from_hub(name, repository, "config.json")
    config = json.loads(file.read_bytes())
    if not timm.is_model(str(config.get("architecture"))):
        raise InputError(f"'{name}' is not a timm model: its config.json names none of timm's architectures")
    fixed = config.get("pretrained_cfg", config).get("fixed_input_size", False)
    published = PretrainedCfg(hf_hub_id=repository, architecture=config["architecture"], fixed_input_size=fixed)
    return f"local-dir:{file.parent}", published


def _download(name: str, published: PretrainedCfg) -> Path:
    if published.hf_hub_id:
        return from_hub(name, published.hf_hub_id, "model.safetensors", "pytorch_model.bin")
    if isinstance(published.url, str) and published.url:
        return from_url(name, published.url)
    raise InputError(f"'{name}' has no pretrained weights; {ADVICE}")


def _unpublished(backbone: Backbone, options: dict[str, Any]) -> nn.Module:
    """A registered function that gives any `nn.Module`. Only a plug-in's knows how to get pretrained weights."""
    pretrained = backbone.weights == "pretrained"
    if pretrained and not backbone.plugin_version:
        raise InputError(f"'{backbone.name}' has no pretrained weights; {ADVICE}")
    try:
        network: Any = timm.create_model(backbone.name, pretrained, **options)
    except Exception as error:  # the function may be a user's
        raise InputError(f"{backbone.name}(pretrained, **options) fails: {first_line(error)}") from None
    if backbone.file:
        with _loading(backbone.file, backbone.name):
            timm.models.load_checkpoint(network, str(backbone.file))
    network.pretrained_cfg = PretrainedCfg().to_dict() | getattr(network, "pretrained_cfg", {})
    return network  # type: ignore[no-any-return]


def _check_loaded(network: nn.Module, untrained: nn.Module) -> None:
    """When it replaces a head, timm skips all names that do not match, and so would accept any file."""
    pairs = list(zip(network.parameters(), untrained.parameters(), strict=True))
    matrices = [torch.equal(*pair) for pair in pairs if pair[0].ndim > 1]
    if sum(matrices) > len(matrices) / 2:
        raise ValueError(f"{sum(matrices)} of its {len(matrices)} layers are not in the file")


@contextmanager
def _loading(file: Path, name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each format and mismatch has an error of its own
        raise InputError(f"{file} does not hold weights for {name} ({first_line(error)})") from None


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
    if backbone.plugin_version:
        return InputError(f"{backbone.name} fails on images of {size} px, which {key} sets ({cause})")
    return InputError(
        f"images of {size} px are too small for {backbone.name}, or do not suit it; raise {key} ({cause})"
    )
