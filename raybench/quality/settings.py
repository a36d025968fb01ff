"""The `quality` block of a study."""

from pydantic import Field

from raybench.config.settings import Settings
from raybench.nn.settings import Backbone

PYTORCH_FID = "pytorch-fid"


class Features(Backbone):
    """The network whose features FID and KID compare: any timm name, or `pytorch-fid`."""

    size: int | None = Field(None, ge=8, le=1024)
    """The pixels that images are resized to. By default, those that the weights were trained on."""

    @property
    def title(self) -> str:
        """Names everything that makes two FIDs incomparable."""
        weights = self.file.name if self.file else "untrained" if self.weights == "none" else None
        details = ", ".join(filter(None, [weights, f"{self.size} px" if self.size else None]))
        return f"{self.name} ({details})" if details else self.name


class Quality(Settings):
    features: Features = Features(name="inception_v3.tv_in1k")
    samples: int = Field(2000, ge=2, le=50_000)
    """Generated images per class that each snapshot is scored on."""
    similarity: int | None = Field(None, ge=0, le=2000)
    """Images per set whose pairs are compared. By default 300 if a source is generated, and else none."""
