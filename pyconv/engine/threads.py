"""How many threads a program runs on."""

import math
import os
from contextlib import suppress

from .extension import core

MAX_THREADS = 1024
MAX_USEFUL_THREADS = 16  # a stage has no more slices for further threads to take


def _cpu_quota() -> int:
    """The processors that a container's cgroup (version 2, then 1) lets this process keep busy."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            fields: list[str] = []
            for name in names:
                with open(f"/sys/fs/cgroup/{name}") as file:  # noqa: PTH123
                    fields += file.read().split()
            quota, period = map(int, fields)
            if quota > 0:
                return math.ceil(quota / period)
    return MAX_THREADS


def usable_processors() -> set[int]:
    """The numbers of the processors that this process's threads may run on."""
    if bound := core.bound_processors():
        return set(bound)
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


class _Policy:
    openmp_default = core.openmp_threads()
    default = min(openmp_default, _cpu_quota(), MAX_USEFUL_THREADS)
    chosen: int | None = None


def choose_threads(count: int | None) -> None:
    """Sets the count for the whole process; None restores the default."""
    _Policy.chosen = count


def thread_count() -> int:
    """The chosen count, unless threadpoolctl or the like has since lowered OpenMP's."""
    count = _Policy.chosen or _Policy.default
    limit = core.openmp_threads()
    return min(count, limit) if limit < _Policy.openmp_default else count
