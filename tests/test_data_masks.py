import numpy as np
import pytest
from image_files import fill, load_quietly, noise, save, with_palette
from numpy.testing import assert_array_equal
from PIL import Image

from pyconv import data

IDS = np.uint8([[0, 0, 1, 1, 2, 2]] * 4)
PALETTE = [0, 0, 0, 255, 0, 0, 0, 0, 255]
RGBA = np.uint8([[0, 0, 0, 0], [0, 0, 0, 255], [0, 128, 0, 255]])


@pytest.mark.parametrize(
    ("mask", "values"),
    [
        (with_palette(IDS, PALETTE), (0, 1, 2)),
        (IDS * 100, (0, 100, 200)),
        (np.dstack([IDS * 100] * 3), (0, 100, 200)),
        (IDS * np.uint16(1000), (0, 1000, 2000)),
        (np.uint8([[255] * 3, [0, 0, 9], [9, 0, 0]])[IDS], (255, "#000009", "#090000")),
        (RGBA[IDS], ("transparent", 0, "#008000")),
    ],
)
def test_mask_values_become_classes_and_come_back(tmp_path, mask, values):
    path = save(fill(tmp_path, "images/a.jpg") / "masks/a.png", mask)
    loaded = data.load(tmp_path)
    assert (loaded.recipe.mask_values, loaded.recipe.size) == (values, None)
    assert_array_equal(loaded.labels, [IDS])
    assert_array_equal(loaded.recipe.read_mask(path), IDS)
    again = save(tmp_path / "again.png", loaded.recipe.restore_mask(IDS))
    assert_array_equal(loaded.recipe.read_mask(again), IDS)


def test_pairs_match_by_name_and_values_map_once_for_the_set(tmp_path):
    fill(
        tmp_path, "images/1.jpg", "images/2.png", "images/10.png", "images/11.png", "images/12.png"
    )
    save(tmp_path / "masks/0.png", IDS)
    save(tmp_path / "masks/1.png", np.full((4, 6), 255, np.uint8))
    save(tmp_path / "masks/10_mask.tif", Image.fromarray(IDS > 0))
    save(tmp_path / "masks/11.png", np.zeros((4, 6), np.uint8))
    save(tmp_path / "masks/12.png", IDS.T)
    loaded = load_quietly(tmp_path)
    assert loaded.names == ["images/1.jpg", "images/10.png", "images/11.png"]
    assert loaded.class_names == ["0", "255"]
    assert_array_equal(loaded.labels, [np.ones((4, 6)), IDS > 0, np.zeros((4, 6))])
    assert set(dict(loaded.skipped)) == {"masks/0.png", "images/2.png", "images/12.png"}


@pytest.mark.parametrize("layout", ["{split}/{kind}/a.png", "{kind}/{split}/a.png"])
def test_splits_share_the_classes(tmp_path, layout):
    for split, mask in (("train", IDS), ("val", IDS * 0 + 2), ("test", IDS + 1)):
        fill(tmp_path, layout.format(split=split, kind="images"))
        save(tmp_path / layout.format(split=split, kind="masks"), mask * 10)
    loaded = data.load(tmp_path)
    assert (len(loaded), set(loaded.validation.labels.flat)) == (1, {2})
    with pytest.raises(ValueError, match="holds the value 30"):
        data.load(tmp_path, split="test", recipe=loaded.recipe)


@pytest.mark.parametrize("resize", ["stretch", "crop", "pad"])
def test_a_resized_mask_has_no_new_ids_and_its_images_geometry(tmp_path, resize):
    mask = np.kron(noise(3, 5) > 127, np.ones((40, 40), np.uint8)) * 200 + 10
    for folder in ("images", "masks"):
        save(tmp_path / folder / "a.png", mask)
    loaded = data.load(tmp_path, image_size=(60, 60), resize=resize)
    assert loaded.recipe.mask_values == (10, 210)
    assert np.mean((loaded.images[0, ..., 0] > 110) == loaded.labels[0]) > 0.99
    restored = loaded.recipe.restore_mask(loaded.labels[0], mask.shape)
    seen = np.s_[:, 40:160] if resize == "crop" else np.s_[:]
    assert_array_equal(restored[seen], mask[seen])


def test_a_black_and_white_jpeg_mask_has_two_classes(tmp_path):
    mask = np.kron(noise(3, 3) > 127, np.ones((11, 11), np.uint8))
    save(tmp_path / "images/a.png", mask)
    save(tmp_path / "masks/a.jpg", mask * 255, quality=90)
    assert_array_equal(data.load(tmp_path).labels, [mask])


@pytest.mark.parametrize(
    ("masks", "message"),
    [
        ({"a.png": noise(4, 6)}, "smoothed edges"),
        ({"a.jpg": IDS * 100}, "Save masks as PNG"),
        ({"a.png": IDS, "a.tif": IDS}, "masks of one image"),
        ({"z.png": IDS}, "Name each mask as its image"),
        (
            {"a.png": with_palette(IDS, PALETTE), "b.png": with_palette(IDS, PALETTE[::-1])},
            "one palette",
        ),
    ],
)
def test_masks_that_would_give_wrong_classes_are_refused(tmp_path, masks, message):
    fill(tmp_path, "images/a.png", "images/b.png")
    for name, mask in masks.items():
        save(tmp_path / "masks" / name, mask)
    with pytest.raises(ValueError, match=message):
        data.load(tmp_path)
