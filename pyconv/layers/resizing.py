"""Layers that change an image's size and have no weights."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np

from ..core.graph import Dims
from ..core.layer import Layer, Lowering
from ..engine import steps
from ..engine.steps import AxisMap, Step
from ..support.validation import Pair, Sides, check_choice, check_pair, check_sides
from .sliding import MAX_WINDOW


def _frame(length: int, before: int, size: int) -> AxisMap:
    """`size` outputs, in which an axis of `length` starts at `before`."""
    to = np.arange(max(0, before), min(size, length + before))
    return AxisMap(size, to, to - before, np.ones(len(to)))


def top_left(x: Step, height: int, width: int) -> Step:
    """The step that keeps that corner of x, or x itself if that is all of it."""
    if x.plane[:2] == (height, width):
        return x
    return steps.Resample(x, _frame(x.plane.height, 0, height), _frame(x.plane.width, 0, width))


@dataclass(eq=False, repr=False)
class _Resizing(Layer):
    needs_images: ClassVar[bool] = True

    def length(self, axis: int, length: int) -> int:
        """The output's length along rows (0) or columns (1)."""
        raise NotImplementedError

    def axis_map(self, axis: int, length: int) -> AxisMap:
        """Which inputs each output is made of."""
        raise NotImplementedError

    def output_dims(self, *inputs: Dims) -> Dims:
        *lengths, channels = inputs[0]
        resized = [None if n is None else self.length(axis, n) for axis, n in enumerate(lengths)]
        if any(length is not None and length < 1 for length in resized):
            raise ValueError("nothing would be left. Crop less, or use larger images.")
        return (*resized, channels)

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        height, width, _ = inputs[0].plane
        return steps.Resample(inputs[0], self.axis_map(0, height), self.axis_map(1, width))


@dataclass(eq=False, repr=False)
class UpSampling2D(_Resizing):
    """Enlarges by whole factors: "nearest" repeats pixels, "bilinear" blends them."""

    size: int | Pair = 2
    _: KW_ONLY
    interpolation: str = "nearest"

    def check_settings(self) -> None:
        self.size = self._factors = check_pair("size", self.size, most=MAX_WINDOW)
        check_choice("interpolation", self.interpolation, ("nearest", "bilinear"))

    def length(self, axis: int, length: int) -> int:
        return length * self._factors[axis]

    def axis_map(self, axis: int, length: int) -> AxisMap:
        factor = self._factors[axis]
        to = np.arange(length * factor)
        if self.interpolation == "nearest":
            return AxisMap(len(to), to, to // factor, np.ones(len(to)))
        centres = np.clip((to + 0.5) / factor - 0.5, 0, length - 1)
        before = centres.astype(np.int64)
        sources = np.concatenate([before, np.minimum(before + 1, length - 1)])
        weights = np.concatenate([1 - (centres - before), centres - before])
        return AxisMap(len(to), np.tile(to, 2), sources, weights)


@dataclass(eq=False, repr=False)
class _Reframing(_Resizing):
    def margins(self, axis: int) -> Pair:
        """How many pixels are added (or, if negative, removed) before and after."""
        raise NotImplementedError

    def length(self, axis: int, length: int) -> int:
        return length + sum(self.margins(axis))

    def axis_map(self, axis: int, length: int) -> AxisMap:
        return _frame(length, self.margins(axis)[0], self.length(axis, length))


@dataclass(eq=False, repr=False)
class ZeroPadding2D(_Reframing):
    """Adds a border of zeros: a number, (rows, columns) or ((top, bottom), (left, right))."""

    padding: int | Pair | Sides = 1

    def check_settings(self) -> None:
        self.padding = self._sides = check_sides("padding", self.padding, MAX_WINDOW)

    def margins(self, axis: int) -> Pair:
        return self._sides[axis]


@dataclass(eq=False, repr=False)
class Cropping2D(_Reframing):
    """Removes a border: a number, (rows, columns) or ((top, bottom), (left, right))."""

    cropping: int | Pair | Sides = 0

    def check_settings(self) -> None:
        self.cropping = self._sides = check_sides("cropping", self.cropping)

    def margins(self, axis: int) -> Pair:
        before, after = self._sides[axis]
        return -before, -after
