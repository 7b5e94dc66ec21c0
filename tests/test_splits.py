"""Indexing, groups, folds and near-copies in a Dataset's splits."""

import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageEnhance

import pyconv
from pyconv.data import Dataset


def scenes(count, side=48, seed=0):
    """Smooth colour pictures that have nothing in common."""
    coarse = np.random.default_rng(seed).integers(30, 200, (count, 6, 6, 3), np.uint8)
    return np.stack([Image.fromarray(each).resize((side, side)) for each in coarse])


def noise(count, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (count, 8, 8, 1), np.uint8)


def film(frames, seed):
    """A camera that pans by a pixel a frame."""
    coarse = np.random.default_rng(seed).integers(0, 256, (6, frames // 8 + 7), np.uint8)
    wall = np.asarray(Image.fromarray(coarse).resize((coarse.shape[1] * 8, 48)))
    return np.stack([wall[:, left : left + 48] for left in range(frames)])


def jpeg(image):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=60)
    return Image.open(file)


EDITS = {
    "copy": lambda image: image,
    "jpeg": jpeg,
    "resized": lambda image: image.resize((29, 31)).resize(image.size),
    "brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.3),
    "gamma": lambda image: image.point(lambda value: round(255 * (value / 255) ** 0.7)),
    "grey": lambda image: image.convert("L").convert("RGB"),
    "mirrored": lambda image: image.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    "turned": lambda image: image.transpose(Image.Transpose.ROTATE_90),
}


def straddling(sources, parts):
    rest, held_out = parts
    return set(sources[rest.rows]) & set(sources[held_out.rows])


def test_a_set_is_indexed_and_iterated_through_its_rows():
    data = Dataset(noise(5), np.arange(5), rows=[4, 2, 0], task="numbers")
    assert [label for _, label in data] == [4, 2, 0]
    np.testing.assert_equal(data[-2], (data.images[2], 2))
    for index in slice(1, None), [1, 2], np.array([False, True, True]):
        part = data[index]
        assert (part.rows.tolist(), part.task) == ([2, 0], "numbers")
        assert part.images is data.images
    with pytest.raises(IndexError):
        data[3]
    with pytest.raises(TypeError, match="a number, a slice"):
        data["images"]


def test_a_seed_gives_another_split_and_repeats_it():
    data = Dataset(noise(50), np.arange(50) % 2)
    first, again, other = (data.split(0.2, seed=seed)[1].rows.tolist() for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("edit", EDITS)
def test_versions_of_a_picture_stay_together(edit):
    originals = scenes(60)
    edited = np.stack([EDITS[edit](Image.fromarray(each)) for each in originals])
    sources = np.tile(np.arange(60), 2)
    data = Dataset(np.concatenate([originals, edited]), sources % 2)
    assert len(data.split(0.2)[1]) == 24
    assert not any(straddling(sources, parts) for parts in (data.split(0.2), *data.folds(3)))
    given = Dataset(np.concatenate([edited, scenes(9, seed=1)]), np.arange(69) % 2)
    fair = given.apart_from(data[:60])
    assert (fair.rows.tolist(), fair.left_out) == (list(range(60, 69)), 60)


@pytest.mark.parametrize("scale", [np.uint16(257), np.float32(1e-4), np.float64(1e9)])
def test_copies_are_found_at_any_depth(scale):
    images = scenes(20)
    assert not Dataset(images * scale, np.zeros(20)).apart_from(Dataset(images, np.zeros(20)))


def test_each_film_stays_on_one_side():
    sources = np.arange(10).repeat(30)
    data = Dataset(np.concatenate([film(30, seed) for seed in range(10)]), sources % 2)
    parts = data.split(0.2)
    assert not straddling(sources, parts)
    assert (len(parts[1]), parts[1].look_alikes) == (60, 0)


def test_a_film_that_is_a_whole_class_is_cut_in_few_places():
    data = Dataset(np.concatenate([film(200, 0), film(200, 1)]), np.arange(2).repeat(200))
    rest, held_out = data.split(0.2)
    assert np.bincount(held_out.arrays()[1]).tolist() == pytest.approx([40, 40], abs=5)
    assert np.count_nonzero(np.diff(held_out.rows) > 1) < 6
    assert held_out.look_alikes == len(held_out)
    np.testing.assert_array_equal(data.split(0.2, trained=rest.keys())[1].rows, held_out.rows)


@pytest.mark.parametrize("name", ["digits", "fashion", "shapes"])
def test_distinct_images_of_one_kind_are_not_copies(name):
    data = pyconv.data.load(name)
    assert data[::2].apart_from(data[1::2]).left_out <= 2


def test_images_that_share_an_anatomy_are_not_copies_but_their_jpegs_are():
    images = (0.8 * scenes(1, seed=1) + 0.2 * scenes(300)).astype(np.uint8)
    training = Dataset(images[:200], np.zeros(200))
    assert Dataset(images[200:], np.zeros(100)).apart_from(training).left_out == 0
    copies = np.stack([jpeg(Image.fromarray(each)) for each in images[:20]])
    assert Dataset(copies, np.zeros(20)).apart_from(training).left_out == 20


def test_a_near_copy_of_what_was_trained_on_is_not_held_out():
    images, labels = scenes(40), np.arange(40) % 2
    rest, _ = Dataset(images, labels).split(0.2)
    grown = Dataset(np.concatenate([images + 9, images]), np.tile(labels, 2))
    held_out = grown.split(0.2, trained=rest.keys())[1]
    assert len(held_out) == 16
    assert not set(held_out.rows % 40) & set(rest.rows)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.integers(1, 12), min_size=6, max_size=30), st.integers(0, 9), st.booleans())
def test_splits_and_folds_keep_groups_whole(sizes, seed, mixed):
    groups = np.arange(len(sizes)).repeat(sizes)
    count = len(groups)
    labels = (np.arange(count) if mixed else groups) % 2
    data = Dataset(noise(count), labels, task="classes", ignore_class=9)
    folds = data.folds(3, groups=groups, seed=seed)
    assert sorted(np.concatenate([held.rows for _, held in folds])) == list(range(count))
    for rest, held_out in data.split(0.3, groups=groups, seed=seed), *folds:
        assert len(rest) + len(held_out) == count
        assert abs(len(held_out) - count / 3) <= 2 * max(sizes) + count / 30
        assert mixed or set(rest.arrays()[1]) == set(held_out.arrays()[1]) == {0, 1}
        assert not straddling(groups, (rest, held_out))
        assert not straddling(groups, rest.folds(2)[0])
        assert (held_out.task, held_out.ignore_class) == ("classes", 9)


def test_a_number_for_each_patient_is_no_class():
    patients = np.arange(30).repeat(4)
    parts = Dataset(noise(120), 20 + patients, groups=patients).split(0.2)
    assert (len(parts[1]), straddling(patients, parts)) == (24, set())


def test_a_rare_tag_is_on_both_sides():
    tags = np.random.default_rng(0).random((100, 6)) < 0.5
    tags[:, 0] = np.arange(100) < 2
    held_out = Dataset(noise(100), tags, task="tags").split(0.2)[1]
    assert (len(held_out), held_out.arrays()[1][:, 0].sum()) == (20, 1)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (["ann", "bo", "cy"], ["di", "cy", "ed"]),
        ([7, 8, 9], [1, 9, 2]),
        ([7, 8, 9], [1.0, 9.0, 2.0]),
    ],
)
def test_groups_are_matched_between_sets(ours, theirs):
    training = Dataset(noise(3), [0, 1, 0], groups=ours)
    given = Dataset(noise(3, seed=1), [0, 1, 0], groups=theirs)
    assert given.apart_from(training).rows.tolist() == [0, 2]


def test_groups_are_matched_between_the_parts_of_a_pixel_table(tmp_path):
    header = ",".join(["label", "patient_id", *(f"pixel{n}" for n in range(64))])
    for name, patients in ("train", "aabbcc"), ("val", "ccdd"):
        pixels = np.random.default_rng(len(patients)).integers(256, size=(len(patients), 64))
        rows = [",".join(map(str, [n % 2, who, *pixels[n]])) for n, who in enumerate(patients)]
        (tmp_path / f"{name}.csv").write_text("\n".join([header, *rows]))
    loaded = pyconv.data.load(tmp_path)
    assert loaded.validation.apart_from(loaded).rows.tolist() == [2, 3]


@pytest.mark.parametrize("seed", [0, 1])
def test_targets_drawn_with_the_splits_seed_are_not_held_out_sorted(seed):
    targets = np.random.default_rng(seed).random((200, 1))
    _, held_out = Dataset(noise(200), targets).split(0.2, seed=seed)
    assert 0.35 < held_out.arrays()[1].mean() < 0.65


def test_the_usual_split_of_classes_is_that_of_version_0_1():
    _, held_out = Dataset(noise(30), np.arange(30) % 3).split(0.2)
    assert held_out.rows.tolist() == [1, 3, 11, 13, 20, 21]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data: data.split(0.2, groups=[0, 1]), "6 samples, but groups"),
        (lambda data: data.split(0.2, groups=data.labels), "each class has only one"),
        (lambda data: data.split(0.2, seed=-1), "seed"),
        (lambda data: data.folds(1), "k"),
        (lambda data: data.folds(7), "this set has 6"),
        (lambda data: data.folds(4, groups=list("aabbcc")), "this set has 3"),
    ],
)
def test_an_impossible_split_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call(Dataset(noise(6), np.arange(6) % 2))
