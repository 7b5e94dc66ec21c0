"""The ways to time a call."""

import itertools
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence

Call = Callable[[], object]

MIN_CALLS = 3


def time_call(call: Call) -> float:
    """Return the seconds that one call takes."""
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def time_calls(calls: Iterator[Call], seconds: float, min_calls: int = MIN_CALLS) -> list[float]:
    """Take calls from an endless supply for that long, and return the seconds of each."""
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < min_calls or time.perf_counter() < end:
        times.append(time_call(next(calls)))
    return times


def median_ms(call: Call, seconds: float = 0.05) -> float:
    """Return the median time of a call, after one to warm up."""
    call()
    return 1e3 * statistics.median(time_calls(itertools.repeat(call), seconds))


def mean_ms(calls: Iterator[Call], seconds: float) -> float:
    """Return the mean time of the calls, after one to warm up. A median would hide rare stalls."""
    next(calls)()
    return 1e3 * statistics.fmean(time_calls(calls, seconds))


def interleaved_ms(calls: Sequence[Call], seconds: float, min_turns: int) -> list[float]:
    """Make the calls in turn for that long, and return the median time of each."""
    times = time_calls(itertools.cycle(calls), seconds, min_turns * len(calls))
    return [1e3 * statistics.median(times[first :: len(calls)]) for first in range(len(calls))]


def best_of(timers: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Run the timers in alternated rounds, and return the least figure of each."""
    figures = [{name: timer() for name, timer in timers.items()} for _ in range(rounds)]
    return {name: min(each[name] for each in figures) for name in timers}
