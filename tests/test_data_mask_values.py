"""What mask values mean, in files and in arrays."""

import json
from dataclasses import asdict, replace

import numpy as np
import pytest
import tifffile
from image_files import load_quietly, noise, save, with_palette
from numpy.testing import assert_array_equal
from PIL import Image, ImageFilter

import pyconv
from pyconv import data
from pyconv.data import cache, mask_meaning
from pyconv.data.options import AmbiguousDataError
from pyconv.files import segment_to_png

Y, X = np.mgrid[:48, :48]


def disc(seed, side=48):
    y, x = np.mgrid[:side, :side] / side
    row, column, radius = np.random.default_rng(seed).uniform((0.35, 0.35, 0.15), (0.65, 0.65, 0.3))
    return (np.hypot(y - row, x - column) < radius).astype(np.uint8)


def stripes(*values):
    return np.array(values)[X * len(values) // 48]


def objects(count, seed, first=1):
    """Squares at random places, each with its own number."""
    places = np.random.default_rng(seed).permutation(64).reshape(8, 8)
    numbers = np.where(places < count, places + first, 0)
    return np.kron(numbers, np.pad(np.ones((4, 4), int), 1)).astype(np.uint16)


def as_files(folder, masks, images=None, suffix="png"):
    for n, mask in enumerate(masks):
        image = noise(*np.shape(mask)[:2], seed=n) if images is None else images[n]
        save(folder / f"images/{n}.png", image)
        if isinstance(mask, np.ndarray) and mask.dtype == np.int64:
            kind = np.int32 if mask.min() < 0 else np.uint16 if mask.max() > 255 else np.uint8
            mask, suffix = mask.astype(kind), "tif" if mask.min() < 0 else suffix
        save(folder / f"masks/{n}.{suffix}", mask)
    return folder


def as_arrays(folder, masks, images=None):
    masks = np.array(masks)
    np.savez(
        folder / "set.npz", images=noise(*masks.shape) if images is None else images, masks=masks
    )
    return folder / "set.npz"


@pytest.fixture(params=[as_files, as_arrays])
def stored(request, tmp_path):
    return lambda masks, images=None: request.param(tmp_path, masks, images)


@pytest.mark.parametrize(
    ("values", "options", "labels"),
    [
        ((0, 1, 2, 255), {}, (0, 1, 2, 255)),
        ((0, 1, 255), {}, (0, 1, 255)),
        ((7, 8, 11, 26, 255), {}, (0, 1, 2, 3, 255)),
        ((0, 1, 2, 65535), {}, (0, 1, 2, 255)),
        ((-1, 0, 1), {}, (255, 0, 1)),
        ((0, 255), {}, (0, 1)),
        ((0, 128, 255), {}, (0, 1, 2)),
        ((0, 1, 2, 255), {"ignore": "none"}, (0, 1, 2, 3)),
        ((0, 1, 2, 255), {"ignore": 0}, (255, 0, 1, 255)),
        ((0, 128, 255), {"ignore": "128"}, (0, 255, 1)),
        ((0, 50, 128, 255), {"ignore": ["#808080", 255]}, (0, 1, 255, 255)),
        ((0, 1, 2), {"ignore": 255}, (0, 1, 2)),
        ((0, 1, 2, 255), {"binary": True}, (0, 1, 1, 255)),
        ((0, 128, 255), {"binary": True}, (0, 1, 1)),
        ((1, 2, 2, 3), {"binary": True, "ignore": 3}, (1, 0, 0, 255)),
    ],
)
def test_values_are_classes_or_void_and_the_recipe_keeps_that(stored, values, options, labels):
    path = stored([stripes(*values)] * 2)
    loaded = data.load(path, **options)
    recipe = data.Recipe(**json.loads(json.dumps(asdict(loaded.recipe))))
    for each in (loaded, data.load(path, recipe=recipe)):
        assert_array_equal(each.labels[0], stripes(*labels))
        assert len(each.class_names) == len(set(labels) - {255})
        assert each.ignore_class == (255 if 255 in labels or options.get("ignore") == 255 else None)
    assert not set(recipe.mask_values) & set(recipe.mask_void)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ((0, 100, 200), {"ignore": 1}, "ignore names 1, but the masks hold 0, 100, 200"),
        ((0, 100), {"ignore": "red"}, "a colour such as"),
        ((0, 100), {"ignore": [0, 100]}, "every pixel is ignored"),
        ((0, 1, 255), {"classes": ["a", "b", "c"]}, "3 names, but the masks have 2 classes: 0, 1"),
    ],
)
def test_options_that_do_not_fit_the_stored_values_are_refused(stored, values, options, message):
    with pytest.raises(ValueError, match=message):
        data.load(stored([stripes(*values)]), **options)


def test_names_follow_the_values_and_stay_with_the_recipe(stored):
    path = stored([stripes(3, 0, 255)])
    for names in (["road", "car"], ["road", "sky", "tree", "car"]):
        loaded = data.load(path, classes=names)
        assert (
            loaded.class_names
            == data.load(path, recipe=loaded.recipe).class_names
            == ["road", "car"]
        )


@pytest.mark.parametrize(("values", "labels"), [((0, 1, 255), (0, 1, 255)), ((0, 255), (0, 1))])
def test_an_archives_own_names_go_with_void_and_with_white(tmp_path, values, labels):
    arrays = {"images": noise(1, 48, 48), "masks": [stripes(*values)], "class_names": ["a", "b"]}
    np.savez(tmp_path / "a.npz", **arrays)
    loaded = data.load(tmp_path / "a.npz")
    assert loaded.class_names == ["a", "b"]
    assert_array_equal(loaded.labels[0], stripes(*labels))


def test_a_released_recipe_keeps_255_as_a_class_and_a_new_void_is_seen(stored):
    path = stored([stripes(0, 1, 2, 255)])
    assert data.load(path, recipe=data.Recipe(mask_values=(0, 1, 2, 255))).labels.max() == 3
    assert data.load(path, recipe=data.Recipe(mask_values=(0, 1, 2))).ignore_class == 255


def test_a_loss_ignores_the_stored_value_and_the_reading_names_it(stored):
    path = stored([stripes(0, 128, 255)])
    model = pyconv.models.unet((None, None, 1), classes=3, width=4, depth=2, seed=0)
    model.compile("adam", pyconv.losses.SparseCategoricalCrossentropy(ignore_class=255))
    assert model.evaluate(data.load(path)).support.tolist() == [768, 768, 0]
    assert data.load(path, ignore=128).reading.ignored == [128]


def answers(path):
    with pytest.raises(AmbiguousDataError) as question:
        data.load(path)
    return [data.load(path, **options) for _, options in question.value.choices]


def test_masks_of_0_and_255_among_those_of_0_and_1_are_a_question(stored):
    merged, void, apart = answers(stored([disc(n) * (255 if n else 1) for n in range(5)]))
    assert_array_equal(merged.labels, [disc(n) for n in range(5)])
    assert (void.class_names, apart.class_names) == (["0", "1"], ["0", "1", "255"])


@pytest.mark.parametrize("counts", [(1, 2, 3, 1, 2), (9, 14, 11, 19), (10, 10, 10, 10, 10, 10)])
def test_numbered_objects_are_a_question(stored, counts):
    masks = [objects(count, seed) for seed, count in enumerate(counts)]
    one, each = answers(stored(masks))
    assert_array_equal(one.labels, np.array(masks) > 0)
    assert (one.class_names, len(each.class_names)) == (["background", "object"], max(counts) + 1)


def test_more_objects_than_there_can_be_classes_are_one_class(stored):
    masks = [objects(50, seed, first=1 + 50 * seed) for seed in range(6)]
    assert_array_equal(data.load(stored(masks)).labels, np.array(masks) > 0)


def test_organs_that_keep_their_places_and_thin_classes_are_classes(stored):
    assert (
        len(data.load(stored([np.roll(objects(10, 0), n % 2, 1) for n in range(6)])).class_names)
        == 11
    )
    outlined = np.where(X == 20, 128, (X > 20) * 255)
    assert data.load(stored([outlined] * 6)).class_names == ["0", "128", "255"]


def test_strokes_are_a_question_and_thin_objects_are_not(stored):
    lines = np.isin(Y, (22, 23)) | (X == 24)
    masks = [lines * (1 + disc(n)) for n in range(6)]
    scenes = [disc(n) * 150 + noise(48, 48, seed=n) // 8 for n in range(6)]
    strokes, background = answers(stored(masks, scenes))
    assert (strokes.class_names, background.class_names) == (["1", "2"], ["0", "1", "2"])
    assert_array_equal(strokes.labels[0] != 255, lines)
    assert set(strokes.recipe.restore_mask(disc(0)).flat) == {1, 2}
    wires = [mask * 100 + noise(48, 48) // 8 for mask in masks]
    assert data.load(stored(masks, wires)).class_names == ["0", "1", "2"]


def shrunk(mask, method=Image.Resampling.BILINEAR):
    return np.asarray(Image.fromarray(mask).resize((48, 48), method))


@pytest.mark.parametrize(
    "smooth",
    [
        lambda n: shrunk(disc(n, 200) * 255),
        lambda n: shrunk(disc(n, 200) * 38),
        lambda n: shrunk(disc(n, 96) * 255, Image.Resampling.BOX),
        lambda n: shrunk(disc(n, 200) * 255, Image.Resampling.LANCZOS),
        lambda n: shrunk(disc(n, 30) * 255, Image.Resampling.BICUBIC),
        lambda n: np.asarray(Image.fromarray(disc(n) * 255).filter(ImageFilter.GaussianBlur(2))),
        lambda n: disc(n) * 255 if n else shrunk(disc(n, 200) * 255),
        lambda n: disc(n) * 255 ^ (noise(48, 48, seed=n) > 240),
    ],
)
def test_smoothed_masks_have_two_classes(stored, smooth):
    masks = np.array([smooth(n) for n in range(6)])
    loaded = data.load(stored(masks))
    assert loaded.recipe.mask_values == (0, masks.max())
    assert_array_equal(loaded.labels, masks > masks.max() / 2)


def test_smoothed_hairlines_have_two_classes(tmp_path):
    y, x = np.mgrid[:96, :96]
    masks = [shrunk((abs(y - 0.3 * x - 9 * n) < 2.5) * np.uint8(255)) for n in range(1, 7)]
    assert_array_equal(data.load(as_files(tmp_path, masks)).labels, np.array(masks) > 127)


@pytest.mark.parametrize("tones", [[0, 100, 200], [(0, 0, 0), (0, 0, 255), (255, 0, 0)]])
def test_blends_among_several_classes_are_void(tmp_path, tones):
    truths = [disc(n, 192) * (1 + n % 2) for n in range(6)]
    loaded = data.load(as_files(tmp_path, [shrunk(np.uint8(tones)[truth]) for truth in truths]))
    labelled = loaded.labels != loaded.ignore_class
    assert (len(loaded.class_names), labelled.mean() > 0.9) == (3, True)
    assert np.mean((loaded.labels == np.array(truths)[:, 2::4, 2::4])[labelled]) > 0.99
    assert_array_equal(loaded.recipe.read_mask(tmp_path / "masks/0.png"), loaded.labels[0])


def test_a_speck_of_one_blend_is_no_class(tmp_path):
    masks = [shrunk(disc(n, 192) * np.uint8(100 + n % 2 * 100)).copy() for n in range(40)]
    masks[0][:2, :2] = 150
    assert data.load(as_files(tmp_path, masks)).class_names == ["0", "100", "200"]


def test_jpeg_masks_may_have_soft_edges_but_no_other_greys(tmp_path):
    masks = [shrunk(disc(n, 200) * 255) for n in range(3)]
    loaded = load_quietly(as_files(tmp_path, [*masks, disc(3) * 100, disc(4) * 2], suffix="jpg"))
    assert np.mean(loaded.labels == (np.array(masks) > 127)) > 0.995
    assert ["as PNG" in reason for _, reason in loaded.skipped] == [True, True]


def test_smoothing_does_not_merge_class_numbers(stored):
    masks = [
        shrunk(np.where(disc(n, 192), 255, np.arange(192) // 64).astype(np.uint8)) for n in range(4)
    ]
    with pytest.raises(ValueError, match="smoothed edges"):
        data.load(stored(masks))


def test_a_heat_map_is_no_mask(stored):
    bump = 255 * np.maximum(0, 1 - np.hypot(Y - 24, X - 24) / 15)
    with pytest.raises(ValueError, match="one value for each class"):
        data.load(stored([bump.astype(np.uint8)]))


@pytest.mark.parametrize("kind", [bool, np.uint8, np.uint16])
def test_white_is_zero_does_not_turn_a_mask_over(tmp_path, kind):
    as_files(tmp_path, [disc(0), disc(1)], suffix="tif")
    for n, look in enumerate(["miniswhite", "minisblack"]):
        tifffile.imwrite(tmp_path / f"masks/{n}.tif", disc(n).astype(kind), photometric=look)
    assert_array_equal(data.load(tmp_path).labels, [disc(0), disc(1)])


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_predicted_masks_have_the_palette_and_no_void(tmp_path, suffix):
    palette = [0, 0, 0, 128, 0, 0] + [9, 9, 9] * 254
    masks = [with_palette(np.where(X < 30, disc(n), 255), palette) for n in range(2)]
    loaded = data.load(as_files(tmp_path / "set", masks, suffix=suffix))
    model = pyconv.models.unet((None, None, 1), classes=2, width=4, depth=2, seed=0)
    model.compile("adam", pyconv.losses.BinaryCrossentropy(ignore_class=255))
    model.fit(loaded, verbose=0)
    assert model.evaluate(loaded).support.sum() == 2 * 48 * 30
    model.save(tmp_path / "a.pyconv")
    segment_to_png(
        pyconv.load_model(tmp_path / "a.pyconv"), tmp_path / "set/images", tmp_path / "out"
    )
    with Image.open(tmp_path / "out/0.png") as written:
        assert written.getpalette()[:6] == palette[:6]
        assert set(np.asarray(written).flat) <= {0, 1}


@pytest.mark.parametrize("on_disk", [False, True])
@pytest.mark.parametrize(
    "sizes",
    [
        [(20, 24)] * 3 + [(22, 26)],
        [(3, 2), (20, 24), (20, 24), (20, 24), (70, 9)],
        [(20, 30), (30, 20), (25, 31), (90, 64)],
    ],
)
def test_mixed_sizes_keep_their_scale_and_each_pixel_counts_once(
    tmp_path, monkeypatch, sizes, on_disk
):
    if on_disk:
        monkeypatch.setattr(cache, "MAX_BYTES_IN_MEMORY", 0)
        monkeypatch.setattr(mask_meaning, "_MAX_BYTES_OF_RUNS", 0)
    images = [noise(*size, seed=n) for n, size in enumerate(sizes)]
    as_files(tmp_path / "set", [(image > 127) * 255 for image in images], images)
    for loaded in (data.load(tmp_path / "set"), data.load(tmp_path / "set")):
        assert (loaded.recipe.size, loaded.ignore_class) == (None, 255)
        for n, image in enumerate(images):
            rows = np.array(loaded.names) == f"images/{n}.png"
            pixels, labels = loaded.images[rows, ..., 0], loaded.labels[rows]
            assert_array_equal(np.sort(pixels[labels != 255]), np.sort(image, axis=None))
            assert_array_equal(labels[labels != 255], pixels[labels != 255] > 127)
            assert len(set(loaded.keys()[rows])) == 1
            if sizes.count(image.shape) > 2:
                assert_array_equal(pixels, [image])


def test_a_recipe_without_mask_values_forgets_what_described_them():
    recipe = data.Recipe(mask_values=(0, 1), mask_void=(255,), mask_names=("a", "b"))
    assert replace(recipe, mask_values=None) == data.Recipe()
    with pytest.raises(ValueError, match="one for each of the 2"):
        replace(recipe, mask_palette=("red", "blue"))


@pytest.mark.parametrize("side", [36, 96])
def test_rims_of_smoothly_resized_class_numbers_are_void(stored, side):
    drawn = [Image.fromarray(np.where(X < 8, 1, 2 * disc(n)).astype(np.uint8)) for n in range(6)]
    path = stored([np.asarray(mask.resize((side, side), Image.BILINEAR)) for mask in drawn])
    loaded, kept = data.load(path), data.load(path, ignore="none")
    assert (loaded.class_names, loaded.ignore_class) == (["0", "1", "2"], 255)
    stray = [(each.labels[:, :, side // 4 :] == 1).sum() for each in (loaded, kept)]
    assert stray[0] < stray[1] / 20
    assert (loaded.labels == 255).mean() < 0.05


@pytest.mark.parametrize("width", [1, 2, 3, 5])
def test_a_ring_around_each_object_is_a_class(stored, width):
    distances = [np.hypot(Y - 20 - n, X - 24) for n in range(6)]
    masks = [(d < 10).astype(np.uint8) + (d < 10 + width) for d in distances]
    assert_array_equal(data.load(stored(masks)).labels, masks)
