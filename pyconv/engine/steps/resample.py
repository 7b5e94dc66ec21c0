"""Linear maps between image sizes that treat rows and columns apart."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..builder import Builder
from ..shapes import Plane, ceil_div
from ..tasks import Buffer, Task
from .base import Gradients, Step


class AxisMap(NamedTuple):
    """A sparse matrix for one axis: output `to[k]` gets `weights[k]` times input `source[k]`."""

    size: int  # of the output
    to: NDArray[np.int64]
    source: NDArray[np.int64]
    weights: NDArray[np.float64]

    def transposed(self, size: int) -> "AxisMap":
        """The map that carries gradients back to an input of `size`."""
        return AxisMap(size, self.source, self.to, self.weights)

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


def _resample(builder: Builder, x: Buffer, plane: Plane, rows: AxisMap, columns: AxisMap) -> Buffer:
    output = Plane(rows.size, columns.size, plane.channels)
    y = Buffer(output.size)
    arguments = {"x": x, "y": y, "input": plane, "output": output}
    arguments |= rows.tables("row") | columns.tables("column")
    vectors = (plane.pixels + output.pixels) * ceil_div(plane.channels, builder.lanes)
    builder.add(Task("resample", arguments, 3 * builder.batch * vectors, output.height))
    return y


class Resample(Step):
    """Average pooling, upsampling, padding or cropping."""

    def __init__(self, x: Step, rows: AxisMap, columns: AxisMap) -> None:
        super().__init__([x], Plane(rows.size, columns.size, x.plane.channels))
        self.rows, self.columns = rows, columns

    def forward(self, builder: Builder) -> Buffer:
        return _resample(builder, self.x, self.inputs[0].plane, self.rows, self.columns)

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        height, width, _ = self.inputs[0].plane
        rows, columns = self.rows.transposed(height), self.columns.transposed(width)
        return [_resample(builder, dy, self.plane, rows, columns)]
