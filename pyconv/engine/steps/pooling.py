"""Pooling and unpooling. Padding never counts towards a maximum or an average."""

import numpy as np

from ..builder import Builder
from ..convolver import pool_geometry, spread_pooled
from ..onnx_graph import OnnxGraph
from ..shapes import Geometry, ceil_div
from ..tasks import Buffer, Task
from ..windows import Axes, Axis, sliding_geometry, whole_image
from .base import Gradients, Step, TapRule, Taps, ValuesOf
from .resample import AxisMap, Resample
from .sliding import Sliding, Stamping


def _add_scan(
    builder: Builder, kernel: str, g: Geometry, x: Buffer, winners: Buffer | None
) -> Buffer:
    y = Buffer(g.output.size)
    vectors = g.output.pixels * g.kernel_h * g.kernel_w * ceil_div(g.in_c, builder.lanes)
    arguments = {"x": x, "y": y, "winners": winners, "geometry": g}
    builder.add(Task(kernel, arguments, 3 * builder.batch * vectors, g.out_h))
    return y


class MaxPool(Sliding):
    """The largest value of each window."""

    def __init__(self, x: Step, axes: Axes) -> None:
        self.axes, self.geometry = axes, sliding_geometry(axes, x.plane, x.plane.channels)
        super().__init__([x], self.geometry.output)
        self.winners = Buffer(self.plane.size)
        self.is_unpooled = False  # then ties matter, and the pool must run exactly as written

    def forward(self, builder: Builder) -> Buffer:
        winners = self.winners if self.wants_gradient or self.is_unpooled else None
        return _add_scan(builder, "max_pool_forward", self.geometry, self.x, winners)

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        return [spread_pooled(builder, self.geometry, dy, self.winners)]

    def taps(self, values_of: ValuesOf) -> TapRule:
        return lambda r, c, k: Taps("max", *self.positions(r, c), [k])

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        y, *indices = graph.add_window(
            "MaxPool", inputs, self.axes, self.geometry.input, self.is_unpooled
        )
        if indices:
            graph.winners[self] = indices[0], inputs[0]
        return y


class GlobalMaxPool(MaxPool):
    """The largest value of each channel."""

    def __init__(self, x: Step) -> None:
        super().__init__(x, whole_image(x.plane))

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        return graph.add("GlobalMaxPool", *inputs)


def is_plain_pool(step: Step) -> bool:
    """Whether it is the 2×2 max pool that kernels can apply as they store their results."""
    if not isinstance(step, MaxPool) or step.is_unpooled:
        return False
    return step.geometry == pool_geometry(Geometry(*step.geometry.input, *step.geometry.input))


class Unpool(Stamping):
    """Puts each value where the same window of `pool` found its largest."""

    def __init__(self, x: Step, pool: MaxPool) -> None:
        super().__init__([x], pool.geometry.input)
        self.pool, self.geometry = pool, pool.geometry
        pool.is_unpooled = pool.exact_ties = True

    def forward(self, builder: Builder) -> Buffer:
        return spread_pooled(builder, self.pool.geometry, self.x, self.pool.winners)

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        return [_add_scan(builder, "pick_winners", self.pool.geometry, dy, self.pool.winners)]

    def taps(self, values_of: ValuesOf) -> TapRule:
        pooled = values_of(self.pool.inputs[0])
        height, width, _ = pooled.shape

        def winner(row: int, column: int, channel: int) -> tuple[int, int] | None:
            rows, columns = self.pool.positions(row, column)
            cells = [(r, c) for r in rows for c in columns if 0 <= r < height and 0 <= c < width]
            return max(cells, key=lambda cell: float(pooled[(*cell, channel)]), default=None)

        def rule(row: int, column: int, channel: int) -> Taps:
            rows, columns = self.positions(row, column)
            won = [[[winner(r, c, channel) == (row, column)] for c in columns] for r in rows]
            return Taps("sum", rows, columns, [channel], won)

        return rule

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        # Not MaxUnpool, which loses values where windows overlap, and which odd sizes confuse.
        (indices, pooled), line = graph.winners[self.pool], graph.integers(-1)
        flat, places, values = (graph.add("Reshape", x, line) for x in (pooled, indices, *inputs))
        zeros = graph.add("ConstantOfShape", graph.add("Shape", flat))
        spread = graph.add("ScatterElements", zeros, places, values, reduction="add")
        return graph.add("Reshape", spread, graph.add("Shape", pooled), rank=3)


def _averages(axis: Axis, length: int) -> AxisMap:
    places = axis.places(length)
    starts = np.arange(places) * axis.stride - axis.pads(length)[0]
    sources = starts[:, None] + np.arange(axis.size)
    inside = (sources >= 0) & (sources < length)
    to = np.nonzero(inside)[0]
    return AxisMap(places, to, sources[inside], 1 / inside.sum(axis=1)[to])


class AveragePool(Sliding, Resample):
    """The mean of each window."""

    def __init__(self, x: Step, axes: Axes) -> None:
        super().__init__(x, *map(_averages, axes, x.plane[:2]))
        self.axes, self.geometry = axes, sliding_geometry(axes, x.plane, x.plane.channels)

    def taps(self, values_of: ValuesOf) -> TapRule:
        return lambda r, c, k: Taps("average", *self.positions(r, c), [k])

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        return graph.add_window("AveragePool", inputs, self.axes, self.geometry.input)[0]


class GlobalAveragePool(AveragePool):
    """The mean of each channel."""

    def __init__(self, x: Step) -> None:
        super().__init__(x, whole_image(x.plane))

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        return graph.add("GlobalAveragePool", *inputs)
