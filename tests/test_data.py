import io
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageEnhance
from rich.console import Console
from studies import real_data, write_images

from raybench import InputError, read_image
from raybench.data.duplicates import duplicate_pairs, thumbnail
from raybench.data.folders import list_images
from raybench.data.images import cut
from raybench.data.phantoms import phantom
from raybench.data.prepare import prepare
from raybench.data.settings import Data, Split
from raybench.data.split import assign_splits
from raybench.progress import Progress

RAMP = np.tile(np.linspace(0, 255, 16).round().astype(np.uint8), (8, 1))


@pytest.fixture
def read(worker):
    def read(root, **settings):
        data = Data(path=str(root), size=16, **settings)
        return prepare(list_images(root), data, worker.store, Progress(worker.store, Console(quiet=True)))

    return read


@pytest.fixture
def root(tmp_path):
    return write_images(tmp_path / "images")


def write_noise(root, *folders, count=6):
    for place, folder in enumerate(folders):
        (root / folder).mkdir(parents=True)
        for n in range(count):
            pixels = np.random.default_rng([place, n]).integers(0, 256, (16, 16), np.uint8)
            Image.fromarray(pixels).save(root / folder / f"{n}.png")
    return root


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


def test_exif_rotation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(RAMP).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(read_image(tmp_path / "a.png"), np.rot90(RAMP, -1))


@pytest.mark.parametrize("on", [1, 255])
def test_cropping_follows_a_mask_of_another_size(on):
    image, mask = np.random.default_rng(0).integers(1, 256, (40, 40), np.uint8), np.zeros((20, 20), np.uint8)
    mask[2:10, 5:13], mask[2:4, 5:7] = on, 0
    crop, masked = (cut(Image.fromarray(image), Image.fromarray(mask), 16, blank)[..., 0] for blank in (False, True))
    assert np.array_equal(crop, image[4:20, 10:26])
    assert np.array_equal(masked, crop * np.kron(mask[2:10, 5:13] > 0, np.ones((2, 2))))


def test_packs_hold_the_tables_images_in_order(read, root, worker):
    dataset = read(root)
    for split in ("train", "val", "test"):
        rows, images = dataset.samples[dataset.samples.split == split], getattr(dataset, split).open(worker.store)
        assert np.take(dataset.classes, images.labels).tolist() == rows.label.tolist()
        expected = [Image.open(root / path).resize((16, 16), Image.Resampling.BICUBIC) for path in rows.path]
        assert np.array_equal(images.pixels[..., 0], expected)


def test_clutter_is_neither_an_image_nor_a_class(read, root):
    expected = read(root).samples
    for name in ("__MACOSX/clear/a.png", ".ipynb_checkpoints/a.png", "clear/images/._a.png", "haze/Thumbs.db"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("clutter")
    (root / "clear" / "loop").symlink_to(root)
    (root / "clear.metadata.xlsx").write_text("clutter")
    dataset = read(root)
    pd.testing.assert_frame_equal(dataset.samples, expected)
    assert "clear.metadata.xlsx" in dataset.notes[-1]


def test_all_unreadable_images_are_named_at_once(read, root):
    first, second = sorted(root.glob("haze/images/*"))[:2]
    first.write_bytes(first.read_bytes()[:200])
    second.write_text("not an image")
    with pytest.raises(InputError, match=f"(?s)2 of the files.*{first.name}.*{second.name}"):
        read(root)


def test_missing_masks_are_refused_and_empty_ones_excluded(read, root):
    mask = root / "haze" / "masks" / "patient100-0.png"
    Image.new("L", (8, 8)).save(mask)
    excluded = read(root, view="crop").samples.query("split == 'excluded'")
    assert excluded[["path", "note"]].to_numpy().tolist() == [["haze/images/patient100-0.png", "its mask is empty"]]
    mask.unlink()
    with pytest.raises(InputError, match=r"patient100-0\.png"):
        read(root, view="crop")


def test_masks_beside_their_images_are_not_images(read, root):
    expected = read(root, view="crop")
    for mask in list(root.glob("*/masks/*")):
        mask.rename(mask.parents[1] / "images" / f"{mask.stem}_mask.png")
    assert read(root, view="crop").packs == expected.packs


def test_an_edit_that_keeps_size_and_date_is_noticed(read, tmp_path):
    root = write_noise(tmp_path / "data", "a", "b")
    before, stat = read(root), (root / "a" / "0.png").stat()
    Image.open(root / "a" / "0.png").rotate(180).save(root / "a" / "0.png")
    os.utime(root / "a" / "0.png", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    after = read(root)
    assert (before.train, before.val, before.test) != (after.train, after.val, after.test)


def test_one_coloured_image_does_not_make_a_grey_set_coloured(read, root):
    Image.new("RGB", (16, 16), "red").save(root / "clear" / "images" / "red.png")
    assert (read(root).train.channels, read(root, colour=True).train.channels) == (1, 3)
    assert any("made grey" in note for note in read(root).notes)


@pytest.mark.parametrize("pattern", ["{split}/{label}", "{label}/{split}"])
def test_a_given_split_is_kept_and_loses_its_leaks(read, tmp_path, pattern):
    folders = [pattern.format(split=split, label=label) for split in ("Train", "valid", "test") for label in "ab"]
    root = write_noise(tmp_path / "data", *folders)
    for folder in folders[0], folders[2]:
        shutil.copy(root / folders[4] / "0.png", root / folder / "leak.png")
    samples = read(root).samples
    assert samples.split.value_counts().to_dict() == {"train": 12, "val": 12, "test": 12, "excluded": 2}
    assert samples.path[samples.split == "excluded"].str.endswith("leak.png").all()


def test_a_missing_validation_set_comes_from_the_training_folder(read, tmp_path):
    samples = read(write_noise(tmp_path / "data", "train/a", "train/b", "test/a", "test/b"), split={"val": 2}).samples
    assert samples.path[samples.split == "val"].str[:7].tolist() == ["train/a"] * 2 + ["train/b"] * 2
    assert (samples.path.str.startswith("test") == (samples.split == "test")).all()


@pytest.mark.parametrize("seed", range(10))
def test_no_group_lies_in_two_splits_and_sizes_are_near_their_targets(seed):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(300), rng.integers(1, 5, 300))
    labels = np.where(rng.random(len(groups)) < 0.1, 0, groups % 3)  # some patients have images in two classes
    samples = pd.DataFrame({"group": groups.astype(str), "label": labels.astype(str), "split": "train", "note": ""})
    split = assign_splits(samples, Split(val=20, test=0.25, seed=seed))
    assert split.groupby("group").split.nunique().max() == 1
    sizes = pd.crosstab(split.label, split.split)
    assert (sizes.val - 20).abs().max() <= 3
    assert (sizes.test - sizes.sum(axis=1) / 4).abs().max() <= 3
    shuffled = assign_splits(samples.sample(frac=1, random_state=seed), Split(val=20, test=0.25, seed=seed))
    assert shuffled.sort_index().equals(split)


def test_a_copy_joins_two_patients_in_one_group(read, root):
    shutil.copy(root / "clear/images/patient3-0.png", root / "haze/images/patient105-2.png")
    dataset = read(root, group=r"patient(\d+)")
    joined = dataset.samples[dataset.samples.path.str.contains("patient(?:3|105)-")]
    assert (len(joined), joined.group.nunique(), joined.split.nunique()) == (5, 1, 1)
    assert "1 pairs of duplicates have different labels." in dataset.notes


def altered(image, way):
    if way == 0:
        return image.resize((image.width * 3 // 2, image.height * 3 // 2))
    if way == 1:
        return ImageEnhance.Brightness(image).enhance(1.15)
    image.save(file := io.BytesIO(), "JPEG", quality=70)
    return Image.open(file)


def test_planted_near_duplicates_are_found_and_look_alikes_are_not():
    originals = [Image.fromarray(phantom(n % 4, np.random.default_rng(n)).pixels) for n in range(300)]
    copies = [altered(image, n % 3) for n, image in enumerate(originals[:60])]
    pairs = duplicate_pairs(np.stack([thumbnail(image) for image in originals + copies]))
    assert pairs.tolist() == [[n, 300 + n] for n in range(60)]


def test_the_radiography_databases_own_files():
    root = real_data("samples/radiography-original")
    for file in list_images(root).files:
        image, mask = Image.fromarray(read_image(root / file.path)), Image.fromarray(read_image(root / file.masks[0]))
        assert (image.size, mask.size, cut(image, mask, 128, False).shape) == ((299, 299), (256, 256), (128, 128, 1))


def test_identical_real_x_rays_share_a_split(read):
    root = real_data("radiography")
    samples = read(root, view="crop").samples
    samples["pixels"] = [read_image(root / path).tobytes() for path in samples.path]
    copies = samples[samples.duplicated("pixels", keep=False)]
    assert len(copies) == 20
    assert copies.groupby("pixels").group.nunique().max() == 1
    assert samples.groupby("group").split.nunique().max() == 1
