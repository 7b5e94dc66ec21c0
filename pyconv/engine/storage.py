"""Arrays that kernels may touch: weights, and values derived from them."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float32]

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

    A `learned` weight is moved by the optimizer; the others are statistics or constants.
    `initial` gives the starting values when the weight first becomes part of a model.
    """

    clock: ClassVar[object] = object()  # replaced whenever any weight changes

    def __init__(
        self,
        name: str,
        shape: tuple[int, ...],
        initial: Callable[["np.random.Generator"], ArrayLike] | float,
        *,
        learned: bool = True,
    ) -> None:
        self.name, self.learned = name, learned
        self.value = allocate(int(np.prod(shape, dtype=object))).reshape(shape)
        self.version = Weight.clock
        self.initial = initial if callable(initial) else None
        if not callable(initial):
            self.assign(initial)

    def __repr__(self) -> str:
        return f"<Weight {self.name} {self.value.shape}>"

    def assign(self, values: ArrayLike) -> None:
        """Overwrites the values."""
        self.value[...] = values
        self.initial = None
        mark_changed([self])

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, value=stored(state["value"]))


def mark_changed(weights: Sequence[Weight]) -> None:
    """Makes everything that is derived from these weights stale."""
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
