"""Extreme sizes and values. `python -m benchmarks extremes` times the same cases."""

import os
import resource
import sys

import numpy as np
import pytest

import pyconv
from pyconv import layers

pytestmark = pytest.mark.slow

SIDE, CHANNELS = 4200, 32
# The caller's image and result, the engine's copy of each, and a tenth more.
MAX_IMAGES_IN_MEMORY = 4.4
MEMORY_BYTES = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def peak_bytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


@pytest.mark.skipif(MEMORY_BYTES < 12e9, reason="needs a machine with 12 GB of memory")
def test_an_image_of_over_2_to_the_31_bytes_convolves_in_bounded_memory():
    """Whole rows are checked against float64: the first, the last, and those around byte 2**31."""
    x = np.random.default_rng(0).random((1, SIDE, SIDE, CHANNELS), np.float32)
    model = pyconv.Sequential([pyconv.Input(x.shape[1:]), layers.Conv2D(CHANNELS, 3)], seed=0)
    y = model.predict(x, verbose=0)
    images_in_memory = peak_bytes() / x.nbytes
    assert images_in_memory < MAX_IMAGES_IN_MEMORY

    rows = np.r_[0, np.arange(-4, 5) + 2**31 // x[0, 0].nbytes, SIDE - 3]
    kernel = model.get_weights()[0].astype(np.float64)
    expected = np.zeros(y[0, rows].shape)
    for down, across in np.ndindex(3, 3):
        expected += x[0, rows + down, across : across + SIDE - 2] @ kernel[down, across]
    error = abs(y[0, rows] - expected).max() / abs(expected).max()
    assert error < 1e-4


def test_denormals_work_again_after_a_step_on_denormal_weights():
    rng = np.random.default_rng(0)
    x, y = rng.random((64, 28, 28, 1), np.float32), rng.integers(10, size=64)
    model = pyconv.models.convnet((28, 28, 1), 10, seed=0)
    model.train_on_batch(x, y)
    model.set_weights([np.full_like(w, 1e-40) if w.ndim > 1 else w for w in model.get_weights()])
    assert np.isfinite(model.train_on_batch(x, y))
    assert sys.float_info.min / 2 > 0
