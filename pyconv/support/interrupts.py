"""Makes Ctrl-C end a command with code 130 and no traceback, at any moment.

Catching KeyboardInterrupt is not enough: an import can print it, drop it, or turn it into another
error. This module loads before all else, so it imports little.
"""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

INTERRUPTED = 130


def _exit(*_: object) -> None:
    os._exit(INTERRUPTED)


def exit_at_once() -> None:
    """From now on Ctrl-C ends the process, unless it was ignored or had another handler."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _exit)


@contextmanager
def unwinding() -> Iterator[None]:
    """Suspends `exit_at_once` for work that has to clean up.

    Ctrl-C raises KeyboardInterrupt in the block, and whatever comes of it leaves as SystemExit.
    """
    if signal.getsignal(signal.SIGINT) is not _exit:
        yield
        return
    interrupted, report = False, sys.unraisablehook

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    def exit_if_dropped(dropped: "sys.UnraisableHookArgs") -> None:
        """A finalizer cannot pass an exception on, and every import runs one."""
        if isinstance(dropped.exc_value, KeyboardInterrupt):
            _exit()
        report(dropped)

    try:
        try:
            sys.unraisablehook = exit_if_dropped
            signal.signal(signal.SIGINT, interrupt)
            yield
        finally:
            signal.signal(signal.SIGINT, _exit)
            sys.unraisablehook = report
    except BaseException:
        if not interrupted:
            raise
    if interrupted:
        raise SystemExit(INTERRUPTED)
