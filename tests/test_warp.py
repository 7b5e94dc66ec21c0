"""The warp kernel against sampling in float64, on each instruction set."""

import numpy as np
import pytest
from compare import INSTRUCTION_SETS, running_on
from numpy.testing import assert_allclose, assert_array_equal

from pyconv.engine import forced
from pyconv.engine.program import SOURCE_TYPES
from pyconv.engine.warp import warp

ROWS = np.array([3, 0, 3])


@pytest.fixture(autouse=True, params=INSTRUCTION_SETS)
def each_instruction_set(request):
    with running_on(request.param, threads=2):
        yield


def noise(channels, dtype=np.uint8):
    return np.random.default_rng(0).integers(256, size=(4, 9, 13, channels)).astype(dtype)


def random_maps(extent):
    """In steps of 2⁻¹⁰, which the kernel's fixed point holds exactly."""
    maps = np.random.default_rng(1).uniform(-extent, extent, (len(ROWS), 7))
    maps[:, 6] = 1, 0.75, -1.5
    return np.round(maps * 1024) / 1024


def mirrored(index, side):
    index = index.astype(int) % (2 * side)
    return np.minimum(index, 2 * side - 1 - index)


def sampled(image, m, size, nearest=False):
    def at(y, x):
        return image[mirrored(y, image.shape[0]), mirrored(x, image.shape[1])].astype(float)

    r, c = np.indices(size)
    y, x = m[0] * r + m[1] * c + m[2], m[3] * r + m[4] * c + m[5]
    if nearest:
        return at(np.floor(y + 0.5), np.floor(x + 0.5))
    return m[6] * sum(
        ((1 - abs(y - row)) * (1 - abs(x - column)))[..., None] * at(row, column)
        for row in (np.floor(y), np.floor(y) + 1)
        for column in (np.floor(x), np.floor(x) + 1)
    )


def check(images, maps, size, nearest=False):
    expected = [sampled(images[row], m, size, nearest) for row, m in zip(ROWS, maps, strict=True)]
    result = warp(images, ROWS, maps, size, nearest=nearest)
    assert_allclose(result, expected, rtol=0, atol=0 if nearest else 1e-3)


@pytest.mark.parametrize("split", [None, "images", "rows"])
@pytest.mark.parametrize("channels", [1, 3, 5])
@pytest.mark.parametrize("nearest", [False, True])
def test_sampling_with_mirrored_borders(nearest, channels, split):
    with forced(split=split):
        for extent in (0.2, 1.5, 50):  # within one reflection, and far beyond
            check(noise(channels), random_maps(extent), (7, 11), nearest)


@pytest.mark.parametrize("width", [1, 31, 32, 33, 65])
def test_grey_rows_around_the_length_of_a_run(width):
    check(noise(1), random_maps(0.1), (3, width))


@pytest.mark.parametrize("dtype", sorted(dtype.name for dtype in SOURCE_TYPES))
@pytest.mark.parametrize("channels", [1, 3])
def test_each_stored_type(channels, dtype):
    check(noise(channels, dtype), random_maps(0.5), (7, 11))


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("value", [np.nan, np.inf, -1e30])
def test_any_map_stays_inside_the_image(value, channels):
    maps = np.array([[value] * 6 + [1]] * len(ROWS))
    images = np.full_like(noise(channels), 7)
    assert_array_equal(warp(images, ROWS, maps, (3, 40)), 7)
