"""The choices that the planner makes by rule, and a way to force them in tests and benchmarks."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from .extension import core

Split = Literal["images", "rows", "channels", "none"]

_PROCESSORS = os.cpu_count() or 1


class Options(NamedTuple):
    """What a model's plans are made under. None leaves a choice to the rule."""

    instruction_set: str
    algorithm: str | None = None
    fusion: bool = True
    split: Split | None = None
    processors: int = _PROCESSORS

    @property
    def lanes(self) -> int:
        """How many floats a vector holds."""
        return core.lanes(self.instruction_set)


_forced = [Options("")]


def current_options() -> Options:
    """The options for a model that first runs now."""
    return _forced[-1]._replace(instruction_set=core.instruction_set())


@contextmanager
def forced(
    *,
    algorithm: str | None = None,
    fusion: bool = True,
    split: Split | None = None,
    processors: int = _PROCESSORS,
) -> Iterator[None]:
    """Overrides the planner's rules for the models that first run inside the block.

    `algorithm` is "direct", or "winograd" and a tile side (2, 4 or 6); a layer for which that
    does not exist runs direct. `split` says how the work is cut into slices, and `processors`
    what size of machine it is cut for.
    """
    _forced.append(Options("", algorithm, fusion, split, processors))
    try:
        yield
    finally:
        _forced.pop()
