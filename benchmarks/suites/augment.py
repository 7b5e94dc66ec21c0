"""What augmentation costs `fit`."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import pyconv

from ..engines.for_pyconv import Pyconv
from ..engines.workload import Workload
from ..harness.options import Options
from ..harness.results import BASELINE, Result, Row, Target
from ..harness.timing import best_of, time_call
from .networks import STANDARD

_MIN_SHARE = 0.75
_STEPS = 100


def augment(options: Options) -> Iterator[Result]:
    """Time an augmented epoch against as many bare steps."""
    rows = []
    for workload in options.select(STANDARD):
        times, *baseline = (
            build.run(_step_ms, workload, options.rounds) for build in options.builds()
        )
        if baseline:
            times[BASELINE] = baseline[0]["augmented fit"]
        rows.append(row := Row.compared(workload.name, times))
        row.target = Target(f"{_MIN_SHARE}×", (row.ratio or 0) >= _MIN_SHARE)
    yield Result("augment", "A step within an augmented fit, ms", rows, "throughput")


def _step_ms(workload: Workload, rounds: int) -> dict[str, float]:
    model, rng, batch = Pyconv(workload).model, np.random.default_rng(0), workload.batch
    x = rng.integers(256, size=(_STEPS * batch, *workload.input_dims), dtype=np.uint8)
    y = rng.integers(2, size=len(x))
    changes = pyconv.data.Augment(flip=True, shift=0.1, degrees=15, zoom=0.1, brightness=0.1)
    step = partial(model.train_on_batch, x[:batch], y[:batch])
    fit = partial(model.fit, x, y, batch_size=batch, augment=changes, verbose=0)
    timers = {
        "augmented fit": partial(time_call, fit),
        "train_on_batch": partial(time_call, lambda: [step() for _ in range(_STEPS)]),
    }
    return {name: 1e3 * seconds / _STEPS for name, seconds in best_of(timers, rounds).items()}
