import struct
import warnings
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import nibabel
import numpy as np
import pydicom
import pytest
import tifffile
from PIL import Image, ImageFilter, ImageOps
from pydicom.pixels import apply_modality_lut, apply_windowing
from studies import real_data

from raybench import InputError, read_image
from raybench.data.images import cut, decode
from raybench.data.mask_pixels import binary, looks_like_mask

RAMP = np.tile(np.linspace(0, 255, 16).round().astype(np.uint8), (8, 1))
COLOURS = np.dstack([RAMP, RAMP[:, ::-1], RAMP // 2])
TWELVE_BITS = np.arange(0, 4096, 32, np.uint16).reshape(8, 16)
SHIPPED = Path(pydicom.__file__).parent / "data" / "test_files"


def write_dicom(path, pixels=TWELVE_BITS, mode="MONOCHROME2", bits=12, **elements):
    header = pydicom.Dataset()
    header.SOPClassUID, header.SOPInstanceUID = pydicom.uid.SecondaryCaptureImageStorage, "1.2.3"
    header.set_pixel_data(pixels, mode, bits, generate_instance_uid=False)
    header.update(elements)
    path.parent.mkdir(parents=True, exist_ok=True)
    header.save_as(path, enforce_file_format=True)
    return path


def write_nifti(path, voxels, axes=(-1, -1, 1)):
    """By default with DICOM's axes, so that `voxels` are [column, row, slice]."""
    nibabel.save(nibabel.Nifti1Image(voxels, np.diag([*axes, 1.0])), path)
    return path


def item(**elements):
    dataset = pydicom.Dataset()
    dataset.update(elements)
    return [dataset]


@pytest.mark.parametrize(
    ("image", "name"),
    [
        *((Image.fromarray(RAMP).convert(mode), "a.png") for mode in ("L", "RGB", "RGBA", "LA", "P")),
        (Image.fromarray(RAMP.astype(np.uint16) * 16 + 100), "twelve-bit.png"),
        (Image.fromarray(RAMP.astype(np.float32) / 255), "float.tif"),
        (Image.fromarray(RAMP), "a.bmp"),
    ],
)
def test_the_same_picture_however_it_is_saved(tmp_path, image, name):
    image.save(tmp_path / name)
    assert np.array_equal(read_image((tmp_path / name).rename(tmp_path / "wrong.JPG")), RAMP)


def test_exif_rotation_is_applied_and_properties_are_the_files(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(RAMP).convert("RGB").save(path := tmp_path / "a.png", exif=exif)
    assert np.array_equal(read_image(path), np.rot90(RAMP, -1))
    stored = {"width": 16, "height": 8, "bytes": len(path.read_bytes()), "format": "PNG", "mode": "RGB", "bits": 8}
    assert decode(path).properties == stored


def chunk(kind, content):
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("alpha", [False, True])
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_sixteen_bit_colour_keeps_all_its_levels(tmp_path, name, alpha, turned):
    deep, expected, path = COLOURS.astype(np.uint16) * 4 + 100, COLOURS.copy(), tmp_path / name
    if alpha:
        deep = np.dstack([deep, np.full(RAMP.shape, 65535, np.uint16)])
        deep[0, :, 3] = expected[0] = 0
    if name == "a.tif":
        tifffile.imwrite(path, deep, photometric="rgb", extratags=[(274, "H", 1, 6 if turned else 1)])
    else:
        exif = Image.Exif()
        exif[0x0112] = 6 if turned else 1
        png = cv2.imencode(".png", deep[..., [2, 1, 0, 3][: deep.shape[2]]])[1].tobytes()
        path.write_bytes(png[:33] + chunk(b"eXIf", exif.tobytes()[6:]) + png[33:])
    assert np.array_equal(read_image(path), np.rot90(expected, -turned))
    assert decode(path).properties["bits"] == 16


def test_what_is_too_large_or_not_flat_is_refused_from_its_header(tmp_path):
    size = chunk(b"IHDR", struct.pack(">IIBBBBB", 9000, 9000, 8, 0, 0, 0, 0))
    (tmp_path / "vast.png").write_bytes(b"\x89PNG\r\n\x1a\n" + size + chunk(b"IDAT", b""))
    write_dicom(tmp_path / "vast.dcm", Rows=9000, Columns=9000)
    write_dicom(tmp_path / "film.dcm", np.stack([TWELVE_BITS] * 5))
    tifffile.imwrite(tmp_path / "stack.tif", np.stack([RAMP] * 5))
    write_nifti(tmp_path / "a.nii.gz", np.dstack([RAMP] * 5))
    causes = {"vast.png": "pixels", "vast.dcm": "pixels", "film.dcm": "5 frames", "stack.tif": "3-D", "a.nii.gz": "3-D"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            decode(tmp_path / name)


def test_decoding_in_threads_leaves_the_callers_warnings_alone(tmp_path):
    Image.fromarray(RAMP).save(tmp_path / "a.png")
    before = list(warnings.filters)
    with ThreadPoolExecutor(8) as threads:
        seen = list(threads.map(lambda _: (decode(tmp_path / "a.png"), list(warnings.filters))[1], range(200)))
    assert all(filters == before for filters in seen)


@pytest.mark.parametrize("on", [1, 255])
def test_cropping_follows_a_mask_of_another_size(on):
    image, mask = np.random.default_rng(0).integers(1, 256, (40, 40), np.uint8), np.zeros((20, 20), np.uint8)
    mask[2:10, 5:13], mask[2:4, 5:7] = on, 0
    for given in Image.fromarray(mask), binary(Image.fromarray(mask)):
        crop, masked = (cut(Image.fromarray(image), given, 16, blank)[..., 0] for blank in (False, True))
        assert np.array_equal(crop, image[4:20, 10:26])
        assert np.array_equal(masked, crop * np.kron(mask[2:10, 5:13] > 0, np.ones((2, 2))))


@pytest.mark.parametrize("mode", ["MONOCHROME1", "MONOCHROME2"])
@pytest.mark.parametrize("function", ["LINEAR", "LINEAR_EXACT", "SIGMOID"])
def test_rescale_and_window_agree_with_pydicom(tmp_path, function, mode):
    window = {"WindowCenter": [40, 900], "WindowWidth": [400, 20], "VOILUTFunction": function}
    path = write_dicom(tmp_path / "IM0", mode=mode, RescaleSlope=0.5, RescaleIntercept=-1024, **window)
    header = pydicom.dcmread(path)
    expected = (apply_windowing(apply_modality_lut(TWELVE_BITS, header), header) + 1024) / (4095 * 0.5) * 255
    assert np.abs(read_image(path) - (255 - expected if mode == "MONOCHROME1" else expected)).max() <= 0.501


def test_a_lookup_table_is_applied(tmp_path):
    table = pydicom.Dataset()
    levels = (np.sqrt(np.arange(4096) / 4095) * 1023).round().astype("<u2")
    table.add_new("LUTDescriptor", "US", [4096, 0, 10])
    table.add_new("LUTData", "OW", levels.tobytes())
    shown = read_image(write_dicom(tmp_path / "a.dcm", VOILUTSequence=[table]))
    assert np.array_equal(shown, (levels[TWELVE_BITS] / 1023 * 255).round())


@pytest.mark.parametrize(
    "window", [{}, {"WindowCenter": None, "WindowWidth": None}, {"WindowCenter": 0, "WindowWidth": 0}]
)
def test_dicom_without_a_window_is_read_like_any_image(tmp_path, window):
    signed = RAMP.astype(np.int16) * 100 - 9000
    assert np.array_equal(read_image(write_dicom(tmp_path / "a", signed, bits=16, **window)), RAMP)
    assert np.array_equal(read_image(write_dicom(tmp_path / "b", signed, "MONOCHROME1", 16, **window)), 255 - RAMP)
    assert np.array_equal(read_image(write_dicom(tmp_path / "c", RAMP // 2, bits=8, **window)), RAMP // 2)


def test_dicom_without_a_preamble(tmp_path):
    header = pydicom.dcmread(path := write_dicom(tmp_path / "a.dcm", RAMP, bits=8))
    del header.file_meta
    header.preamble = None
    pydicom.dcmwrite(path, header, implicit_vr=False, little_endian=True)
    assert b"DICM" not in path.read_bytes()
    assert np.array_equal(read_image(path), RAMP)


@pytest.mark.parametrize(
    ("plain", "packed", "tolerance"),
    [
        *(("MR_small", f"MR_small_{way}", 0) for way in ("RLE", "bigendian", "jp2klossless", "jpeg_ls_lossless")),
        *(("SC_rgb_rle", f"SC_rgb_{way}", 0) for way in ("jpeg_gdcm", "rle_16bit")),
        *(("SC_rgb_rle", name, 5) for name in ("SC_rgb_jpeg_dcmtk", "SC_ybr_full_422_uncompressed")),
    ],
)
def test_compressed_dicom_shows_the_same_picture(plain, packed, tolerance):
    difference = read_image(SHIPPED / f"{plain}.dcm").astype(int) - read_image(SHIPPED / f"{packed}.dcm")
    assert np.abs(difference).mean() <= tolerance


def test_a_dicom_palette_gives_colour():
    header = pydicom.dcmread(path := SHIPPED / "examples_palette.dcm")
    tables = [header[f"{colour}PaletteColorLookupTableData"].value for colour in ("Red", "Green", "Blue")]
    expected = np.dstack([np.frombuffer(table, "<u2")[header.pixel_array] for table in tables])
    assert np.array_equal(read_image(path), expected >> 8)


def test_the_patient_is_read_but_never_shown(tmp_path):
    scan = decode(path := write_dicom(tmp_path / "a.dcm", PatientID="SECRET"))
    assert (scan.patient, scan.properties["bits"], scan.properties["format"]) == ("SECRET", 12, "DICOM")
    assert "SECRET" not in repr(scan)
    assert decode(write_dicom(path, PatientID="Anonymous")).patient is None
    with pytest.raises(InputError) as refusal:
        decode(write_dicom(path, PatientID="SECRET", PhotometricInterpretation="SECRET"))
    assert "SECRET" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("MR_truncated", "damaged"), ("JPGExtended", "compression is not supported"), ("rtplan", "not a DICOM image")],
)
def test_unusable_dicom_is_refused(name, cause):
    with pytest.raises(InputError, match=f"{name}.dcm: .*{cause}"):
        decode(SHIPPED / f"{name}.dcm")


@pytest.mark.parametrize("lie", [{"Rows": 300}, {"BitsAllocated": 32, "BitsStored": 32}])
@pytest.mark.parametrize("name", ["SC_rgb_jpeg_gdcm", "MR_small_jpeg_ls_lossless"])
def test_a_header_at_odds_with_its_jpeg_does_not_end_the_process(tmp_path, name, lie):
    header = pydicom.dcmread(SHIPPED / f"{name}.dcm")
    header.update(lie)
    header.save_as(tmp_path / "a.dcm")
    with pytest.raises(InputError, match="damaged"):
        decode(tmp_path / "a.dcm")


def test_a_window_that_hides_everything_is_refused(tmp_path):
    with pytest.raises(InputError, match="window hides"):
        decode(write_dicom(tmp_path / "a.dcm", WindowCenter=9000, WindowWidth=100))


def test_real_x_rays_in_dicom():
    positive, negative = (real_data(f"samples/{name}.dcm") for name in ("rsna-monochrome2", "monochrome1"))
    assert np.abs(read_image(positive).astype(int) - pydicom.dcmread(positive).pixel_array).max() <= 1
    assert np.abs(255 - read_image(negative).astype(int) - pydicom.dcmread(negative).pixel_array).max() <= 1


@pytest.mark.parametrize("count", [1, 30])
def test_outliers_cost_no_contrast(tmp_path, count):
    expected = np.kron(RAMP, np.ones((8, 8), np.uint8))
    deep = expected.astype(np.uint16) * 16
    deep[3, :count], expected[3, :count] = 65535, 255
    Image.fromarray(deep).save(path := tmp_path / "a.png")
    assert np.array_equal(read_image(path), expected)
    assert np.unique(read_image(path, "min-max")[4:]).max() == 16
    assert np.array_equal(read_image(path, (0, 2040))[4:], (expected[4:] * 2.0).clip(max=255))


def test_a_small_bright_finding_is_no_outlier(tmp_path):
    y, x = np.mgrid[-100:100, -100:100]
    deep = np.random.default_rng(0).normal(500, 20, x.shape) + 3000 * np.exp(-(x**2 + y**2) / 30)
    Image.fromarray(deep.astype(np.uint16)).save(path := tmp_path / "a.png")
    assert np.array_equal(read_image(path), read_image(path, "min-max"))


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (65535 - RAMP.astype(np.uint16) * 257, {"photometric": "miniswhite"}),
        (4095 - RAMP.astype(">u2") * 16, {"photometric": "miniswhite", "byteorder": ">"}),
        (255 - RAMP, {"photometric": "miniswhite"}),
        (RAMP / 255, {"compression": "lzw", "predictor": True}),
        (RAMP.astype(np.float16), {"bigtiff": True}),
        (RAMP.astype(np.uint32) * 2**24, {}),
        ((RAMP.astype(int) - 128).astype(np.int8), {}),
        (np.dstack([RAMP.astype(np.float32)] * 3), {"photometric": "rgb"}),
        (np.stack([RAMP.astype(np.uint16) * 9] * 3), {"photometric": "rgb", "planarconfig": "separate"}),
    ],
)
def test_tiff_variants_show_the_same_picture(tmp_path, pixels, options):
    tifffile.imwrite(path := tmp_path / "a.tif", pixels, **options)
    tifffile.imwrite(path, RAMP[::2, ::2], append="force", subfiletype=1)  # a preview is no second image
    assert np.array_equal(read_image(path), RAMP)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_deep_images_are_turned_as_pillow_turns_others(tmp_path, orientation):
    image = Image.fromarray(pixels := np.uint8([[0, 1, 2], [3, 4, 255]]))
    image.getexif()[0x0112] = orientation
    tifffile.imwrite(path := tmp_path / "a.tif", pixels.astype(np.uint16), extratags=[(274, "H", 1, orientation)])
    assert np.array_equal(read_image(path, (0, 255)), ImageOps.exif_transpose(image))


@pytest.mark.parametrize(("kind", "entry"), [("OW", "u1"), ("OW", "<u2"), ("US", "<u2")])
def test_a_long_lookup_table_of_8_bit_entries_gives_a_ramp(tmp_path, kind, entry):
    table, levels = pydicom.Dataset(), (np.arange(4096) // 16).astype(entry)
    table.add_new("LUTDescriptor", "US", [4096, 0, 8])
    table.add_new("LUTData", kind, levels.tobytes() if kind == "OW" else levels.tolist())
    assert np.array_equal(read_image(write_dicom(tmp_path / "a.dcm", VOILUTSequence=[table])), TWELVE_BITS // 16)


@pytest.mark.parametrize("mode", ["MONOCHROME1", "MONOCHROME2"])
@pytest.mark.parametrize(("kind", "value"), [("SS", -32768), ("US", 32768)])
def test_padding_is_black_and_costs_no_contrast(tmp_path, kind, value, mode):
    stored, expected = RAMP.astype(np.int16) * 8 - 1000, 255 - RAMP if mode == "MONOCHROME1" else RAMP.copy()
    stored[:3], expected[:3] = -32768, 0
    header = pydicom.dcmread(path := write_dicom(tmp_path / "a.dcm", stored, mode, 16))
    header.add_new("PixelPaddingValue", kind, value)
    header.save_as(path)
    assert np.array_equal(read_image(path), expected)


@pytest.mark.parametrize("groups", ["SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"])
def test_rescale_and_window_are_found_in_functional_groups(tmp_path, groups):
    rescale, window = {"RescaleSlope": 0.5, "RescaleIntercept": -1024}, {"WindowCenter": 40, "WindowWidth": 400}
    nested = item(PixelValueTransformationSequence=item(**rescale), FrameVOILUTSequence=item(**window))
    expected = read_image(write_dicom(tmp_path / "a.dcm", **rescale, **window))
    assert np.array_equal(read_image(write_dicom(tmp_path / "b.dcm", **{groups: nested})), expected)


@pytest.mark.parametrize("mode", ["MONOCHROME1", "MONOCHROME2"])
def test_an_inverse_shape_inverts_once_and_an_empty_rescale_is_none(tmp_path, mode):
    elements = {"PresentationLUTShape": "INVERSE", "RescaleSlope": None, "RescaleIntercept": None}
    path = write_dicom(tmp_path / "a.dcm", RAMP.astype(np.uint16) * 16, mode, **elements)
    assert np.array_equal(read_image(path), 255 - RAMP)


def test_a_stated_window_is_in_hounsfield_units_and_overrules_the_files(tmp_path):
    elements = {"RescaleSlope": 2, "RescaleIntercept": -1000, "WindowCenter": -900, "WindowWidth": 10}
    assert np.array_equal(
        read_image(write_dicom(tmp_path / "a", RAMP.astype(np.uint16), **elements), (-1000, -490)), RAMP
    )


@pytest.mark.parametrize(
    ("voxels", "axes"),
    [
        (RAMP.T, (-1, -1, 1)),
        (RAMP.T[::-1, ::-1, None].astype(np.int16) * 7 - 900, (1, 1, 1)),
        (RAMP.T[:, None, ::-1, None] / 255, (-1, -1, 1)),
        (np.where(RAMP == 0, np.nan, RAMP).T.astype(np.float32), (-1, -1, 1)),
    ],
)
def test_a_nifti_slice_is_an_image(tmp_path, voxels, axes):
    window = (0, 255) if np.isnan(voxels).any() else "image"
    assert np.array_equal(read_image(write_nifti(tmp_path / "a.nii.gz", voxels, axes), window), RAMP)


def test_a_colour_nifti_slice_and_a_damaged_one(tmp_path):
    voxels = np.ascontiguousarray(COLOURS.swapaxes(0, 1)).view([(name, "u1") for name in "RGB"])
    path = write_nifti(tmp_path / "a.nii", voxels)
    assert np.array_equal(read_image(path), COLOURS)
    path.write_bytes(path.read_bytes()[:400])
    with pytest.raises(InputError, match="damaged"):
        decode(path)


LABELS = np.zeros((64, 64), int)
LABELS[10:50, 6:27], LABELS[13:53, 35:59] = 1, 2


@pytest.mark.parametrize(
    ("values", "name"),
    [
        *((np.uint8(values), "a.png") for values in ([0, 85, 255], [0, 1, 2], [0, 1, 255], [1, 2, 3])),
        (np.uint16([0, 1, 1000]), "a.png"),
        (np.float32([0, 0.3, 1]), "a.tif"),
        (np.uint8([[0, 0, 0], [255, 0, 0], [0, 255, 0]]), "a.png"),
        (np.uint8([[0, 0, 0], [0, 0, 128], [255, 255, 255]]), "a.png"),
        (np.uint8([[68, 1, 84], [33, 145, 140], [253, 231, 37]]), "a.png"),
        *((np.uint8(values), "a.jpg") for values in ([0, 255, 255], [0, 85, 255])),
    ],
)
def test_every_structure_of_a_mask_is_kept(tmp_path, values, name):
    Image.fromarray(values[LABELS]).save(tmp_path / name)
    assert np.array_equal(decode(tmp_path / name).mask(), LABELS > 0)


def test_masks_are_told_from_dark_and_blank_images():
    assert looks_like_mask(Image.fromarray(np.uint8([[0, 0, 0], [255, 0, 0], [0, 255, 0]])[LABELS]))
    assert looks_like_mask(Image.fromarray(np.uint8([0, 250, 250])[LABELS] + np.arange(64, dtype=np.uint8) % 5))
    assert not looks_like_mask(Image.fromarray(np.pad(RAMP, 100)))
    assert not looks_like_mask(Image.new("L", (8, 8)))


def test_a_smoothed_mask_is_cut_at_half_its_height():
    smoothed = Image.fromarray(np.uint8([0, 255, 255])[LABELS]).filter(ImageFilter.GaussianBlur(1.5))
    assert np.array_equal(binary(smoothed), np.asarray(smoothed) > 127)


def test_padding_keeps_the_shape_of_an_image_and_of_a_crop():
    assert np.array_equal(cut(Image.fromarray(RAMP), None, 16, False, pad=True)[..., 0], np.pad(RAMP, ((4, 4), (0, 0))))
    crop = cut(Image.fromarray(RAMP), Image.fromarray(RAMP > 190), 8, False, pad=True)
    assert np.array_equal(crop[..., 0], np.pad(RAMP[:, 12:], ((0, 0), (2, 2))))
