"""Resampling that follows one rule at every size: enlarging, padding and cropping."""

from typing import Any

import numpy as np

from ...support.validation import MAX_SIZE, Pair, Sides
from ..onnx_graph import OnnxGraph, flat_pads
from ..shapes import ceil_div
from .base import Step, TapRule, ValuesOf, copied
from .resample import AxisMap, Resample


def _enlarged(length: int, factor: int, bilinear: bool, align_corners: bool) -> AxisMap:
    to = np.arange(length * factor)
    if not bilinear:
        return AxisMap(len(to), to, to // factor, np.ones(len(to)))
    if align_corners:
        centres = to * (length - 1) / max(1, len(to) - 1)
    else:
        centres = np.clip((to + 0.5) / factor - 0.5, 0, length - 1)
    before = centres.astype(np.int64)
    sources = np.concatenate([before, np.minimum(before + 1, length - 1)])
    weights = np.concatenate([1 - (centres - before), centres - before])
    return AxisMap(len(to), np.tile(to, 2), sources, weights)


class Upsample(Resample):
    """Enlarges by integer factors. It repeats pixels, or blends them."""

    def __init__(self, x: Step, factors: Pair, bilinear: bool, align_corners: bool = False) -> None:
        maps = (_enlarged(x.plane[i], factors[i], bilinear, align_corners) for i in (0, 1))
        super().__init__(x, *maps)
        self.factors, self.bilinear, self.align_corners = factors, bilinear, align_corners

    def reach(self, axis: int, span: Pair) -> Pair:
        if self.align_corners:
            return super().reach(axis, span)
        factor, (first, last) = self.factors[axis], span
        if not self.bilinear:
            return first // factor, last // factor
        # Output pixel i lies at (2i + 1 - factor) / 2·factor, between two pixels of the input.
        return (2 * first + 1 - factor) // (2 * factor), ceil_div(2 * last + 1 - factor, 2 * factor)

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        x, scales = graph.with_rank(inputs[0], 3), graph.floats("scales", [1, 1, *self.factors])
        how: dict[str, Any] = {"mode": "linear" if self.bilinear else "nearest"}
        if self.align_corners:
            how["coordinate_transformation_mode"] = "align_corners"
        return graph.add("Resize", x, "", scales, **how)


def framed(length: int, before: int, size: int) -> AxisMap:
    """`size` outputs, in which an axis of `length` starts at `before`."""
    to = np.arange(max(0, before), min(size, length + before))
    return AxisMap(size, to, to - before, np.ones(len(to)))


class Reframe(Resample):
    """Adds a border of zeros where a margin is positive, and crops where it is negative."""

    def __init__(self, x: Step, margins: Sides) -> None:
        sides = zip(x.plane[:2], margins, strict=True)
        super().__init__(x, *(framed(n, ends[0], n + sum(ends)) for n, ends in sides))
        self.margins = margins

    def reach(self, axis: int, span: Pair) -> Pair:
        return span[0] - self.margins[axis][0], span[1] - self.margins[axis][0]

    def taps(self, values_of: ValuesOf) -> TapRule:
        (top, _), (left, _) = self.margins
        return lambda r, c, k: copied(r - top, c - left, k)

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        x, margins = graph.with_rank(inputs[0], 3), flat_pads(self.margins)
        top, left, bottom, right = margins
        if max(margins) > 0:
            return graph.add("Pad", x, graph.integers(0, 0, top, left, 0, 0, bottom, right))
        ends = graph.integers(bottom or MAX_SIZE, right or MAX_SIZE)
        return graph.sliced(x, graph.integers(-top, -left), ends)
