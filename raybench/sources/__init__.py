"""Sources of further training images. A new one is a file in this folder and an entry in `BUILT_IN`."""

from raybench.config import plugins
from raybench.sources.cgan import CGAN
from raybench.sources.classical import Classical
from raybench.sources.diffusion import Diffusion
from raybench.sources.duplicate import Duplicate
from raybench.sources.folder import Folder
from raybench.sources.source import Source
from raybench.sources.stylegan import StyleGAN

BUILT_IN: tuple[type[Source], ...] = (Duplicate, Classical, Folder, StyleGAN, CGAN, Diffusion)


def kinds() -> dict[str, type[Source]]:
    """Each `kind` that a study can name: the built-in ones, and those of the loaded plug-ins."""
    found = [getattr(each, "source", each) for each in plugins.defined().values() if plugins.version(each)]
    own = [each for each in found if isinstance(each, type) and issubclass(each, Source)]
    return {each.model_fields["kind"].default or each.__name__: each for each in (*BUILT_IN, *own)}
