"""Sources of further training images. A new one is a file in this folder and a line in `KINDS`."""

from raybench.sources.cgan import CGAN
from raybench.sources.classical import Classical
from raybench.sources.duplicate import Duplicate
from raybench.sources.folder import Folder
from raybench.sources.source import Generator, Recipe
from raybench.sources.stylegan import StyleGAN

Source = Recipe | Generator | Folder

KINDS: dict[str, type[Source]] = {
    "duplicate": Duplicate,
    "classical": Classical,
    "folder": Folder,
    "stylegan2-ada": StyleGAN,
    "cgan": CGAN,
}
