import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyconv.data import Dataset


def labelled(labels, **options):
    return Dataset(np.zeros((len(labels), 2, 3, 1), np.uint8), labels, **options)


def test_keeps_the_callers_arrays():
    images, labels = np.zeros((10, 4, 5, 3), np.uint16), np.arange(10) % 2
    data = Dataset(images, labels, class_names=("a", "b"))
    assert (len(data), data.image_shape, data.class_names) == (10, (4, 5, 3), ["a", "b"])
    assert data.arrays()[0] is images
    assert all(part.images is images and part.labels is labels for part in data.split(0.2))
    assert repr(data) == "<Dataset: 10 samples of 4×5×3 uint16, 2 classes>"


def test_grey_images_gain_a_channel_axis():
    assert Dataset(np.zeros((2, 4, 5)), [0, 1]).image_shape == (4, 5, 1)


def test_rows_pick_and_order_the_samples():
    data = Dataset(np.arange(3).reshape(3, 1, 1, 1), [10, 11, 12], rows=[2, 0, 1])
    images, labels = data.arrays()
    assert images.ravel().tolist() == [2, 0, 1]
    assert labels.tolist() == [12, 10, 11]


def test_split_of_sorted_classes_keeps_their_shares():
    rest, held_out = labelled(np.repeat([0, 1, 2], [100, 50, 10])).split(0.2)
    assert np.bincount(rest.arrays()[1]).tolist() == [80, 40, 8]
    assert np.bincount(held_out.arrays()[1]).tolist() == [20, 10, 2]


def test_split_never_changes():
    # A saved run relies on this: it must not validate on what it trained on.
    assert labelled(np.arange(20) % 2).split(0.2)[1].rows.tolist() == [2, 3, 11, 18]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.integers(2, 30), min_size=1, max_size=6), st.floats(0.01, 0.99))
def test_split_is_a_partition_with_every_class_on_both_sides(sizes, fraction):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    rest, held_out = labelled(labels).split(fraction)
    assert sorted([*rest.rows, *held_out.rows]) == list(range(len(labels)))
    assert set(rest.arrays()[1]) == set(held_out.arrays()[1]) == set(labels)
    wanted = round(fraction * len(labels))
    assert len(held_out) == min(max(wanted, len(sizes)), len(labels) - len(sizes))


def test_a_class_of_one_is_trained_on():
    rest, _ = labelled([0] * 5 + [1, 2]).split(0.9)
    assert rest.arrays()[1].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "encode", [lambda y: y[:, None], lambda y: np.eye(3)[y], lambda y: y.astype(">f4")]
)
def test_split_is_the_same_however_classes_are_written(encode):
    labels = np.repeat([0, 1, 2], [7, 7, 13])
    expected = labelled(labels).split(0.25)[1].rows
    np.testing.assert_array_equal(labelled(encode(labels)).split(0.25)[1].rows, expected)


@pytest.mark.parametrize(
    "targets", [np.linspace(0, 1, 50), np.arange(50), np.zeros((50, 2, 3), np.uint8)]
)
def test_masks_and_regression_targets_are_split_at_random(targets):
    rows = labelled(targets).split(0.2)[1].rows
    assert len(rows) == 10
    assert rows.min() < 25 < rows.max()


def test_a_part_splits_again_and_only_the_rest_keeps_the_validation_part():
    validation = labelled([0, 1])
    rest, first = labelled(np.arange(100) % 2, validation=validation).split(0.2)
    rest, second = rest.split(0.25)
    assert len({*rest.rows, *first.rows, *second.rows}) == 100
    assert (len(rest), rest.validation, second.validation) == (60, validation, None)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Dataset(np.zeros((3, 2, 2, 1)), [0, 1]), ValueError, "3 images.*\\(2,\\)"),
        (lambda: Dataset(np.zeros((3, 2, 2, 1)), 0), ValueError, "one label for each"),
        (lambda: Dataset(np.zeros(3), [0, 1, 2]), ValueError, "height, width"),
        (lambda: Dataset(["a.png"], [0]), TypeError, "pixel values"),
        (lambda: labelled(["cat", "dog"]), TypeError, "class_names"),
        (lambda: labelled([0, 1], class_names="ab"), TypeError, "list of names"),
        (lambda: labelled([0, 1], validation=([], [])), TypeError, "tuple"),
        (lambda: labelled([0, 1], rows=[2]), ValueError, "sample 2; expected 0 to 1"),
        (lambda: labelled([0, 1], rows=[-1]), ValueError, "sample -1"),
        (lambda: labelled([0, 1], rows=[True, False]), TypeError, "flatnonzero"),
        (lambda: labelled([0, 1]).split(20), ValueError, "between 0 and 1"),
        (lambda: labelled([0, 1]).split(float("nan")), ValueError, "between 0 and 1"),
        (lambda: labelled([0, 1]).split("0.2"), TypeError, "a number"),
        (lambda: labelled([0]).split(0.5), ValueError, "at least 2"),
    ],
)
def test_bad_input_is_explained(make, error, message):
    with pytest.raises(error, match=message):
        make()


@pytest.mark.parametrize("shape", [(3,), (5, 5, 1), (600, 500, 1)])
def test_keys_follow_content_and_not_place(shape):
    images = np.zeros((4, *shape), np.uint8)
    images.reshape(4, -1)[[1, 2], [0, -1]] = 128
    keys = Dataset(images, np.zeros(4)).keys()
    assert len(set(keys[:3])) == 3
    assert keys[0] == keys[3]
    np.testing.assert_array_equal(Dataset(images[::-1], np.zeros(4)).keys(), keys[::-1])


@pytest.mark.parametrize("distinct", [1, 7, 40])
def test_a_resumed_run_gets_its_split_back(distinct):
    data = Dataset(np.arange(40).reshape(-1, 1) % distinct, np.arange(40) % 2)
    rest, held_out = data.split(0.25)
    np.testing.assert_array_equal(data.split(0.25, trained=rest.keys())[1].rows, held_out.rows)


def test_what_was_trained_on_is_not_held_out():
    data = Dataset(np.arange(100).reshape(-1, 1), np.arange(100) % 2)
    held_out = data.split(0.2, trained=data.keys()[:70])[1]
    assert np.bincount(held_out.arrays()[1]).tolist() == [10, 10]
    assert held_out.rows.min() >= 70
    with pytest.raises(ValueError, match="trained on all"):
        data.split(0.2, trained=data.keys())
