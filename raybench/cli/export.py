"""Writing a sweep's chosen classifier in a form that needs no raybench."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from safetensors.numpy import save

from raybench.cli.selection import choose
from raybench.errors import InputError
from raybench.nn.settings import TORCHVISION
from raybench.results.names import MODEL
from raybench.results.writing import Destination, write_new


def export(
    out: str | Path,
    *,
    to: str | Path | None = None,
    model: str | None = None,
    scenario: str | None = None,
    fold: int | None = None,
    seed: int | None = None,
    trust_plugins: bool = False,
) -> Path:
    """Write the run in `out` that did best on validation to `to`, by default `out/model.safetensors`.

    The weights have the names that timm or torchvision gives them. The metadata `raybench` holds, as JSON, the
    class names and how to prepare an image. The other arguments choose the run as they do in `predict`.
    """
    chosen = choose(out, trust_plugins, model=model, scenario=scenario, fold=fold, seed=seed)
    file = Path(to).expanduser() if to else chosen.results.folder / MODEL
    if file.suffix != ".safetensors":
        raise InputError(f"{file} should end in .safetensors")
    stored = chosen.store.weight_arrays(chosen.key)
    scale, shift = stored.pop("normalise.scale").astype(float), stored.pop("normalise.shift").astype(float)
    about = {
        "run": chosen.title,
        "library": "torchvision" if chosen.architecture in TORCHVISION else "timm",
        "architecture": chosen.architecture,
        "plugin": chosen.plugin,
        "head": chosen.head,
        "classes": chosen.classes,
        "view": chosen.view,
        "size": int(stored.pop("enlarged_to", chosen.data["size"])),  # a transformer may need whole patches
        "colour": chosen.data["colour"],
        "window": chosen.data["window"],
        "range": chosen.scale.range,
        "pad": chosen.data["pad"],
        "interpolation": "bicubic",
        "mean": (-shift / scale / 255).round(6).tolist(),
        "std": (1 / scale / 255).round(6).tolist(),
    }
    weights = {re.sub(r"^head\.", "fedoruk.", name).removeprefix("body."): each for name, each in stored.items()}
    content = save(weights, {"format": "pt", "raybench": json.dumps(about)})
    if to:
        write_new(file, content)
    else:
        Destination(chosen.results.folder).write({MODEL: content})
    return file


def main(**choices: Any) -> None:
    print(f"Wrote {export(**choices)}.")
