"""Linear maps between image sizes that treat rows and columns apart."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...support.validation import MAX_SIZE, Pair
from ..builder import Builder
from ..onnx_graph import OnnxGraph
from ..shapes import Plane, ceil_div
from ..tasks import Buffer, Task
from .base import Gradients, Step, TapRule, Taps, ValuesOf


class AxisMap(NamedTuple):
    """A sparse matrix for one axis: output `to[k]` gets `weights[k]` times input `source[k]`."""

    size: int  # of the output
    to: NDArray[np.int64]
    source: NDArray[np.int64]
    weights: NDArray[np.float64]

    def transposed(self, size: int) -> "AxisMap":
        """The map that carries gradients back to an input of `size`."""
        return AxisMap(size, self.source, self.to, self.weights)

    @property
    def copies(self) -> bool:
        """Whether each output is exactly one input."""
        return np.array_equal(np.sort(self.to), np.arange(self.size)) and all(self.weights == 1)

    def taps(self, index: int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """The inputs of one output, and their weights. One that has none reads padding, at -1."""
        mine = self.to == index
        return (
            (self.source[mine], self.weights[mine]) if mine.any() else (np.array([-1]), np.ones(1))
        )

    def reach(self, span: Pair) -> Pair:
        """The first and last input of some outputs. Past the border, the map goes straight on."""
        first, last = np.clip(span, 0, self.size - 1).tolist()
        read = self.source[(self.to >= first) & (self.to <= last)].tolist()
        if not read:
            return -1, -1
        ends = [self.taps(index)[0].mean() for index in (0, self.size - 1)]
        slope = (ends[1] - ends[0]) / max(1, self.size - 1)
        for edge, beyond in zip((first, last), span, strict=True):
            if beyond != edge:
                read += (self.taps(edge)[0] + slope * (beyond - edge)).tolist()
        return math.floor(min(read)), math.ceil(max(read))

    def tables(self, axis: str) -> dict[str, Any]:
        """The kernel's arguments: for each output, a run of inputs and their weights."""
        first, last = np.full(self.size, self.source.max(initial=0)), np.full(self.size, -1)
        np.minimum.at(first, self.to, self.source)
        np.maximum.at(last, self.to, self.source)
        counts = np.maximum(last - first + 1, 0)
        weights = np.zeros((self.size, counts.max(initial=1)), np.float32)
        np.add.at(weights, (self.to, self.source - first[self.to]), self.weights)
        spans = np.stack([first, counts], axis=1).astype(np.int32)
        return {
            f"{axis}_spans": spans,
            f"{axis}_weights": weights,
            f"{axis}_taps": weights.shape[1],
        }


def resample(builder: Builder, x: Buffer, plane: Plane, rows: AxisMap, columns: AxisMap) -> Buffer:
    """Applies the maps to x, of that plane."""
    output = Plane(rows.size, columns.size, plane.channels)
    y = Buffer(output.size)
    arguments = {"x": x, "y": y, "input": plane, "output": output}
    arguments |= rows.tables("row") | columns.tables("column")
    vectors = (plane.pixels + output.pixels) * ceil_div(plane.channels, builder.lanes)
    builder.add(Task("resample", arguments, 3 * builder.batch * vectors, output.height))
    return y


def resample_backward(
    builder: Builder, dy: Buffer, plane: Plane, rows: AxisMap, columns: AxisMap
) -> Buffer:
    """The gradient of the x that `resample` took."""
    output = Plane(rows.size, columns.size, plane.channels)
    return resample(
        builder, dy, output, rows.transposed(plane.height), columns.transposed(plane.width)
    )


def _checked(axis_map: AxisMap, length: int) -> AxisMap:
    """The kernel trusts its tables, and a layer of the user's own may have made them."""
    size, to, source, weights = axis_map
    to, source, weights = (
        np.asarray(to, np.int64),
        np.asarray(source, np.int64),
        np.asarray(weights),
    )
    for name, places, count in (("to", to, size), ("source", source, length)):
        if places.shape != (weights.size,) or ((places < 0) | (places >= count)).any():
            raise ValueError(
                f"An AxisMap's `{name}` is {places}; expected an index from 0 to {count - 1} for "
                "each of its weights."
            )
    return AxisMap(size, to, source, weights)


class Resample(Step):
    """Any linear map of the rows, and of the columns, that is the same for every channel."""

    def __init__(self, x: Step, rows: AxisMap, columns: AxisMap) -> None:
        super().__init__([x], Plane(rows.size, columns.size, x.plane.channels))
        self.maps = _checked(rows, x.plane.height), _checked(columns, x.plane.width)

    def forward(self, builder: Builder) -> Buffer:
        return resample(builder, self.x, self.inputs[0].plane, *self.maps)

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        return [resample_backward(builder, dy, self.inputs[0].plane, *self.maps)]

    def reach(self, axis: int, span: Pair) -> Pair:
        return self.maps[axis].reach(span)

    def taps(self, values_of: ValuesOf) -> TapRule:
        copies = all(axis_map.copies for axis_map in self.maps)

        def rule(row: int, column: int, channel: int) -> Taps:
            (rows, down), (columns, across) = self.maps[0].taps(row), self.maps[1].taps(column)
            weights = np.outer(down, across)[..., None]
            return Taps("copy" if copies else "sum", rows, columns, [channel], weights)

        return rule

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        x = graph.with_rank(inputs[0], 3)
        for axis, axis_map in enumerate(self.maps):
            x = _axis_to_onnx(graph, x, 2 + axis, axis_map, self.inputs[0].plane[axis])
        return x


def _axis_to_onnx(graph: OnnxGraph, x: str, axis: int, axis_map: AxisMap, length: int) -> str:
    """The first two forms hold at every size."""
    if axis_map.copies:
        order = axis_map.source[np.argsort(axis_map.to)].tolist()
        if order == list(range(length)):
            return x
        if order == list(reversed(range(length))):
            return graph.add("Slice", x, *map(graph.integers, (-1, -MAX_SIZE, axis, -1)))
        return graph.add("Gather", x, graph.integers(*order), axis=axis)
    matrix = np.zeros((axis_map.size, length), np.float32)
    np.add.at(matrix, (axis_map.to, axis_map.source), axis_map.weights)
    if axis == 2:
        return graph.add("MatMul", graph.floats("rows", matrix), x, rank=3)
    return graph.add("MatMul", x, graph.floats("columns", matrix.T))
