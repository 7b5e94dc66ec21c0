"""Two cases too large or too timed for the tests. Run `python -m benchmarks.extremes`.

One image of over 2**31 bytes must convolve rightly in bounded scratch memory (this needs about
10 GB), and weights too small for a normal float32 must not slow a step.
"""

import resource
import sys
import time
import timeit

import numpy as np

import pyconv
from pyconv import layers

SIDE, CHANNELS = 4200, 32
TOLERANCE = 1e-4
# The caller's image and result, the engine's copy of each, and a tenth more.
MAX_IMAGES_IN_MEMORY = 4.4
MAX_SLOWDOWN = 1.25


def peak_bytes() -> int:
    """The most memory that this process has held."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def huge_image() -> bool:
    """Check whole rows against float64: the first, the last, and those around byte 2**31."""
    x = np.random.default_rng(0).random((1, SIDE, SIDE, CHANNELS), np.float32)
    model = pyconv.Sequential([pyconv.Input(x.shape[1:]), layers.Conv2D(CHANNELS, 3)], seed=0)
    start = time.perf_counter()
    y = model.predict(x, verbose=0)
    seconds = time.perf_counter() - start
    memory = peak_bytes() / x.nbytes

    rows = np.r_[0, np.arange(-4, 5) + 2**31 // x[0, 0].nbytes, SIDE - 3]
    kernel = model.get_weights()[0].astype(np.float64)
    expected = np.zeros(y[0, rows].shape)
    for down, across in np.ndindex(3, 3):
        expected += x[0, rows + down, across : across + SIDE - 2] @ kernel[down, across]
    error = float(abs(y[0, rows] - expected).max() / abs(expected).max())
    print(
        f"{SIDE}×{SIDE}×{CHANNELS} image ({x.nbytes / 1e9:.2f} GB): {seconds:.1f} s, "
        f"relative error {error:.1e}, peak memory {memory:.2f} images"
    )
    return error < TOLERANCE and memory < MAX_IMAGES_IN_MEMORY


def denormal_weights() -> bool:
    """Time a step from ordinary weights and from weights of 1e-40, in turns."""
    rng = np.random.default_rng(0)
    x, y = rng.random((64, 28, 28, 1), np.float32), rng.integers(10, size=64)
    model = pyconv.models.convnet((28, 28, 1), 10, seed=0)
    model.train_on_batch(x, y)
    ordinary = model.get_weights()
    tiny = [np.full_like(weight, 1e-40) if weight.ndim > 1 else weight for weight in ordinary]

    def step_seconds(weights: list[np.ndarray]) -> float:
        model.set_weights(weights)
        return timeit.timeit(lambda: model.train_on_batch(x, y), number=1)

    usual, slow = np.median([(step_seconds(ordinary), step_seconds(tiny)) for _ in range(100)], 0)
    restored = sys.float_info.min / 2 > 0
    print(
        f"Weights of 1e-40: {slow * 1e3:.2f} ms a step against {usual * 1e3:.2f} ms; "
        f"denormals {'work' if restored else 'are still flushed'} afterwards"
    )
    return bool(slow < usual * MAX_SLOWDOWN) and restored


def main() -> None:
    """Run both cases, and fail if either is out of bounds."""
    if failed := [case.__name__ for case in (denormal_weights, huge_image) if not case()]:
        sys.exit(f"Out of bounds: {', '.join(failed)}")


if __name__ == "__main__":
    main()
