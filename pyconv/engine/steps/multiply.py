"""The product of two tensors, where a side of 1 is broadcast."""

import numpy as np

from ...support.validation import Pair
from ..builder import Builder, Operand
from ..onnx_graph import OnnxGraph
from ..shapes import Plane
from ..tasks import Buffer, Task
from .base import Gradients, Pointwise, Step, TapRule, Taps, ValuesOf

Factor = tuple[Operand, Plane]


def multiply(builder: Builder, x: Factor, other: Factor, result: Plane | None = None) -> Buffer:
    """The product, summed over each axis on which `result` has a side of 1."""
    plane = Plane(*map(max, x[1], other[1]))
    (values, x_plane), (factors, other_plane) = sorted((x, other), key=lambda f: f[1] != plane)
    result = result or plane
    y = Buffer(result.size)
    arguments = {"x": values, "other": factors, "y": y, "plane": plane}
    arguments |= {"x_plane": x_plane, "other_plane": other_plane, "y_plane": result}
    task = Task(
        "multiply", arguments, 3 * builder.batch * plane.size / builder.lanes, result.height
    )
    task.pointwise = result.height == plane.height
    if isinstance(values, Buffer) and x_plane == result == plane and not plane[2] % builder.lanes:
        task.in_place = values, y
    builder.add(task)
    return y


class Multiply(Pointwise):
    """The product of two steps."""

    def __init__(self, x: Step, other: Step) -> None:
        super().__init__([x, other], Plane(*map(max, x.plane, other.plane)))

    def forward(self, builder: Builder) -> Buffer:
        x, other = ((step.y, step.plane) for step in self.inputs)
        return multiply(builder, x, other)

    def repeat(self, builder: Builder) -> Buffer:
        x, other = ((step.recompute(builder), step.plane) for step in self.inputs)
        return multiply(builder, x, other)

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        gradients: list[Buffer | None] = [None, None]
        # The smaller first, so that the larger may take dy's place.
        for index in sorted((0, 1), key=lambda i: self.inputs[i].plane.size):
            x, other = self.inputs[index], self.inputs[1 - index]
            if x.wants_gradient:
                factor = other.recompute(builder), other.plane
                gradients[index] = multiply(builder, (dy, self.plane), factor, x.plane)
        return gradients

    def reach_in(self, x: Step, axis: int, span: Pair) -> Pair:
        return span if x.plane[axis] == self.plane[axis] else (0, 0)

    def taps(self, values_of: ValuesOf) -> TapRule:
        factors = np.broadcast_to(values_of(self.inputs[1]), self.plane)

        def rule(*place: int) -> Taps:
            r, c, k = np.minimum(place, np.subtract(self.inputs[0].plane, 1))
            return Taps("sum", [r], [c], [k], factors[place])

        return rule

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        rank = max(graph.ranks[x] for x in inputs)
        return graph.add("Mul", *(graph.with_rank(x, rank) for x in inputs))
