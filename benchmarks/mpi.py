"""Two MPI ranks against one, with one thread each. Run `python -m benchmarks.mpi`.

Both train on the same global batch, in alternated rounds, and each keeps its best median.
"""

import argparse
import statistics
import subprocess
import sys
import sysconfig
import time
from itertools import pairwise
from pathlib import Path

import numpy as np

import pyconv

from .engines.for_pyconv import Pyconv
from .workloads import STANDARD

NETWORKS = {network.name: network for network in STANDARD}
TARGET = {"cifar-vgg": 1.7}
ROUNDS, STEPS = 3, 60


def time_steps(name: str) -> None:
    """On each rank: train, and have rank 0 print the median seconds of a step."""
    from mpi4py import MPI

    pyconv.set_num_threads(1)
    network = NETWORKS[name]
    x, y = map(np.concatenate, zip(*network.batches(STEPS), strict=True))
    steps = Pyconv(network).model.fit_steps(x, y, batch_size=network.batch, comm=MPI.COMM_WORLD)
    times = [time.perf_counter() for _ in steps]
    if MPI.COMM_WORLD.rank == 0:
        print(statistics.median(end - start for start, end in pairwise(times)))


def step_seconds(name: str, ranks: int) -> float:
    """Launch that many ranks, and return the time of their step."""
    launcher = Path(sysconfig.get_path("scripts"), "mpiexec")
    worker = [sys.executable, "-m", "benchmarks.mpi", name, "--as-rank"]
    return float(subprocess.check_output([launcher, "-n", str(ranks), *worker]))


def main() -> int:
    """Return 1 if the target is missed."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.mpi", description=__doc__)
    parser.add_argument("network", nargs="?", default="cifar-vgg", choices=NETWORKS)
    parser.add_argument("--as-rank", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    name = options.network
    if options.as_rank:
        time_steps(name)
        return 0
    one, two = np.min([[step_seconds(name, n) for n in (1, 2)] for _ in range(ROUNDS)], axis=0)
    target = f" (target {TARGET[name]}×)" if name in TARGET else ""
    print(
        f"{name}: {one * 1e3:.2f} ms on one rank, {two * 1e3:.2f} on two: {one / two:.2f}×{target}"
    )
    return int(one / two < TARGET.get(name, 0))


if __name__ == "__main__":
    sys.exit(main())
