"""Find out which augmentation really helps a medical image classifier."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from raybench.commands.audit import audit as audit
    from raybench.commands.export import export as export
    from raybench.commands.generate import generate as generate
    from raybench.commands.init import init as init
    from raybench.commands.plan import plan as plan
    from raybench.commands.predict import predict as predict
    from raybench.data.images import read_image as read_image
    from raybench.errors import IncompleteError as IncompleteError
    from raybench.errors import InputError as InputError
    from raybench.results import load as load
    from raybench.stats.comparison import compare as compare
    from raybench.sweep import sweep as sweep

_HOMES = {
    **{name: f"commands.{name}" for name in ("audit", "export", "generate", "init", "plan", "predict")},
    "IncompleteError": "errors",
    "InputError": "errors",
    "compare": "stats.comparison",
    "load": "results",
    "read_image": "data.images",
    "sweep": "sweep",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    """Import on first use, so that `raybench --help` does not wait for pandas."""
    if name not in _HOMES:
        raise AttributeError(f"module 'raybench' has no attribute {name!r}")
    # Binding the name also lets the function `sweep` take the place of its module.
    globals()[name] = getattr(import_module(f"raybench.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
