"""Decoding one image, and cutting a study's view from it."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, TiffImagePlugin, UnidentifiedImageError

from raybench.data.mask_pixels import binary, foreground
from raybench.data.scale import Deep, Range, Scale, Window
from raybench.errors import InputError

FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP")
DICOM_SUFFIXES = (".dcm", ".dicom")
NIFTI_SUFFIXES = (".nii", ".nii.gz")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp")
SUFFIXES = (*PICTURE_SUFFIXES, *DICOM_SUFFIXES, *NIFTI_SUFFIXES)
VOLUME_SUFFIXES = (*NIFTI_SUFFIXES, ".nrrd", ".mha", ".mhd")
VOLUMES = "3-D volumes are not supported; save the slices that matter as images"
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
MAX_PIXELS = 80_000_000
NOBODY = re.compile(r"|anon|anonymous|anonymi[sz]ed|unknown|none|null|nan|n/?a|[-?]+", re.IGNORECASE)
"""What stands in the place of a patient id that is not known. Taken for an id, it would make many patients one."""

# Both libraries warn of flawed metadata, and pydicom quotes it, identifiers included. The filter is set once, because
# `catch_warnings` is not safe in threads.
warnings.filterwarnings("ignore", category=UserWarning, module=r"(PIL|pydicom)\.")
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@dataclass(frozen=True)
class Scan:
    pixels: Image.Image | Deep
    """Upright. An 8-bit image is in mode L or RGB."""
    properties: dict[str, float | str]
    """Of the file as it is stored: width, height, bytes, format, mode and bits."""
    patient: str | None = field(default=None, repr=False)
    """From a DICOM header. It must never reach a result."""

    @cached_property
    def image(self) -> Image.Image:
        """In mode L or RGB, and scaled by itself if it is deep."""
        return self.scaled(Scale())

    @property
    def range(self) -> Range | None:
        """That of its values, unless the file itself says how bright they are."""
        return self.pixels.range if isinstance(self.pixels, Deep) and self.pixels.windowed is None else None

    def scaled(self, scale: Scale) -> Image.Image:
        return _plain(Image.fromarray(scale.apply(self.pixels))) if isinstance(self.pixels, Deep) else self.pixels

    def mask(self) -> Image.Image:
        """Read as a mask, in mode 1. A label map's values are not scaled, which could round a label to nothing."""
        if isinstance(self.pixels, Deep) and self.pixels.values.ndim == 2 and not self.pixels.inverted:
            return Image.fromarray(foreground(self.pixels.values))
        return binary(self.image)


def read_image(path: str | Path, window: Window = "image") -> np.ndarray:
    """An image, upright and uint8: [height, width] if grey, else [height, width, 3]. Transparency is black.

    `window` is as `data.window`, and applies to images with more than 8 bits. By default DICOM is shown through its own
    window, and any other image by its own range. To see one on a study's scale, give the `range` that `export` records.
    """
    return np.array(decode(path).scaled(Scale(window)))


def decode(path: str | Path) -> Scan:
    path = Path(path)
    try:
        if path.exists() and not path.is_file():
            raise ValueError("it is not a file")
        return _decode(path)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def is_image(file: Path | os.DirEntry[str]) -> bool:
    """Whether a file is listed as an image: a DICOM report or a NIfTI volume is not.

    A damaged file with an image's extension is, so that reading it names the fault.
    """
    if (name := file.name.lower()).endswith(PICTURE_SUFFIXES):
        return True
    path = Path(file)
    if name.endswith(NIFTI_SUFFIXES):
        from raybench.data.nifti import is_volume

        return not is_volume(path)
    with suppress(OSError):
        if file.is_file() and (_is_dicom(start := _start(path)) or name.endswith(DICOM_SUFFIXES)):
            from raybench.data.dicom import is_document

            return not is_document(path, start)
    return name.endswith(SUFFIXES)


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ValueError(f"it has more than {MAX_PIXELS:,} pixels")


def file_properties(path: Path, size: tuple[int, int], kind: str, mode: str, bits: int) -> dict[str, float | str]:
    width, height = size
    return {"width": width, "height": height, "bytes": path.stat().st_size, "format": kind, "mode": mode, "bits": bits}


@contextmanager
def failing_as(message: str) -> Iterator[None]:
    """Decoders meet damage with errors of every type, whose text may quote a header's identifiers."""
    try:
        yield
    except Exception:
        raise ValueError(message) from None


def from_array(pixels: np.ndarray) -> Image.Image | Deep:
    """From [height, width], or [height, width, channel] with grey or RGB and perhaps alpha."""
    if pixels.dtype == bool:
        pixels = pixels * np.uint8(255)
    if pixels.dtype == np.uint8:
        return _plain(Image.fromarray(pixels))
    if pixels.shape[2:] not in ((2,), (4,)):
        return Deep(pixels)
    opaque = np.iinfo(pixels.dtype).max if pixels.dtype.kind in "iu" else 1
    return Deep(pixels[..., :3] if pixels.shape[2] == 4 else pixels[..., 0], (pixels[..., -1] / opaque).clip(0, 1))


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Undo an EXIF or TIFF orientation, which is from 1 to 8."""
    pixels = pixels.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else pixels
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def _start(path: Path) -> bytes:
    with path.open("rb", buffering=0) as file:
        return file.read(512)


def _is_dicom(start: bytes) -> bool:
    return start[128:132] == b"DICM"


def _decode(path: Path) -> Scan:
    """Each format's library is imported only when a file needs it."""
    if path.name.lower().endswith(NIFTI_SUFFIXES):
        from raybench.data.nifti import read_nifti

        return read_nifti(path)
    if path.name.lower().endswith(VOLUME_SUFFIXES):
        raise ValueError(VOLUMES)
    if not _is_dicom(start := _start(path)):  # asked first, since DICOM's preamble may be a TIFF header
        if start.startswith(TIFF_SIGNATURES):
            from raybench.data.tiff import read_deep_tiff

            return read_deep_tiff(path) or _picture(path)
        with suppress(UnidentifiedImageError):
            return _picture(path)
        if path.suffix.lower() not in DICOM_SUFFIXES:  # old writers leave the preamble out
            raise ValueError("not an image in a known format")
    from raybench.data.dicom import read_dicom

    return read_dicom(path)


def _picture(path: Path) -> Scan:
    with Image.open(path, formats=FORMATS) as image:
        check_size(*image.size)
        bits = _bits(image)
        properties = file_properties(path, image.size, str(image.format), image.mode, bits)
        if bits > 8:  # of colour, Pillow keeps the upper 8 bits, which leaves a 12-bit camera 16 levels
            from imagecodecs import png_decode

            with failing_as("its pixels are damaged"):
                pixels = png_decode(path.read_bytes())
            return Scan(from_array(upright(pixels, image.getexif().get(ExifTags.Base.Orientation, 1))), properties)
        ImageOps.exif_transpose(image, in_place=True)
        return Scan(_plain(image), properties)


def _bits(image: ImageFile.ImageFile) -> int:
    """Per channel, in the file. Pillow's mode does not tell: it opens 16-bit colour as plain RGB."""
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return int(np.max(image.tag_v2.get(TiffImagePlugin.BITSPERSAMPLE, 1)))
    if image.format == "PNG" and image.tile and (depth := re.search(r";(\d+)", str(image.tile[0].args))):
        return int(depth[1])
    return 1 if image.mode == "1" else 8


def _plain(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    if image.mode in ("L", "1"):
        return image.convert("L")
    red, green, blue = (image := image.convert("RGB")).split()
    return red if red.tobytes() == green.tobytes() == blue.tobytes() else image


def cut(image: Image.Image, mask: Image.Image | None, size: int, blank: bool, pad: bool = False) -> np.ndarray | None:
    """The box around `mask`, or else the whole image, as uint8 [size, size, channel]. None if the mask is empty.

    With `blank`, all that lies outside the mask is black. With `pad`, the box keeps its shape, centred on black. A mask
    may differ from its image in size.
    """
    box: tuple[float, float, float, float] = (0, 0, *image.size)
    if mask is not None:
        mask = binary(mask)
        if (bounds := mask.getbbox()) is None:
            return None
        left, top, right, bottom = bounds
        across, down = image.width / mask.width, image.height / mask.height
        box = (left * across, top * down, min(right * across, image.width), min(bottom * down, image.height))
        if blank:
            inside = mask.resize(image.size, Image.Resampling.NEAREST)
            image = Image.composite(image, Image.new(image.mode, image.size), inside)
    sides = (box[2] - box[0], box[3] - box[1])
    width, height = (max(1, round(size * side / max(sides))) if pad else size for side in sides)
    image = image.resize((width, height), Image.Resampling.BICUBIC, box)
    if pad:  # Pillow fills what a crop takes from outside the image with black
        left, top = -((size - width) // 2), -((size - height) // 2)
        image = image.crop((left, top, left + size, top + size))
    return np.asarray(image).reshape(size, size, -1)
