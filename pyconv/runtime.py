"""What pyconv runs on."""

from typing import NamedTuple

from .engine.extension import core
from .engine.threads import MAX_THREADS, choose_threads, thread_count
from .support.validation import check_int, format_count
from .version import __version__


class Info(NamedTuple):
    """The library's version, the instruction set that its kernels use, and their threads."""

    version: str
    instruction_set: str
    threads: int

    def __str__(self) -> str:
        return (
            f"pyconv {self.version}, {self.instruction_set}, {format_count(self.threads, 'thread')}"
        )


def info() -> Info:
    """The version, the instruction set and the number of threads."""
    return Info(__version__, core.instruction_set(), thread_count())


def set_num_threads(count: int | None) -> None:
    """Sets how many threads every model uses. Results do not depend on it.

    None restores the default, which follows OMP_NUM_THREADS, CPU affinity and a container's quota.
    """
    choose_threads(
        None if count is None else check_int("The number of threads", count, 1, MAX_THREADS)
    )
