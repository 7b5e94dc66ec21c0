"""The worker's side of a race of steps: it holds one workload, and times it when asked."""

import itertools
import statistics
import time
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ..engines import engine_class
from ..engines.base import Engine
from ..engines.workload import Array, Workload
from .machine import others_cpu_seconds
from .timing import Call, time_calls

_ROTATING_BATCHES = 8
_BATCHES_IN_AN_EPOCH = 64
# Engines take different numbers of steps on noise. A small rate keeps all their networks alike,
# with no dead units and no vanishing loss.
_LEARNING_RATE = 1e-5
_WARM_UP_SECONDS = 0.05


class _Prepared(NamedTuple):
    calls: Iterator[Call]
    steps_in_a_call: int


_prepared: list[_Prepared] = []


def version(engine: str) -> str:
    """Import an engine, and return its version."""
    return engine_class(engine).version


def first_results(name: str, workload: Workload, task: str) -> list[Array]:
    """Return the probabilities, or the loss and then the gradients, for the first batch."""
    engine = engine_class(name)(workload)
    [(x, y)] = workload.batches(1)
    if task == "predict":
        return [engine.predictor()(engine.images(x))]
    loss, gradients = engine.loss_and_gradients(engine.images(x), engine.labels(y))
    return [np.array(loss), *gradients]


def endless_calls(engine: Engine, task: str) -> Iterator[Call]:
    """Return the calls of "train", "predict" or "fit", on batches that are converted already."""
    if task == "fit":
        images, labels = zip(*engine.workload.batches(_BATCHES_IN_AN_EPOCH), strict=True)
        batches = [(np.concatenate(images), np.concatenate(labels))]
    else:
        batches = engine.workload.batches(_ROTATING_BATCHES)
    if task == "predict":
        predict = engine.predictor()
        return itertools.cycle([partial(predict, engine.images(x)) for x, _ in batches])
    step = (engine.fitter if task == "fit" else engine.trainer)(_LEARNING_RATE)
    return itertools.cycle([partial(step, engine.images(x), engine.labels(y)) for x, y in batches])


def prepare(name: str, workload: Workload, task: str) -> None:
    """Build, compile and warm a workload for `run_round`."""
    _prepared.clear()
    calls = endless_calls(engine_class(name)(workload), task)
    time_calls(calls, 0, min_calls=2)
    _prepared.append(_Prepared(calls, _BATCHES_IN_AN_EPOCH if task == "fit" else 1))


def run_round(seconds: float) -> tuple[float, float]:
    """Return the median ms for a batch, and how many cores other processes used meanwhile."""
    [(calls, steps_in_a_call)] = _prepared
    start, others = time.perf_counter(), others_cpu_seconds()
    time_calls(calls, _WARM_UP_SECONDS, min_calls=1)
    times = time_calls(calls, seconds)
    cores_taken = (others_cpu_seconds() - others) / (time.perf_counter() - start)
    return 1e3 * statistics.median(times) / steps_in_a_call, cores_taken
