"""Find out which augmentation really helps a medical image classifier."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from raybench.data.images import read_image
    from raybench.errors import IncompleteError, InputError
    from raybench.results import load
    from raybench.stats.comparison import compare
    from raybench.sweep import sweep

__all__ = ["IncompleteError", "InputError", "compare", "load", "read_image", "sweep"]

_HOMES = {
    "IncompleteError": "errors",
    "InputError": "errors",
    "compare": "stats.comparison",
    "load": "results",
    "read_image": "data.images",
    "sweep": "sweep",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `raybench --help` does not wait for pandas."""
    if name not in _HOMES:
        raise AttributeError(f"module 'raybench' has no attribute {name!r}")
    # Binding the name also lets the function `sweep` take the place of its module.
    globals()[name] = getattr(import_module(f"raybench.{_HOMES[name]}"), name)
    return globals()[name]
