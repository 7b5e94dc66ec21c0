"""What pyconv runs on."""

from typing import NamedTuple

from .arguments import counted, whole
from .engine.extension import core
from .engine.threads import MOST_THREADS, choose_threads, thread_count
from .version import __version__


class Info(NamedTuple):
    """The library's version, the instruction set that its kernels use, and their threads."""

    version: str
    instruction_set: str
    threads: int

    def __str__(self) -> str:
        return f"pyconv {self.version}, {self.instruction_set}, {counted(self.threads, 'thread')}"


def info() -> Info:
    """The version, the instruction set and the number of threads."""
    return Info(__version__, core.instruction_set(), thread_count())


def set_num_threads(count: int | None) -> None:
    """Sets how many threads every model uses. Results do not depend on it.

    None restores the default, which follows OMP_NUM_THREADS, CPU affinity and a container's quota.
    """
    choose_threads(
        None if count is None else whole("The number of threads", count, 1, MOST_THREADS)
    )
