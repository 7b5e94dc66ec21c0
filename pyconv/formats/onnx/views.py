"""How an ONNX value lies over one of our tensors.

Our tensors are always channels-last, so Transpose and Reshape make no layer. They change only a
view: which of n (the batch), h, w and c make up each ONNX axis. An operator that computes then asks
for the layout that it needs. Parts of size 1 are left out of a view, since they could be anywhere.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.layer import Tensor
from ...support.validation import Sides

Part = str | int  # a letter, or how many times the values repeat
Axes = tuple[tuple[Part, ...], ...]

# Sides that can vary stand in shapes as primes, so that a Reshape can still be followed.
FREE_SIDES = {"h": 100_003, "w": 100_019}


class Bordered(NamedTuple):
    """Padding that never wins a maximum. Only MaxPool can take it."""

    sides: Sides


class Trimmed(NamedTuple):
    """Cut to the least height and width of some tensors. Only Concat can take it."""

    tensors: frozenset[Tensor]


class Winners(NamedTuple):
    """The indices from a max pool, in place of its values. Only unpooling can take them."""


@dataclass(frozen=True, eq=False)
class View:
    """An ONNX value. After Flatten, `order` has the ONNX index of each of our features.

    After a Reshape to new sides, it is `guessed` that the last are the channels.
    """

    tensor: Tensor
    batch: int
    axes: Axes = ()
    order: NDArray[np.int64] | None = None
    pending: Bordered | Trimmed | Winners | None = None
    guessed: bool = False

    def size(self, part: Part) -> int:
        """The length of one part of an axis."""
        if isinstance(part, int):
            return part
        height, width, channels = (1, 1, *self.tensor.dims)[-3:]
        sizes = {"n": self.batch, "h": height, "w": width, "c": channels}
        return sizes[part] or FREE_SIDES[part]

    @property
    def shape(self) -> tuple[int, ...]:
        """As ONNX sees it."""
        return tuple(math.prod(map(self.size, parts)) for parts in self.axes)

    def kept(self, parts: Sequence[Part]) -> tuple[Part, ...]:
        """The parts that are longer than 1."""
        return tuple(part for part in parts if self.size(part) != 1)

    def laid_out(self, layout: Sequence[Sequence[Part]]) -> "View":
        """The same tensor with other axes, such as "nchw"."""
        return replace(self, axes=tuple(map(self.kept, layout)))

    def has_layout(self, layout: Sequence[str]) -> bool:
        """Whether its axes are these."""
        return self.axes == self.laid_out(layout).axes

    def image_layout(self, *layouts: str) -> str:
        """Which of the layouts it has."""
        for layout in layouts or ("nchw", "nhwc", "ncw", "nwc"):
            if self.has_layout(layout) and self.order is None:
                return layout
        raise ValueError(
            "its input is not a batch of images or signals with the channels where it needs them."
        )

    def channel_axis(self, axis: int) -> int:
        """That axis, counted from 0, if the channels and nothing else lie along it."""
        if self.axes[axis] != self.kept("c"):
            raise ValueError(f"it works along axis {axis}, and pyconv only along the channels.")
        return axis % len(self.axes)

    def check_channels_from(self, axis: int) -> None:
        """The channels and nothing else must lie along this axis and all later ones."""
        if sum(self.axes[axis:], ()) != self.kept("c"):
            raise ValueError(f"axis is {axis}, which takes in more than the channels.")

    def over(self, tensor: Tensor, layout: Sequence[Sequence[Part]] | None = None) -> "View":
        """A view of another tensor: like this one, or in a layout and the natural order."""
        if layout is None:
            return replace(self, tensor=tensor, pending=None)
        return View(tensor, self.batch).laid_out(layout)

    def with_channels_on(self, axis: int) -> list[Sequence[Part]]:
        """Its layout, for a tensor that has another number of channels along `axis`."""
        return [*self.axes[:axis], "c", *self.axes[axis + 1 :]]

    def in_our_order(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Rows that ONNX has for each channel, as our tensor has its channels."""
        if len(values) != self.size("c"):
            raise ValueError(
                f"it has values for {len(values)} channels, and gets {self.size('c')}."
            )
        return values if self.order is None else values[self.order]

    def per_channel(self, values: NDArray[Any], start: int | None = None) -> NDArray[Any]:
        """A constant that is broadcast from axis `start`, as one value or one for each channel."""
        start = len(self.axes) - values.ndim if start is None else start
        if values.size == 1 and start >= 0:
            return values.ravel()
        along = (self.axes[start + i] for i, n in enumerate(values.shape) if n != 1)
        if start < 0 or list(along) != [("c",)]:
            raise ValueError(
                f"its constant has shape {values.shape}; pyconv takes one value, or one a channel."
            )
        return self.in_our_order(values.ravel())

    def regrouped(self, shape: Sequence[int]) -> "View | None":
        """The result of a Reshape, if that only joins or separates whole parts."""
        rest = [part for parts in reversed(self.axes) for part in reversed(parts)]
        axes = []
        for length in shape:
            parts: list[Part] = []
            while rest and math.prod(map(self.size, parts)) < length:
                parts.append(rest.pop())
            axes.append(tuple(parts))
        view = replace(self, axes=tuple(axes))
        return None if rest or view.shape != tuple(shape) else view
