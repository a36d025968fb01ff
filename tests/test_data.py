import io
import os
import shutil
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageEnhance
from rich.console import Console
from studies import real_data, write_images

from raybench import InputError, read_image
from raybench.data.duplicates import duplicate_pairs, thumbnail
from raybench.data.inputs import list_inputs
from raybench.data.phantoms import phantom
from raybench.data.prepare import prepare
from raybench.data.scanning import Masks
from raybench.data.settings import Data, DataVariant, Split
from raybench.data.split import assign_splits, fraction_of
from raybench.engine.progress import Progress


@pytest.fixture
def read(context):
    def read(root, **settings):
        data, progress = Data(path=str(root), size=16, **settings), Progress(context.store, Console(quiet=True))
        dataset = prepare(
            list_inputs(data, root), data, [DataVariant(data.view, 1.0)], Masks(), context.store, progress
        )
        (splits,) = dataset.splits
        return SimpleNamespace(**vars(dataset.audit), **vars(splits), **splits.tests, classes=dataset.classes)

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


def test_packs_hold_the_tables_images_in_order(read, root, context):
    dataset = read(root)
    for split in ("train", "val", "test"):
        rows, images = dataset.samples[dataset.samples.split == split], getattr(dataset, split).open(context.store)
        assert np.take(dataset.classes, images.labels).tolist() == rows.label.tolist()
        expected = [Image.open(root / path).resize((16, 16), Image.Resampling.BICUBIC) for path in rows.path]
        assert np.array_equal(images.pixels[..., 0], expected)


def test_processes_read_as_threads_do(read, root, context, monkeypatch):
    (root / "haze/images/patient100-0.png").write_text("broken")
    expected = read(root, view="crop", unreadable="exclude")
    context.store.files.delete_folder("dataset")
    monkeypatch.setattr("raybench.data.reading.MANY", 1)
    forked = read(root, view="crop", unreadable="exclude")
    assert (forked.train, forked.masks, forked.notes) == (expected.train, expected.masks, expected.notes)


def test_clutter_is_neither_an_image_nor_a_class(read, root):
    expected = read(root).samples
    for name in ("__MACOSX/clear/a.png", ".ipynb_checkpoints/a.png", "clear/images/._a.png", "haze/Thumbs.db"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("clutter")
    (root / "clear" / "loop").symlink_to(root)
    (root / "clear.metadata.xlsx").write_text("clutter")
    dataset = read(root)
    pd.testing.assert_frame_equal(dataset.samples, expected)
    assert "clear.metadata.xlsx" in str(dataset.notes[-1])


def test_all_unreadable_images_are_named_at_once(read, root):
    first, second = sorted(root.glob("haze/images/*"))[:2]
    first.write_bytes(first.read_bytes()[:200])
    second.write_text("not an image")
    with pytest.raises(InputError, match=f"(?s)2 of the files.*{first.name}.*{second.name}"):
        read(root)
    for settings in ({"unreadable": "exclude"}, {"exclude": ["haze/*/patient100-?.png"]}):
        excluded = read(root, **settings).samples.query("split == 'excluded'")
        assert excluded.path.tolist() == [f"haze/images/{file.name}" for file in (first, second)]


def test_an_image_with_an_empty_mask_is_excluded(read, root):
    mask = root / "haze" / "masks" / "patient100-0.png"
    Image.new("L", (8, 8)).save(mask)
    excluded = read(root, view="crop").samples.query("split == 'excluded'")
    assert excluded[["path", "note"]].to_numpy().tolist() == [["haze/images/patient100-0.png", "its mask is empty"]]


def test_masks_beside_their_images_are_not_images(read, root):
    expected = read(root, view="crop")
    for mask in list(root.glob("*/masks/*")):
        mask.rename(mask.parents[1] / "images" / f"{mask.stem}_mask.png")
    assert read(root, view="crop").train == expected.train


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
    assert any("made grey" in note.text for note in read(root).notes)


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
    samples["marked"] = False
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
    assert "Pairs of duplicates with different labels: 1." in map(str, dataset.notes)


def test_fractions_are_nested_and_keep_the_classes_proportions():
    train = pd.DataFrame({"label": ["a"] * 80 + ["b"] * 20, "group": (np.arange(100) // 2).astype(str)})
    parts = [fraction_of(train, fraction, seed=0) for fraction in (0.01, 0.1, 0.5, 1)]
    assert [np.bincount(part >= 80).tolist() for part in parts] == [[2, 2], [8, 2], [40, 10], [80, 20]]
    assert all(set(smaller) < set(larger) for smaller, larger in pairwise(parts))
    assert set(train.group[parts[2]].value_counts()) == {2}


@pytest.mark.parametrize("form", ["{name}\n", "clear\\images\\{name}\r\n", "{stem}\n"])
@pytest.mark.parametrize("header", ["", "file name\n"])
def test_listed_marks_leave_training_and_top_up_the_test_set(read, root, tmp_path, form, header):
    marked = [root / "clear" / "images" / f"patient{n}-0.png" for n in range(10)]
    (tmp_path / "marks.txt").write_text(header + "".join(form.format(name=f.name, stem=f.stem) for f in marked))
    marks = {"source": str(tmp_path / "marks.txt"), "test": 4}
    samples = read(root, split={"val": 3, "test": 3}, marks=marks, group="").samples
    assert set(samples.path[samples.marked]) == {f"clear/images/{file.name}" for file in marked}
    assert samples.split[samples.marked].value_counts().to_dict() == {"excluded": 6, "test": 4}
    assert (samples.query("label == 'clear' and not marked").split == "test").sum() == 3


def test_a_marked_image_does_not_bring_a_training_patient_into_the_test_set(read, root, tmp_path):
    (tmp_path / "marks.txt").write_text("".join(f"patient{n}-0\n" for n in range(12)))
    samples = read(root, group=r"patient(\d+)", marks=str(tmp_path / "marks.txt")).samples
    assert samples.query("split != 'excluded'").groupby("group").split.nunique().max() == 1
    assert not samples.marked[samples.split.isin(["train", "val"])].any()


def test_an_external_set_is_mapped_and_takes_its_copies_out_of_training(read, root, tmp_path):
    other = write_noise(tmp_path / "other", "ill", "well", "unsure")
    shutil.copy(root / "haze/images/patient100-0.png", other / "ill" / "copy.png")
    external = {"path": str(other), "classes": {"ill": "haze", "well": "clear", "unsure": None}}
    dataset = read(root, group=r"patient(\d+)", external={"hospital": external})
    assert dataset.hospital.counts == (6, 0, 7)
    assert dataset.samples.query("split == 'excluded'").note.value_counts().to_dict() == {
        "its class is not in the study": 6,
        "same patient or picture as a hospital image; see `same_ids`": 2,
    }


@pytest.mark.parametrize(("same_ids", "excluded"), [(True, 2), (False, 0)])
def test_an_external_sets_patient_ids_can_be_its_own(read, root, tmp_path, same_ids, excluded):
    other = write_noise(tmp_path / "other", "clear/patient3")
    dataset = read(root, group=r"patient(\d+)", external={"other": {"path": str(other), "same_ids": same_ids}})
    assert (dataset.samples.split == "excluded").sum() == excluded


def test_a_broken_mask_matters_only_to_a_view_that_needs_it(read, root):
    (root / "haze" / "masks" / "patient100-0.png").write_text("broken")
    assert "excluded" not in set(read(root).samples.split)
    with pytest.raises(InputError, match=r"masks/patient100-0\.png"):
        read(root, view="crop")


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


def test_identical_real_x_rays_share_a_split(read):
    root = real_data("radiography")
    samples = (dataset := read(root)).samples
    samples["pixels"] = [read_image(root / path).tobytes() for path in samples.path]
    copies = samples[samples.duplicated("pixels", keep=False)]
    assert len(copies) == 20
    assert set(dataset.duplicates.query("exact")[["sample_a", "sample_b"]].to_numpy().ravel()) == set(copies.path)
    assert copies.groupby("pixels").group.nunique().max() == 1
    assert samples.groupby("group").split.nunique().max() == 1
