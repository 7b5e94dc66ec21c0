"""Two MPI ranks against one, with one thread each and the same global batch."""

import statistics
import sysconfig
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

import pyconv

from ..engines.for_pyconv import Pyconv
from ..engines.workload import Workload
from ..harness.options import PYCONV, Options
from ..harness.results import Result, Row, Target
from ..harness.timing import best_of
from .networks import CIFAR_VGG, STANDARD

_MIN_SPEED_UP = {CIFAR_VGG.name: 1.7}
_STEPS = 60


def mpi(options: Options) -> Iterator[Result]:
    """Keep the best median step of each number of ranks."""
    rows = []
    for workload in options.select([CIFAR_VGG], STANDARD):
        ranks = {"two ranks": 2, "one rank": 1}
        timers = {name: partial(_step_ms, workload, count) for name, count in ranks.items()}
        rows.append(row := Row.compared(workload.name, best_of(timers, options.rounds)))
        if row.ratio and (minimum := _MIN_SPEED_UP.get(workload.name)):
            row.target = Target(f"{minimum}×", row.ratio >= minimum)
    yield Result("mpi", "Training step on MPI ranks, ms", rows)


def _step_ms(workload: Workload, ranks: int) -> float:
    mpiexec = str(Path(sysconfig.get_path("scripts"), "mpiexec"))
    step_ms = replace(PYCONV, prefix=(mpiexec, "-n", str(ranks))).run(_train_as_rank, workload)
    assert step_ms
    return step_ms


def _train_as_rank(workload: Workload) -> float | None:
    """Train, and on rank 0 return the median ms of a step."""
    from mpi4py import MPI

    pyconv.set_num_threads(1)
    x, y = map(np.concatenate, zip(*workload.batches(_STEPS), strict=True))
    steps = Pyconv(workload).model.fit_steps(x, y, batch_size=workload.batch, comm=MPI.COMM_WORLD)
    times = [time.perf_counter() for _ in steps]
    median = statistics.median(end - start for start, end in pairwise(times))
    return 1e3 * median if MPI.COMM_WORLD.rank == 0 else None
