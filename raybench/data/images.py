"""Decoding one image, and cutting a study's view from it."""

from __future__ import annotations

import re
import warnings
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile, ImageOps, TiffImagePlugin, UnidentifiedImageError

from raybench.errors import InputError

FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP")
DICOM_SUFFIXES = (".dcm", ".dicom")
SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", *DICOM_SUFFIXES)
VOLUME_SUFFIXES = (".nii", ".nii.gz", ".nrrd", ".mha", ".mhd")
VOLUMES = "3-D volumes are not supported; save the slices that matter as images"
MAX_PIXELS = 80_000_000
NOBODY = re.compile(r"|anon|anonymous|anonymi[sz]ed|unknown|none|null|nan|n/?a|[-?]+", re.IGNORECASE)
"""What stands in the place of a patient id that is not known. Taken for an id, it would make many patients one."""

# Both libraries warn of flawed metadata, and pydicom quotes it, identifiers included. The filter is set once, because
# `catch_warnings` is not safe in threads.
warnings.filterwarnings("ignore", category=UserWarning, module=r"(PIL|pydicom)\.")
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@dataclass(frozen=True)
class Scan:
    image: Image.Image
    """Upright, in mode L or RGB."""
    properties: dict[str, float | str]
    """Of the file as it is stored: width, height, bytes, format, mode and bits."""
    patient: str | None = field(default=None, repr=False)
    """From a DICOM header. It must never reach a result."""


def read_image(path: str | Path) -> np.ndarray:
    """An image as a sweep sees it, upright and uint8: [height, width] if grey, else [height, width, 3].

    DICOM is shown through its own window. Any other image with more than 8 bits is scaled from its darkest to its
    brightest pixel. Transparency is black.
    """
    return np.array(decode(path).image)


def decode(path: str | Path) -> Scan:
    path = Path(path)
    try:
        if path.name.lower().endswith(VOLUME_SUFFIXES):
            raise ValueError(VOLUMES)
        if path.exists() and not path.is_file():
            raise ValueError("it is not a file")
        # DICOM is tried first, since its preamble may be a TIFF header.
        return _dicom(path) if has_dicom_preamble(path) else _picture(path)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def has_dicom_preamble(path: Path) -> bool:
    with path.open("rb", buffering=0) as file:
        return file.read(132)[128:] == b"DICM"


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ValueError(f"it has more than {MAX_PIXELS:,} pixels")


def from_array(pixels: np.ndarray) -> Image.Image:
    """An array, [height, width] or [height, width, RGB or RGBA], in mode L or RGB."""
    if pixels.dtype == np.uint8:
        return _plain(Image.fromarray(pixels))
    deep = pixels.astype(np.float64)
    if not np.isfinite(deep).all():
        raise ValueError("it has pixels that are not numbers")
    opacity = 1
    if deep.shape[2:] == (4,):
        opaque = np.iinfo(pixels.dtype).max if pixels.dtype.kind in "iu" else 1
        deep, opacity = deep[..., :3], pixels[..., 3:] / opaque
    return from_array(((deep - deep.min()) * (255 / (np.ptp(deep) or 1)) * opacity).round().astype(np.uint8))


def _dicom(path: Path) -> Scan:
    from raybench.data.dicom import read_dicom

    return read_dicom(path)


def _picture(path: Path) -> Scan:
    try:
        image = Image.open(path, formats=FORMATS)
    except UnidentifiedImageError:
        if path.suffix.lower() in DICOM_SUFFIXES:  # old writers leave the preamble out
            return _dicom(path)
        raise ValueError("not an image in a known format") from None
    with image:
        check_size(*image.size)
        if image.format == "TIFF" and getattr(image, "n_frames", 1) > 1:
            raise ValueError(f"it is a stack of images, and {VOLUMES}")
        bits = _bits(image)
        properties: dict[str, float | str] = {
            "width": image.width,
            "height": image.height,
            "bytes": path.stat().st_size,
            "format": str(image.format),
            "mode": image.mode,
            "bits": bits,
        }
        if bits > 8 and image.mode in ("RGB", "RGBA"):
            return Scan(_deep_colour(path, image), properties)
        ImageOps.exif_transpose(image, in_place=True)
        return Scan(from_array(np.asarray(image)) if image.mode.startswith(("I", "F")) else _plain(image), properties)


def _bits(image: ImageFile.ImageFile) -> int:
    """Per channel, in the file. Pillow's mode does not tell: it opens 16-bit colour as plain RGB."""
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return int(np.max(image.tag_v2.get(TiffImagePlugin.BITSPERSAMPLE, 1)))
    if image.format == "PNG" and image.tile and (depth := re.search(r";(\d+)", str(image.tile[0].args))):
        return int(depth[1])
    return 1 if image.mode == "1" else 8


def _deep_colour(path: Path, image: Image.Image) -> Image.Image:
    """Pillow keeps only the upper 8 of 16 bits, which leaves a 12-bit camera 16 levels."""
    import cv2

    exif = image.getexif()
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError("its pixels are damaged")
    plain = from_array(pixels[..., [2, 1, 0, 3][: len(image.mode)]])
    if image.format == "PNG":  # OpenCV has turned a TIFF upright already
        plain.info["exif"] = exif.tobytes()
    ImageOps.exif_transpose(plain, in_place=True)
    return plain


def _plain(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    if image.mode in ("L", "1"):
        return image.convert("L")
    red, green, blue = (image := image.convert("RGB")).split()
    return red if red.tobytes() == green.tobytes() == blue.tobytes() else image


def binary(mask: Image.Image) -> Image.Image:
    """A mask in mode 1."""
    levels = np.asarray(mask.convert("L"))
    # Label maps count 1, 2, ...; masks saved as pictures are white, perhaps with compression noise.
    return Image.fromarray(levels > (127 if levels.max() > 127 else 0))


def cut(image: Image.Image, mask: Image.Image | None, size: int, blank: bool) -> np.ndarray | None:
    """The box around `mask`, or else the whole image, as uint8 [size, size, channel]. None if the mask is empty.

    With `blank`, all that lies outside the mask is black. A mask may differ from its image in size.
    """
    box = None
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
    return np.asarray(image.resize((size, size), Image.Resampling.BICUBIC, box)).reshape(size, size, -1)
