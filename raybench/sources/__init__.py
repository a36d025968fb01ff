"""Sources of further training images. A new one is a file in this folder and a line in `KINDS`."""

from raybench.sources.classical import Classical
from raybench.sources.duplicate import Duplicate
from raybench.sources.source import Source
from raybench.sources.stylegan import StyleGAN

KINDS: dict[str, type[Source]] = {
    "duplicate": Duplicate,
    "classical": Classical,
    "stylegan2-ada": StyleGAN,
}
