"""A DICOM file as a viewer shows it. Section numbers are those of the standard's part 3."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from pydicom import Dataset, dcmread, uid
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut, apply_voi
from pydicom.pixels.utils import pixel_array

from raybench.data.images import NOBODY, VOLUMES, Scan, check_size, from_array

DECODERS = {
    **dict.fromkeys(uid.UncompressedTransferSyntaxes, ""),
    uid.RLELossless: "pydicom",
    **dict.fromkeys([uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit], "pillow"),
    **dict.fromkeys([uid.JPEGLossless, uid.JPEGLosslessSV1, *uid.JPEGLSTransferSyntaxes], "gdcm"),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "pylibjpeg"),
}
"""Named, so that pixels do not depend on which other decoders are installed."""
WITHOUT_META = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}


def read_dicom(path: Path) -> Scan:
    """Raises ValueError with a message that quotes nothing from the header."""
    with _or_else("it is not a readable DICOM file"):
        header = dcmread(path, force=True, defer_size="1 MB")
        syntax = header.file_meta.get("TransferSyntaxUID") or WITHOUT_META[header.original_encoding]  # type: ignore[index]
        header.file_meta.TransferSyntaxUID = syntax
        width, height, frames = (int(header.get(name) or 0) for name in ("Columns", "Rows", "NumberOfFrames"))
        bits = int(header.get("BitsStored") or 0)
        mode, patient = (str(header.get(name) or "").strip() for name in ("PhotometricInterpretation", "PatientID"))
    if not (width and height):
        raise ValueError("it is not a DICOM image")
    if frames > 1:
        raise ValueError(f"it has {frames} frames, and {VOLUMES}")
    check_size(width, height)
    if syntax not in DECODERS or (syntax == uid.JPEGExtended12Bit and bits > 8):
        raise ValueError("its compression is not supported; decompress it, as with `gdcmconv --raw`")
    with _or_else("its DICOM pixels are missing or damaged"):
        if DECODERS[syntax] == "gdcm":
            _check_frame(header)
        stored = pixel_array(header, index=0, decoding_plugin=DECODERS[syntax])
    with _or_else("its DICOM rescale, window or palette is damaged"):
        shown = _shown(stored, header, mode)
    if shown.min() == shown.max() and stored.min() != stored.max():
        raise ValueError("its DICOM window hides the whole image")
    size = {"width": width, "height": height, "bytes": path.stat().st_size}
    properties: dict[str, float | str] = {**size, "format": "DICOM", "mode": mode, "bits": bits}
    return Scan(from_array(shown), properties, None if NOBODY.fullmatch(patient) else patient)


@contextmanager
def _or_else(message: str) -> Iterator[None]:
    """pydicom meets damage with errors of every type, whose text may quote the header."""
    try:
        yield
    except Exception:
        raise ValueError(message) from None


def _check_frame(header: Dataset) -> None:
    """GDCM aborts the whole process if a lossless JPEG's own frame header disagrees with the DICOM header."""
    frame = next(re.finditer(rb"\xff[\xc3\xf7]\x00[\x0b\x11](.{6})", header.PixelData, re.DOTALL))
    bits, *shape = struct.unpack(">BHHB", frame[1])
    if shape != [header.Rows, header.Columns, header.SamplesPerPixel] or not bits <= header.BitsAllocated <= 16:
        raise ValueError


def _shown(stored: np.ndarray, header: Dataset, mode: str) -> np.ndarray:
    """As uint8 where the file says how bright it is, and otherwise in a type that will be scaled to its range."""
    if mode == "PALETTE COLOR":
        return apply_color_lut(stored, header)
    if stored.ndim == 3:
        return stored
    values = apply_modality_lut(stored, header)
    if (brightness := _windowed(values, header)) is not None:
        values = (255 * brightness).round().astype(np.uint8)
    elif stored.dtype == np.uint8 and header.BitsStored == 8 and np.array_equal(values, stored):
        values = stored
    else:
        values = values.astype(np.float64)
    return 255 - values if mode == "MONOCHROME1" else values


def _windowed(values: np.ndarray, header: Dataset) -> np.ndarray | None:
    """From 0 to 1, through the first lookup table or window. None if there is neither.

    pydicom's own windowing does not say what range it maps to.
    """
    if tables := header.get("VOILUTSequence"):
        shown = apply_voi(values.round().astype(np.int64), header) / (2 ** tables[0].LUTDescriptor[2] - 1)
        return np.asarray(shown.clip(0, 1))
    centre, width = (np.ravel(header.get(name))[0] for name in ("WindowCenter", "WindowWidth"))
    if centre in (None, "") or not width or width < 0:
        return None
    function, offset = header.get("VOILUTFunction") or "LINEAR", values - np.float64(centre)
    if function == "SIGMOID":  # C.11.2.1.3.1
        return np.asarray(0.5 + np.tanh(2 * offset / width) / 2)
    if function != "LINEAR_EXACT":  # C.11.2.1.2.1
        offset, width = offset + 0.5, width - 1
    return np.asarray((offset / width + 0.5).clip(0, 1) if width > 0 else offset > 0)
