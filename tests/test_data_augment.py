import numpy as np
import pytest
from image_files import noise
from numpy.testing import assert_allclose, assert_array_equal

from pyconv.data import Augment

EVERYTHING = Augment(flip="both", shift=0.2, degrees=40, zoom=0.3, brightness=0.2, crop=(20, 24))


def apply(augment, images, labels=None, rows=None, seed=0, **options):
    labels = np.arange(len(images)) if labels is None else labels
    rows = np.arange(len(images)) if rows is None else rows
    return augment.apply(images, labels, rows, np.random.default_rng(seed), **options)


def copies(image, count=64):
    return np.repeat(image[None], count, axis=0)


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", ">f4", "f8", "?"])
def test_without_settings_it_only_picks_the_rows(dtype):
    images = noise(5, 6, 7, 3).astype(dtype)
    x, y = apply(Augment(), images, rows=[4, 1])
    assert_array_equal(x, images[[4, 1]].astype(np.float32), strict=True)
    assert y.tolist() == [4, 1]


@pytest.mark.parametrize(
    ("flip", "axes"), [(True, [(), 1]), ("vertical", [(), 0]), ("both", [(), 0, 1, (0, 1)])]
)
def test_flips_are_exact(flip, axes):
    image = noise(5, 8, 3).astype(np.float32)
    x, _ = apply(Augment(flip=flip), copies(image))
    assert {one.tobytes() for one in x} == {np.flip(image, axis).tobytes() for axis in axes}


def test_crops_reach_every_place_and_stay_inside():
    image = np.arange(30, dtype=np.float32).reshape(5, 6, 1)
    x, _ = apply(Augment(crop=(3, 4)), copies(image, 200))
    windows = {image[r : r + 3, c : c + 4].tobytes() for r in range(3) for c in range(3)}
    assert {one.tobytes() for one in x} == windows


def test_each_amount_is_the_most_in_either_direction():
    ramp = copies(np.indices((41, 61), np.float32).transpose(1, 2, 0), 500)

    def span(values):
        return values.min(), values.max()

    def step(**amount):
        x, _ = apply(Augment(**amount), ramp)
        return (x[:, 20, 35] - x[:, 20, 30]).T / 5

    assert span(apply(Augment(shift=0.1), ramp)[0][:, 20, 30, 1]) == (24, 36)
    assert_allclose(span(np.degrees(np.arctan2(*step(degrees=30)))), (-30, 30), atol=0.5)
    assert_allclose(span(1 / step(zoom=0.2)[1]), (0.8, 1.2), atol=0.01)
    assert_allclose(span(step(brightness=0.3)[1]), (0.7, 1.3), atol=0.01)


def test_masks_move_with_their_images_and_gain_no_id():
    masks = copies(np.kron(noise(4, 4) > 127, np.ones((10, 10), np.int8)) * np.int8(4) + 3)
    x, y = apply(EVERYTHING, (masks[..., None] - 3.0) / 4, masks)
    assert (y.dtype, y.shape, set(y.flat)) == (np.int8, (64, 20, 24), {3, 7})
    assert np.mean((x[..., 0] > 0.5) == (y == 7)) > 0.98


def test_a_seed_fixes_the_batch_and_each_part_of_it():
    images = noise(6, 32, 32, 3)
    whole, _ = apply(EVERYTHING, images)
    assert not np.array_equal(apply(EVERYTHING, images, seed=1)[0], whole)
    for part in (slice(None), slice(2, 5), slice(1, None, 2), slice(0, 0)):
        x, y = apply(EVERYTHING, images, part=part)
        assert_array_equal(x, whole[part])
        assert_array_equal(y, np.arange(6)[part])


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Augment(shift=4), ValueError, "shift, a fraction, is 4"),
        (lambda: Augment(crop=0.5), TypeError, "integer"),
        (lambda: Augment(flip="x"), ValueError, "horizontal"),
        (lambda: apply(Augment(crop=9), noise(1, 8, 8, 1)), ValueError, "smaller crop"),
        (lambda: apply(Augment(), noise(2, 8)), ValueError, "needs images"),
        (lambda: apply(Augment(), noise(1, 8, 8, 1), noise(1, 4, 4)), ValueError, "one size"),
        (lambda: apply(Augment(), noise(1, 8, 8, 1), rows=[1]), IndexError, "samples"),
    ],
)
def test_bad_input_is_explained(make, error, message):
    with pytest.raises(error, match=message):
        make()
