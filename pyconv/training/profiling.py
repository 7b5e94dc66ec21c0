"""Where a model's time goes."""

import copy
import time
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from ..core.layer import Input, known
from ..core.trainable import TrainableNetwork
from ..engine.runner import OUTPUT, Batch
from ..support.terminal import print_table
from ..support.validation import check_int
from .objective import default_criterion

_SECONDS, _MIN_RUNS = 0.1, 5


class Timing(NamedTuple):
    """One fused step in one phase. `seconds` is for a batch, as the mean over the threads."""

    step: str
    phase: str
    algorithm: str
    seconds: float
    share: float


def profile(
    model: TrainableNetwork, batch_size: int, training: bool, input_shape: Any
) -> list[Timing]:
    """Times a copy of the model on noise. The last row is what no kernel accounts for."""
    dims = model.input.dims if input_shape is None else Input(input_shape).dims
    if None in dims:
        raise ValueError("The model takes images of any size. Give profile an input_shape.")
    with model.lock:
        model = copy.deepcopy(model)
    shape = (check_int("batch_size", batch_size), *known(dims))
    images = model.images_of(np.random.default_rng(0).standard_normal(shape, np.float32))
    if training:
        outputs = model.output_dims(images.shape[1:])
        batch = Batch(images, np.full((batch_size, *outputs), 1 / outputs[-1], np.float32))
        criterion = default_criterion(model, model.loss)
        plan = model.runner.training_plan(batch, criterion, model.training_state())
    else:
        batch = Batch(images)
        plan = model.runner.inference_plan(batch, [OUTPUT])
    program = plan.program
    runs: list[Any] = []
    deadline = time.perf_counter() + _SECONDS
    while len(runs) < _MIN_RUNS or time.perf_counter() < deadline:
        seconds = np.zeros((program.threads(), len(program.tasks)))
        start = time.perf_counter()
        program.run(model.runner.workspace, *batch, seconds=seconds)
        elapsed = time.perf_counter() - start
        runs.append([*seconds.mean(axis=0), elapsed])
    *by_task, wall = np.median(runs, axis=0)

    totals: dict[tuple[str, str], float] = defaultdict(float)
    methods: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    # Packing runs first, and should not decide the order of the rows.
    timed = sorted(
        zip(program.tasks, by_task, strict=True), key=lambda item: "pack" in item[0].kernel
    )
    for task, spent in timed:
        totals[task.step, task.phase] += spent
        methods[task.step, task.phase].update({task.method: None} if task.method else {})
    totals["waiting", ""] = max(0.0, wall - sum(by_task))
    total = sum(totals.values())
    return [
        Timing(*key, ", ".join(methods[key]), float(totals[key]), float(totals[key] / total))
        for key in list(totals)
    ]


def print_profile(timings: list[Timing], batch_size: int) -> None:
    """Prints the timings as a table."""
    total = sum(timing.seconds for timing in timings)
    print_table(
        ["Step", "Phase", "Algorithm", "Time (ms)", "Share"],
        ([*timing[:3], f"{timing.seconds * 1e3:.3f}", f"{timing.share:.1%}"] for timing in timings),
        text_columns=3,
        footer=f"{total * 1e3:.3f} ms for {batch_size} samples: {batch_size / total:,.0f} a second",
    )
