"""Find out which augmentation really helps a medical image classifier."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from raybench.cli.audit import audit as audit
    from raybench.cli.compare import compare as compare
    from raybench.cli.export import export as export
    from raybench.cli.generate import generate as generate
    from raybench.cli.init import init as init
    from raybench.cli.plan import plan as plan
    from raybench.cli.predict import predict as predict
    from raybench.cli.side_by_side import side_by_side as side_by_side
    from raybench.data.images import read_image as read_image
    from raybench.errors import IncompleteError as IncompleteError
    from raybench.errors import InputError as InputError
    from raybench.results.loading import load as load
    from raybench.sources.function import source as source
    from raybench.sources.generator import Generator as Generator
    from raybench.sweep import sweep as sweep

_HOMES = {
    **{
        name: f"cli.{name}"
        for name in ("audit", "compare", "export", "generate", "init", "plan", "predict", "side_by_side")
    },
    "Generator": "sources.generator",
    "IncompleteError": "errors",
    "InputError": "errors",
    "load": "results.loading",
    "read_image": "data.images",
    "source": "sources.function",
    "sweep": "sweep",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    """Import on first use, so that `raybench --help` does not wait for pandas."""
    if name not in _HOMES:
        raise AttributeError(f"module 'raybench' has no attribute {name!r}")
    if _HOMES[name] != "errors":
        import_module("raybench.errors").check_platform()  # before an import can fail there
    # Binding the name also lets the function `sweep` take the place of its module.
    globals()[name] = getattr(import_module(f"raybench.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
