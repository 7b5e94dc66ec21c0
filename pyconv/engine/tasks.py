"""A task is one kernel call over the whole batch, with what the scheduler needs to slice it."""

import re
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any

from .extension import core
from .shapes import round_up
from .storage import LINE


@dataclass(eq=False)
class Buffer:
    """Floats that exist while a program runs. The planner decides where.

    A `batched` buffer has `size` floats for each image. A `partial` one has a copy for each slice
    of the task that writes it, and its readers add the copies up in order.
    """

    size: int
    batched: bool = True
    partial: bool = False
    kept: bool = False  # read after the program ends
    parts: int = 1

    def floats(self, images: int | Fraction) -> int:
        """How many one part holds."""
        return int(self.size * images) if self.batched else self.size

    def stride(self, images: int | Fraction) -> int:
        """The distance from one part to the next."""
        return round_up(self.floats(images), LINE) + LINE


@cache
def fields_of(kernel: str) -> tuple[tuple[str, str], ...]:
    """The type and name of each of a kernel's arguments, from its C++ declaration."""
    declarations = (re.findall(r"\w+", line) for line in core.kernel_fields(kernel).split(";"))
    return tuple((words[0], name) for words in declarations for name in words[1:])


@dataclass(eq=False)
class Task:
    """`arguments` are buffers, arrays, None, numbers, shapes, or functions that give a number.

    The functions are called once slices are settled.
    """

    kernel: str
    arguments: dict[str, Any]
    cycles: float  # a rough cost for the whole batch
    rows: int | None = None  # the height that bands cut; None if it needs the whole batch at once
    row_grain: int = 1
    pointwise: bool = False  # a band reads only the same band of its inputs
    channels: int = 1  # the extent that channel blocks cut
    channel_grain: int = 1
    max_slices: int = 1 << 30  # cut by images and rows; each one reads all the weights
    min_images: float = 0  # at a time, to fill register tiles and reuse weights
    in_place: tuple[Buffer, Buffer] | None = None  # an input whose memory the output may take
    setup: "Task | None" = None  # fills a buffer of each thread's own, once, before the first slice
    step: str = ""
    phase: str = ""
    method: str = ""

    def _operands(self, *kinds: str) -> list[Any]:
        values = (self.arguments[name] for kind, name in fields_of(self.kernel) if kind in kinds)
        return [value for value in values if value is not None]

    def reads(self) -> list[Any]:
        """The buffers and arrays that it reads."""
        return self._operands("In", "InOut", "Counters")

    def writes(self) -> list[Any]:
        """The buffers and arrays that it writes, apart from a `Flag`."""
        return self._operands("Out", "InOut", "Counters")

    def buffers(self) -> list[Buffer]:
        """All the buffers that it touches."""
        return [value for value in self.arguments.values() if isinstance(value, Buffer)]
