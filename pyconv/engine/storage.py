"""Arrays that kernels may touch: weights, and values derived from them."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .locks import joined, new_lock

Floats = NDArray[np.float32]
Initializer = Callable[[Floats, "np.random.Generator"], None]  # fills the array

LINE = 16  # floats in a cache line; kernels may read this far past the end of a buffer
_HUGE_PAGE = 1 << 19


def allocate(size: int) -> Floats:
    """Uninitialised floats that start on a cache line and have room after their end."""
    # NumPy asks for huge pages from 4 MB up. They spare the TLB, and map evenly onto the L2 cache.
    alignment = _HUGE_PAGE if size >= _HUGE_PAGE // 4 else LINE
    try:
        block = np.empty((size // alignment + 3) * alignment, np.float32)
    except (MemoryError, ValueError) as error:
        raise MemoryError(
            f"This needs {size * 4 / 1e9:,.1f} GB of memory in one piece, which the system "
            "refused. Use a smaller batch, smaller images or fewer units."
        ) from error
    start = -block.ctypes.data // 4 % alignment
    return block[start : start + size]


def stored(values: ArrayLike) -> Floats:
    """A float32 copy that kernels can read."""
    source = np.asarray(values)
    copy = allocate(source.size).reshape(source.shape)
    copy[...] = source
    return copy


def zeros(size: int) -> Floats:
    """As `allocate`, filled with zeros."""
    array = allocate(size)
    array.fill(0)
    return array


class Weight:
    """An array of a layer. Its memory never moves, so plans and models can share it.

    A `learned` weight is moved by the optimizer; the others are statistics or constants. `initial`
    is a constant, or draws the starting values when the weight first becomes part of a model.
    No memory is taken until the values are used, so a loader can check `shape` first.
    """

    clock: ClassVar[object] = object()  # replaced whenever any weight changes

    def __init__(
        self,
        name: str,
        shape: tuple[int, ...],
        initial: Initializer | float,
        *,
        learned: bool = True,
    ) -> None:
        self.name, self.shape, self.learned = name, shape, learned
        self.size = math.prod(shape)
        self.version = Weight.clock
        self.initializer = initial if callable(initial) else None  # None once it has values
        self._constant = None if callable(initial) else initial
        self.lock, self.has_owner = new_lock(), False  # the lock of the first model that it joins

    def __repr__(self) -> str:
        return f"<Weight {self.name} {self.shape}>"

    @cached_property
    def _array(self) -> Floats:
        array = allocate(self.size).reshape(self.shape)
        if self._constant is not None:
            array.fill(self._constant)
        return array

    @cached_property
    def _view(self) -> Floats:
        return np.asarray(self._array.data.toreadonly())

    @property
    def value(self) -> Floats:
        """The values, read-only: plans keep packed copies, which a write here would not reach."""
        return self._view

    @contextmanager
    def editing(self) -> Iterator[Floats]:
        """Gives the values to write into, for the length of the block."""
        with self.lock:
            mark_changed([self])
            yield self._array
            self.initializer = None

    def assign(self, values: ArrayLike) -> None:
        """Overwrites the values."""
        assign_all([(self, values)])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("lock", "_view")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, lock=new_lock(), has_owner=False)
        if "_array" in state:
            self._array = stored(state["_array"])


def assign_all(assignments: Iterable[tuple[Weight, ArrayLike]]) -> None:
    """Overwrites several weights as one change: Ctrl-C leaves all the old values or all the new."""
    pairs = [
        (weight, weight._array, np.broadcast_to(new, weight.shape)) for weight, new in assignments
    ]

    def write() -> None:
        for weight, array, new in pairs:
            array[...], weight.initializer = new, None

    with joined(weight.lock for weight, *_ in pairs):
        mark_changed([weight for weight, *_ in pairs])
        try:
            write()
        except BaseException:
            write()
            raise


def mark_changed(weights: Sequence[Weight]) -> None:
    """Makes everything that is derived from these weights stale.

    Hold their locks from before this until the change is done, so that nothing is derived between.
    """
    Weight.clock = now = object()
    for weight in weights:
        weight.version = now


class Derived:
    """An array computed from weights, such as a packed kernel, and kept until they change."""

    def __init__(
        self, size: int, sources: Sequence[Weight], fill: Callable[[Floats], None]
    ) -> None:
        self.value = allocate(size)
        self._sources, self._fill = sources, fill
        self._versions: list[object] | None = None

    def refresh(self) -> None:
        """Recomputes the array if a source has changed."""
        versions = [weight.version for weight in self._sources]
        if versions != self._versions:
            self._fill(self.value)
            self._versions = versions
