"""The `data.segmenter` block of a study."""

from typing import Any

from pydantic import Field, PositiveFloat, PositiveInt, ValidationInfo, field_validator

from raybench.config.settings import Settings, located
from raybench.nn.settings import Backbone


class Segmenter(Settings):
    pairs: str | None = None
    """The folder of images and masks that it learns from."""
    encoder: Backbone = Backbone(name="resnet34")
    size: int = Field(128, ge=32, le=1024)
    """Pixels a side at which it sees images and predicts masks."""
    steps: PositiveInt = 400
    batch_size: int = Field(4, ge=2, le=1024)
    lr: PositiveFloat = 0.001
    """The peak, reached after a tenth of the steps."""

    @field_validator("pairs")
    @classmethod
    def _located(cls, pairs: str | None, info: ValidationInfo) -> str | None:
        return None if pairs is None else located(pairs, info)

    def keyed(self) -> dict[str, Any]:
        """The folder's path is left out, since a task's key has the hashes of its pixels."""
        return self.model_dump(mode="json", exclude={"pairs"}) | {"encoder": self.encoder.keyed()}
