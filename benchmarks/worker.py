"""The process of one engine. It holds one network at a time, and times it when asked."""

import itertools
import statistics
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from .engines import engine_class
from .environment import others_cpu_seconds, peak_megabytes
from .network import Array, Network

_ROTATING_BATCHES = 8
_BATCHES_IN_AN_EPOCH = 64
# Engines take different numbers of steps on noise. A small rate keeps all their networks alike,
# with no dead units and no vanishing loss.
_LEARNING_RATE = 1e-5
_WARM_UP_SECONDS = 0.05
_FEWEST_CALLS = 3


class Worker:
    """The commands that a race may send."""

    def __init__(self, engine: str) -> None:
        self._engine_class = engine_class(engine)
        self._call: Callable[..., object]
        self._batches: Iterator[tuple[Any, ...]]
        self._steps_in_a_call = 1

    def version(self) -> str:
        """Return the engine's version."""
        return self._engine_class.version

    def results(self, network: Network, task: str) -> list[Array]:
        """Return the probabilities, or the loss and then the gradients, for the first batch."""
        engine = self._engine_class(network)
        [(x, y)] = network.batches(1)
        if task == "predict":
            return [engine.predictor()(engine.images(x))]
        loss, gradients = engine.loss_and_gradients(engine.images(x), engine.labels(y))
        return [np.array(loss), *gradients]

    def prepare(self, network: Network, task: str) -> None:
        """Build, compile and warm the network for "train", "predict" or "fit"."""
        engine = self._engine_class(network)
        self._steps_in_a_call = _BATCHES_IN_AN_EPOCH if task == "fit" else 1
        if task == "fit":
            images, labels = zip(*network.batches(_BATCHES_IN_AN_EPOCH), strict=True)
            batches = [(np.concatenate(images), np.concatenate(labels))]
        else:
            batches = network.batches(_ROTATING_BATCHES)
        if task == "predict":
            self._call = engine.predictor()
            self._batches = itertools.cycle([(engine.images(x),) for x, _ in batches])
        else:
            self._call = (engine.fitter if task == "fit" else engine.trainer)(_LEARNING_RATE)
            converted = [(engine.images(x), engine.labels(y)) for x, y in batches]
            self._batches = itertools.cycle(converted)
        self._time_calls(0, fewest=2)

    def run_round(self, seconds: float) -> tuple[float, float]:
        """Return the median ms for a batch, and how many cores other processes used meanwhile."""
        start, others = time.perf_counter(), others_cpu_seconds()
        self._time_calls(_WARM_UP_SECONDS, fewest=1)
        times = self._time_calls(seconds, _FEWEST_CALLS)
        cores_taken = (others_cpu_seconds() - others) / (time.perf_counter() - start)
        return 1e3 * statistics.median(times) / self._steps_in_a_call, cores_taken

    def peak_megabytes(self) -> float:
        """Return the most memory that this process has held."""
        return peak_megabytes()

    def _time_calls(self, seconds: float, fewest: int) -> list[float]:
        times: list[float] = []
        end = time.perf_counter() + seconds
        while len(times) < fewest or time.perf_counter() < end:
            batch = next(self._batches)
            start = time.perf_counter()
            self._call(*batch)
            times.append(time.perf_counter() - start)
        return times


def _wait_until_idle() -> None:
    """Thread pools spin after their last job, which would slow the next engine's round."""
    nap = 0.02
    for _ in range(250):
        before = time.process_time()
        time.sleep(nap)
        if time.process_time() - before < nap / 20:
            return
    raise RuntimeError("This engine's threads keep running between rounds.")


def serve(engine: str, connection: Connection) -> None:
    """Answer each `(command, arguments)` with `(result, traceback)`, until the race hangs up."""
    worker = Worker(engine)
    while True:
        try:
            command, arguments = connection.recv()
        except EOFError:
            return
        try:
            result = getattr(worker, command)(*arguments)
            _wait_until_idle()
            connection.send((result, None))
        except Exception:  # noqa: BLE001 - The race reports it.
            connection.send((None, traceback.format_exc()))


if __name__ == "__main__":
    serve(sys.argv[1], Connection(int(sys.argv[2])))
