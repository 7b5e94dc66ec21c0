"""The speed of two extreme cases. tests/slow/test_extremes.py checks their results."""

import statistics
from collections.abc import Iterator
from functools import partial

import numpy as np

import pyconv
from pyconv import layers

from ..engines.workload import Array
from ..harness.machine import peak_megabytes
from ..harness.options import PYCONV, Options
from ..harness.results import Result, Row, Target
from ..harness.timing import time_call

_HUGE_IMAGE = (4200, 4200, 32)
_MAX_SLOWDOWN = 1.25
_TURNS = 100


def extremes(options: Options) -> Iterator[Result]:
    """Weights too small for a normal float32, and one image of over 2**31 bytes."""
    rows = [PYCONV.run(_denormal_weights)]
    yield Result("denormals", "Training step with denormal weights, ms", rows, "slowdown")
    yield Result("huge-image", "One image through a 3×3 convolution", [PYCONV.run(_huge_image)])


def _denormal_weights() -> Row:
    rng = np.random.default_rng(0)
    x, y = rng.random((64, 28, 28, 1), np.float32), rng.integers(10, size=64)
    model = pyconv.models.convnet((28, 28, 1), 10, seed=0)
    model.train_on_batch(x, y)
    ordinary = model.get_weights()
    tiny = [np.full_like(weight, 1e-40) if weight.ndim > 1 else weight for weight in ordinary]

    def step_ms(weights: list[Array]) -> float:
        model.set_weights(weights)
        return 1e3 * time_call(partial(model.train_on_batch, x, y))

    turns = [(step_ms(ordinary), step_ms(tiny)) for _ in range(_TURNS)]
    usual, slow = map(statistics.median, zip(*turns, strict=True))
    target = Target(f"under {_MAX_SLOWDOWN}×", slow < usual * _MAX_SLOWDOWN)
    return Row("convnet", {"ordinary": usual, "1e-40": slow}, slow / usual, target=target)


def _huge_image() -> Row:
    x = np.random.default_rng(0).random((1, *_HUGE_IMAGE), np.float32)
    model = pyconv.Sequential([pyconv.Input(_HUGE_IMAGE), layers.Conv2D(x.shape[-1], 3)], seed=0)
    seconds = time_call(partial(model.predict, x, verbose=0))
    figures = {"seconds": seconds, "peak memory, in images": 1e6 * peak_megabytes() / x.nbytes}
    return Row("×".join(map(str, _HUGE_IMAGE)), figures)
