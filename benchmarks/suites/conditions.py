"""pyconv where conditions are not ideal: crowded cores, long runs, more data, a cold start."""

import os
import statistics
import subprocess
import sys
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path

import numpy as np

import pyconv
from pyconv import explain

from ..engines.for_pyconv import Pyconv
from ..engines.workload import Workload
from ..harness.machine import resident_megabytes
from ..harness.options import PYCONV, Options
from ..harness.results import BASELINE, Result, Row
from ..harness.step_timer import endless_calls
from ..harness.timing import mean_ms, median_ms
from .networks import STANDARD


def conditions(options: Options) -> Iterator[Result]:
    """All four measurements."""
    for suite in (crowding, importing, long_run, growth):
        yield from suite(options)


def crowding(options: Options) -> Iterator[Result]:
    """A training step's mean time when the cores are not all its own."""
    # A mean needs longer than a median does to settle.
    rows = PYCONV.run(_crowded_steps, options.select(STANDARD), 2 * options.seconds)
    title = "Training step on crowded cores, ms"
    yield Result("crowding", title, rows, "busy / usual", summarised=False)


def importing(options: Options) -> Iterator[Result]:
    """`import pyconv`, which includes NumPy, against NumPy alone."""
    times = {build.name: build.run(_import_ms, "pyconv") for build in options.builds()}
    times["numpy"] = PYCONV.run(_import_ms, "numpy")
    row = Row("import", times, times["pyconv"] / times["numpy"])
    if BASELINE in times:
        row.baseline_ratio = times[BASELINE] / times["pyconv"]
    yield Result("import", "Importing, ms", [row], "pyconv / numpy")


def long_run(options: Options) -> Iterator[Result]:
    """Resident memory early and late in 100,000 steps."""
    rows = [Row(build.name, build.run(_long_run_megabytes)) for build in options.builds()]
    yield Result("long-run", "Memory over a long run of lenet5, MB", rows)


def growth(options: Options) -> Iterator[Result]:
    """Each operation on some data, and on ten times as much."""
    yield Result("growth", "Ten times the data", PYCONV.run(_growth), "time", summarised=False)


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


def _crowded_steps(workloads: Sequence[Workload], seconds: float) -> list[Row]:
    settings: dict[str, Callable[[], AbstractContextManager[None]]] = {
        "usual": nullcontext,
        "busy core": _busy_core,
        "one core": _one_core,
        "8 threads": _eight_threads,
    }
    rows = []
    for workload in workloads:
        steps, times = endless_calls(Pyconv(workload), "train"), {}
        for name, setting in settings.items():
            with setting():
                times[name] = mean_ms(steps, seconds)
        rows.append(Row(workload.name, times, times["busy core"] / times["usual"]))
    return rows


def _import_ms(module: str) -> float:
    code = f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
    runs = (subprocess.check_output([sys.executable, "-c", code]) for _ in range(9))
    return 1e3 * statistics.median(map(float, runs))


def _long_run_megabytes() -> dict[str, float]:
    digits = pyconv.data.load("digits")
    model = pyconv.models.lenet5(digits.image_shape, 10, seed=0)
    megabytes = {}
    for record in model.fit_steps(digits, epochs=200, batch_size=8, validation_split=0.2):
        if record.step in (5_000, 100_000):
            megabytes[f"step {record.step:,}"] = resident_megabytes()
    return megabytes


def _growth() -> list[Row]:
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
    return rows
