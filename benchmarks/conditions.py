"""pyconv where conditions are not ideal: crowded cores, long runs, more data, a cold start.

Run `python -m benchmarks.conditions` on Linux, with two cores and nothing else running.
"""

import os
import statistics
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np

import pyconv
from pyconv import explain

from .engines.for_pyconv import Pyconv
from .environment import proc_field
from .parts_worker import median_ms
from .results import Result, Row
from .workloads import STANDARD


@contextmanager
def _usual() -> Iterator[None]:
    yield


@contextmanager
def _busy_core() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as spinner:
        try:
            yield
        finally:
            spinner.kill()


@contextmanager
def _one_core() -> Iterator[None]:
    """The harder case: both threads are confined after pyconv has chosen to use two."""
    cores = os.sched_getaffinity(0)

    def confine(allowed: set[int]) -> None:
        for thread in Path("/proc/self/task").iterdir():
            os.sched_setaffinity(int(thread.name), allowed)

    confine({min(cores)})
    try:
        yield
    finally:
        confine(cores)


@contextmanager
def _eight_threads() -> Iterator[None]:
    pyconv.set_num_threads(8)
    try:
        yield
    finally:
        pyconv.set_num_threads(None)


def _mean_ms(call: Callable[[], object], seconds: float = 0.5) -> float:
    """The mean, since a median would hide the steps that lose their core for a while."""
    call()
    calls, start = 0, time.perf_counter()
    while time.perf_counter() < start + seconds:
        call()
        calls += 1
    return 1e3 * (time.perf_counter() - start) / calls


def crowding() -> Result:
    """A training step's mean time when the cores are not all its own."""
    conditions = {
        "usual": _usual,
        "busy core": _busy_core,
        "one core": _one_core,
        "8 threads": _eight_threads,
    }
    rows = []
    for network in STANDARD:
        step, batches = Pyconv(network).trainer(1e-5), cycle(network.batches(4))
        times = {}
        for name, condition in conditions.items():
            with condition():
                times[name] = _mean_ms(lambda: step(*next(batches)))  # noqa: B023
        rows.append(Row(network.name, {**times}, times["busy core"] / times["usual"]))
    return Result("Training step on crowded cores, ms", rows, "busy / usual", summarised=False)


def _seconds_to_import(module: str) -> float:
    code = f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
    runs = (subprocess.check_output([sys.executable, "-c", code]) for _ in range(9))
    return statistics.median(map(float, runs))


def importing() -> Result:
    """`import pyconv`, which includes NumPy, against NumPy alone."""
    ours, numpy = (1e3 * _seconds_to_import(module) for module in ("pyconv", "numpy"))
    return Result(
        "Importing, ms", [Row("import", {"pyconv": ours, "numpy": numpy}, ours / numpy)], "ratio"
    )


def long_run() -> Result:
    """Resident memory early and late in 100,000 steps."""
    digits = pyconv.data.load("digits")
    model = pyconv.models.lenet5(digits.image_shape, 10, seed=0)
    megabytes: dict[str, float | None] = {}
    for record in model.fit_steps(digits, epochs=200, batch_size=8, validation_split=0.2):
        if record.step in (5_000, 100_000):
            megabytes[f"step {record.step:,}"] = (
                int(proc_field("self/status", "VmRSS").split()[0]) / 1e3
            )
    return Result("Memory over a long run, MB", [Row("lenet5", megabytes)])


def growth() -> Result:
    """Each operation on some data, and on ten times as much."""
    random = np.random.default_rng(0)

    def operations(scale: int) -> Iterator[tuple[str, Callable[[], object]]]:
        x = random.integers(0, 256, (5_000 * scale, 28, 28, 1), np.uint8)
        y = np.arange(len(x)) % 10
        model = pyconv.models.lenet5((28, 28, 1), 10, seed=0)
        yield "fit", partial(model.fit, x, y, validation_split=0.2, verbose=0)
        yield "evaluate", partial(model.evaluate, x, y)
        yield "predict", partial(model.predict, x)
        yield "top_patches", partial(explain.top_patches, model, x, "conv2d_1")
        image = random.integers(0, 256, (128, 128 * scale, 3), np.uint8)
        unet = pyconv.models.unet((None, None, 3), 3, seed=0)
        for look in (explain.activations, explain.gradients, explain.saliency, explain.grad_cam):
            yield look.__name__, partial(look, unet, image)
        yield "window", partial(explain.window, unet, image, "conv2d_1", 5, 5, 0)
        yield "maximize", partial(explain.maximize, unet, "conv2d_1", input_dims=image.shape)

    def peak_megabytes(call: Callable[[], object]) -> float:
        tracemalloc.start()
        call()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak / 1e6

    rows = []
    for (name, small), (_, large) in zip(operations(1), operations(10), strict=True):
        memory = {"MB": peak_megabytes(small), "MB at 10×": peak_megabytes(large)}
        times = {"ms": median_ms(small), "ms at 10×": median_ms(large)}
        rows.append(Row(name, {**times, **memory}, times["ms at 10×"] / times["ms"]))
    return Result("Ten times the data", rows, "time", summarised=False)


if __name__ == "__main__":
    for measure in (crowding, importing, long_run, growth):
        if measure.__name__ in sys.argv[1:] or not sys.argv[1:]:
            measure().show()
