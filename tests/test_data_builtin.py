import subprocess
import sys

import numpy as np
import pytest

from pyconv import data


@pytest.mark.parametrize(
    ("name", "count", "first", "least"),
    [("digits", 5000, "0", 0.75), ("fashion", 4000, "T-shirt", 0.6)],
)
def test_real_images_are_balanced_and_match_their_labels(name, count, first, least):
    loaded = data.load(name)
    images, labels = loaded.arrays()
    assert (images.shape, images.dtype) == ((count, 28, 28, 1), np.uint8)
    assert (len(loaded.class_names), loaded.class_names[0]) == (10, first)
    np.testing.assert_array_equal(labels, np.arange(count) % 10)
    means = np.stack([images[labels == label].mean(axis=0) for label in range(10)])
    nearest = np.square(images[:200, None] - means).sum(axis=(2, 3, 4)).argmin(axis=1)
    assert np.mean(nearest == labels[:200]) > least


def test_photo():
    cat = data.photo()
    assert (cat.shape, cat.dtype) == ((300, 451, 3), np.uint8)
    red, green, blue = cat.mean(axis=(0, 1))
    assert red > green > blue


def test_shapes_follow_their_seed():
    first, again, other = (data.shapes(6, size=(20, 31), seed=seed) for seed in (1, 1, 2))
    assert first.image_shape == (20, 31, 3)
    assert first.labels.tolist() == [0, 1, 2, 0, 1, 2]
    np.testing.assert_array_equal(first.images, again.images)
    assert not np.array_equal(first.images, other.images)


def test_shapes_have_the_outline_that_their_class_names():
    drawn = data.shapes(30, size=96)
    # The share of its circumscribed circle that each shape fills.
    fills = {"circle": 1, "square": 2 / np.pi, "triangle": 3 * np.sqrt(3) / (4 * np.pi)}
    for image, label in zip(*drawn.arrays(), strict=True):
        points = np.argwhere(image.max(axis=-1) > 130)
        circle = np.pi * np.square(points - points.mean(axis=0)).sum(axis=1).max()
        assert len(points) / circle == pytest.approx(fills[drawn.class_names[label]], abs=0.07)


def test_two_classes_leave_out_the_triangles():
    drawn = data.shapes(4, classes=2)
    assert (drawn.class_names, drawn.labels.tolist()) == (["circle", "square"], [0, 1, 0, 1])
    assert data.shapes(20, classes=2, masks=True).labels.max() == 2


def test_masks_lie_on_the_bright_shapes():
    drawn = data.load("shapes-masks")
    images, masks = drawn.arrays()
    assert drawn.class_names == ["background", "circle", "square", "triangle"]
    assert masks.shape == images.shape[:3] == (500, 64, 64)
    assert np.unique(masks).tolist() == [0, 1, 2, 3]
    assert np.mean((images.max(axis=-1) > 135) == (masks > 0)) > 0.99


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: data.load("digit"), FileNotFoundError, "digits, fashion, shapes"),
        (lambda: data.load("digits", split="test"), ValueError, r"split\(0.2\)"),
        (lambda: data.load("digits", split=0.2), TypeError, "expected one of"),
        (lambda: data.shapes(3, classes=4), ValueError, "2 or 3"),
        (lambda: data.shapes(0), ValueError, "count is 0"),
        (lambda: data.shapes(3, size=(32, 4)), ValueError, "at least 16"),
        (lambda: data.shapes(3, size=32.0), TypeError, "integer"),
    ],
)
def test_bad_input_is_explained(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_built_in_set_waits_for_no_image_library():
    code = "import pyconv, sys; pyconv.data.load('digits'); print('PIL' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
