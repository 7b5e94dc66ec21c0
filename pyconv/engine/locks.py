"""The locks that guard weights and the memory of plans. A fork waits until all are free."""

import os
import threading
from collections.abc import Iterable
from contextlib import AbstractContextManager
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

from .extension import core

Lock = AbstractContextManager[Any]

_numbers = count()
_rank: WeakKeyDictionary[Any, int] = WeakKeyDictionary()  # locks are always taken in this order
_held_by_fork: list[Any] = []


def new_lock() -> Lock:
    """A re-entrant lock."""
    lock = threading.RLock()
    _rank[lock] = next(_numbers)
    return lock


def joined(locks: Iterable[Lock]) -> Lock:
    """One lock that holds all of these, which come from `new_lock`."""
    ordered = sorted(set(locks), key=_rank.__getitem__)
    return ordered[0] if len(ordered) == 1 else core.LockSet(ordered)


def _before_fork() -> None:
    # The child has no other thread to finish a step and free its lock. While this waits, those
    # threads may make further locks.
    held: set[Any] = set()
    while free := {lock for ref in _rank.keyrefs() if (lock := ref())} - held:
        for lock in sorted(free, key=_rank.__getitem__):
            lock.acquire()
            _held_by_fork.append(lock)
        held |= free


def _after_fork() -> None:
    locks, _held_by_fork[:] = _held_by_fork[:], []
    for lock in locks:
        lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
