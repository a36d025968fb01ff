"""A DICOM file as a viewer shows it. Section numbers are those of the standard's part 3."""

from __future__ import annotations

import re
import struct
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numpy as np
from PIL import Image
from pydicom import Dataset, dcmread, uid
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import pixel_array

from raybench.data.images import NOBODY, VOLUMES, Scan, check_size, failing_as, file_properties, from_array
from raybench.data.scale import Deep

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
    with failing_as("it is not a readable DICOM file"):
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
    with failing_as("its DICOM pixels are missing or damaged"):
        if DECODERS[syntax] == "gdcm":
            _check_frame(header)
        stored = pixel_array(header, index=0, decoding_plugin=DECODERS[syntax])
    with failing_as("its DICOM rescale, window or palette is damaged"):
        pixels = _pixels(stored, header, mode)
    if isinstance(pixels, Deep) and pixels.windowed is not None:
        darkest, brightest = round(255 * pixels.windowed.min()), round(255 * pixels.windowed.max())
        if darkest == brightest and stored.min() != stored.max():
            raise ValueError("its DICOM window hides the whole image")
    properties = file_properties(path, (width, height), "DICOM", mode, bits)
    return Scan(pixels, properties, None if NOBODY.fullmatch(patient) else patient)


def is_document(path: Path, start: bytes) -> bool:
    """Whether a file is a report, a plan or the like. Most images say otherwise in `start`, their first bytes."""
    kind = re.search(rb"\x02\x00\x02\x00UI..([\d.]+)", start, re.DOTALL)  # MediaStorageSOPClassUID
    if kind and "Image" in uid.UID(kind[1].decode()).name:
        return False
    with suppress(Exception):  # reading a damaged file will name it
        header = dcmread(path, force=True, stop_before_pixels=True, specific_tags=["SOPClassUID", "Rows"])
        return "Rows" not in header and "Image" not in uid.UID(kind[1].decode() if kind else header.SOPClassUID).name
    return False


def _check_frame(header: Dataset) -> None:
    """GDCM aborts the whole process if a lossless JPEG's own frame header disagrees with the DICOM header."""
    frame = next(re.finditer(rb"\xff[\xc3\xf7]\x00[\x0b\x11](.{6})", header.PixelData, re.DOTALL))
    bits, *shape = struct.unpack(">BHHB", frame[1])
    if shape != [header.Rows, header.Columns, header.SamplesPerPixel] or not bits <= header.BitsAllocated <= 16:
        raise ValueError


def _pixels(stored: np.ndarray, header: Dataset, mode: str) -> Image.Image | Deep:
    if mode == "PALETTE COLOR":
        colours = apply_color_lut(stored, header)
        return from_array((colours >> 8 if colours.max() > 255 else colours).astype(np.uint8))
    if stored.ndim == 3:
        return from_array(stored)
    values = _rescaled(stored, _frame_settings(header, "PixelValueTransformationSequence"))
    windowed = _windowed(values, _frame_settings(header, "FrameVOILUTSequence"))
    # MONOCHROME1 comes with the shape INVERSE, and the two mean one inversion (C.8.11.3.1.2).
    inverted = mode == "MONOCHROME1" or header.get("PresentationLUTShape") == "INVERSE"
    if windowed is None and stored.dtype == np.uint8 and header.BitsStored == 8 and values is stored:
        return from_array(255 - stored if inverted else stored)
    return Deep(values, _not_padding(stored, header), inverted, windowed)


def _frame_settings(header: Dataset, sequence: str) -> Dataset:
    """Enhanced files keep the rescale and the window in functional groups (C.7.6.16)."""
    for groups in ("PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence"):
        if header.get(groups) and (items := header[groups][0].get(sequence)):
            return cast(Dataset, items[0])
    return header


def _first(settings: Dataset, name: str) -> Any:
    """An attribute's first value, or None if it is absent or empty."""
    value = np.ravel(settings.get(name))[0]
    return None if isinstance(value, str) and not value.strip() else value


def _not_padding(stored: np.ndarray, header: Dataset) -> np.ndarray | None:
    """C.7.5.1.1.2. Writers mix up signed and unsigned, so the values are read as the pixels are."""
    ends = [_first(header, name) for name in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    if ends[0] is None:
        return None
    padding = np.array([end for end in ends if end is not None]).astype(stored.dtype)
    return np.asarray((stored < padding.min()) | (stored > padding.max()))


def _rescaled(stored: np.ndarray, settings: Dataset) -> np.ndarray:
    """In the modality's units, such as Hounsfield's (C.11.1)."""
    if tables := settings.get("ModalityLUTSequence"):
        return _looked_up(stored, tables[0])
    slope, intercept = float(_first(settings, "RescaleSlope") or 1), float(_first(settings, "RescaleIntercept") or 0)
    return stored if (slope, intercept) == (1, 0) else stored * slope + intercept


def _looked_up(values: np.ndarray, table: Dataset) -> np.ndarray:
    """C.11.2.1.1. pydicom's `apply_voi` indexes in the entries' type, which wraps if they have 8 bits."""
    count, first, data = table.LUTDescriptor[0] % 2**16 or 2**16, table.LUTDescriptor[1], table.LUTData
    if isinstance(data, bytes):
        word = ">u2" if table.original_encoding[1] is False else "<u2"
        entries = np.frombuffer(data, word if len(data) >= 2 * count else "u1")
    else:
        entries = np.ravel(data)
        entries = entries if len(entries) >= count else entries.astype("<u2").view("u1")
    return np.asarray(entries[(values.round().astype(np.int64) - first).clip(0, count - 1)])


def _windowed(values: np.ndarray, settings: Dataset) -> np.ndarray | None:
    """From 0 to 1, through the first lookup table or window. None if there is neither.

    pydicom's own windowing does not say what range it maps to.
    """
    if tables := settings.get("VOILUTSequence"):
        return np.asarray((_looked_up(values, tables[0]) / (2 ** tables[0].LUTDescriptor[2] - 1)).clip(0, 1))
    centre, width = _first(settings, "WindowCenter"), _first(settings, "WindowWidth")
    if centre is None or not width or width < 0:
        return None
    function, offset = settings.get("VOILUTFunction") or "LINEAR", values - np.float64(centre)
    if function == "SIGMOID":  # C.11.2.1.3.1
        return np.asarray(0.5 + np.tanh(2 * offset / width) / 2)
    if function != "LINEAR_EXACT":  # C.11.2.1.2.1
        offset, width = offset + 0.5, width - 1
    return np.asarray((offset / width + 0.5).clip(0, 1) if width > 0 else offset > 0, np.float64)
