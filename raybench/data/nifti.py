"""NIfTI files that hold one slice."""

from __future__ import annotations

import logging
from pathlib import Path

import numpy as np
from nibabel import imageglobals, loadsave, orientations
from nibabel.nifti1 import Nifti1Image
from numpy.lib.recfunctions import structured_to_unstructured

from raybench.data.images import VOLUMES, Scan, check_size, failing_as, file_properties, from_array
from raybench.data.scale import Deep

imageglobals.logger.setLevel(logging.CRITICAL)  # it reports each flaw that it mends in a header


def is_volume(path: Path) -> bool:
    """Only the header is read. A damaged file is no volume."""
    try:
        return path.is_file() and _has_slices(_open(path).shape)
    except ValueError:
        return False


def read_nifti(path: Path) -> Scan:
    """The slice as DICOM shows it: the patient's right or front at the left, and the front or head at the top."""
    file = _open(path)
    if _has_slices(file.shape):
        raise ValueError(f"it has the shape {file.shape}, and {VOLUMES}")
    check_size(int(np.prod(file.shape, dtype=float)), 1)
    with failing_as("its NIfTI pixels or axes are damaged"):
        voxels = np.asarray(file.dataobj).reshape((*file.shape, 1, 1)[:3])
        voxels = orientations.apply_orientation(voxels, orientations.io_orientation(file.affine))
        pixels = voxels.squeeze(int(np.argmin(voxels.shape))).T[::-1, ::-1]
    if pixels.dtype.kind == "c":
        raise ValueError("its pixels are complex numbers")
    size, stored = (pixels.shape[1], pixels.shape[0]), file.get_data_dtype()
    if stored.names:
        return Scan(from_array(structured_to_unstructured(pixels)), file_properties(path, size, "NIfTI", "RGB", 8))
    properties = file_properties(path, size, "NIfTI", "L", 8 * stored.itemsize)
    if (missing := np.isnan(pixels)).any():  # how NIfTI marks what lies outside the body
        return Scan(Deep(np.where(missing, 0, pixels), ~missing), properties)
    return Scan(from_array(pixels), properties)


def _open(path: Path) -> Nifti1Image:
    with failing_as("it is not a readable NIfTI file"):
        file = loadsave.load(path, mmap=False)
        assert isinstance(file, Nifti1Image)  # as NIfTI-2 is too
        return file


def _has_slices(shape: tuple[int, ...]) -> bool:
    return sum(side > 1 for side in shape) > 2 or any(side > 1 for side in shape[3:])
