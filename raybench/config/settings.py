"""What all parts of a study file have in common."""

from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationInfo, model_validator

from raybench.errors import suggest

T = TypeVar("T")
PREPARED = "/prepared"
"""Stands in for the path of images that are already in the store, so that a job does not name it."""
Tracker = Literal["tensorboard", "mlflow", "wandb"]


class Settings(BaseModel):
    """A frozen block of a study file that refuses keys it does not know."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
        validate_default=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if given is None:  # a key with nothing after its colon
            return {}
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'; {suggest(str(key), cls.model_fields)}")
        return given

    def keyed(self) -> dict[str, Any]:
        """The settings that affect results, which are those that go into keys."""
        return self.model_dump(mode="json")


class Gpu(Settings):
    """Speed-ups for GPUs. `true` and `false` force one. Left open, it is on unless it fails on the card."""

    graphs: bool | None = None
    """Replay whole training steps as CUDA graphs."""
    half: bool | None = None
    """Compute in bfloat16, or in float16 on cards that lack it."""
    share: bool | None = None
    """Run as many trials on each GPU as its memory holds."""


def located(path: str, info: ValidationInfo) -> str:
    """A path from a study file, made absolute: a relative one starts at that file's folder."""
    home: Path = (info.context or {}).get("home", Path.cwd())
    return str((home / Path(path).expanduser()).resolve())


Located = Annotated[str, AfterValidator(located)]
Many = Annotated[tuple[T, ...], BeforeValidator(lambda given: [given] if isinstance(given, str | dict) else given)]
"""A list, whose brackets may be left out if it has one item."""
Replicates = Annotated[Literal[1, "each"], BeforeValidator(lambda given: 1 if given == "1" else given)]
"""One for all seeds, or one for each."""
