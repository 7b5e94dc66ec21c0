"""Slow work in the background, with progress and cancelling."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

T = TypeVar("T")

# What a user's file or choice can cause. Anything else is a bug, and is raised as one.
USER_ERRORS = (ValueError, OSError, MemoryError, ImportError, FloatingPointError)
_QUICK_SECONDS = 0.2


class CancelledError(Exception):
    """Unwinds a job that is no longer wanted."""


@dataclass(eq=False)
class BackgroundJob:
    """One piece of background work. With no title, it shows no progress bar."""

    title: str
    fraction: float | None = None
    cancelled: bool = False
    started: float = field(default_factory=time.perf_counter)

    def report(self, done: float, total: float) -> None:
        """Publish progress, and stop here if the job was cancelled."""
        if self.cancelled:
            raise CancelledError
        self.fraction = done / total if total else None


@dataclass
class _Entry:
    job: BackgroundJob
    future: Future[Any]
    then: Callable[[Any], object] | None
    otherwise: Callable[[Exception], object]


class JobPool:
    """Runs work on other threads, and hands each result back to the thread that polls."""

    def __init__(self, on_error: Callable[[Exception], object]) -> None:
        self._pool = ThreadPoolExecutor(4, thread_name_prefix="pyconv-job")
        self._entries: dict[object, _Entry] = {}
        self._on_error = on_error

    def start(
        self,
        title: str,
        work: Callable[[BackgroundJob], T],
        then: Callable[[T], object] | None = None,
        *,
        otherwise: Callable[[Exception], object] | None = None,
        key: str | None = None,
    ) -> BackgroundJob:
        """Run `work`, then `then(result)` or `otherwise(error)`. A key's newest job wins."""
        job = BackgroundJob(title)
        if key is not None:
            self.cancel(key)
        future = self._pool.submit(work, job)
        self._entries[key or job] = _Entry(job, future, then, otherwise or self._on_error)
        return job

    @property
    def active(self) -> list[BackgroundJob]:
        """The jobs whose results are still awaited, oldest first."""
        return [entry.job for entry in self._entries.values() if not entry.job.cancelled]

    @property
    def foremost(self) -> BackgroundJob | None:
        """The job whose progress to show: the oldest with a title, once it proves slow."""
        slow = time.perf_counter() - _QUICK_SECONDS
        return next((job for job in self.active if job.title and job.started < slow), None)

    def running(self, key: str) -> bool:
        """Whether the result of a job with this key is still awaited."""
        return key in self._entries and not self._entries[key].job.cancelled

    def cancel(self, key: object) -> None:
        """Stop the job with this key, if there is one, and drop its result."""
        if entry := self._entries.pop(key, None):
            entry.job.cancelled = True
            entry.future.cancel()

    def poll(self) -> None:
        """Deliver the results that are ready."""
        for key, entry in list(self._entries.items()):
            if self._entries.get(key) is not entry or not entry.future.done():
                continue
            del self._entries[key]
            if entry.job.cancelled:
                continue
            try:
                result = entry.future.result()
            except USER_ERRORS as error:
                entry.otherwise(error)
            else:
                if entry.then:
                    entry.then(result)

    def close(self) -> None:
        """Cancel every job and wait for the threads to end."""
        for key in list(self._entries):
            self.cancel(key)
        self._pool.shutdown()
