"""Steps that keep each value in its place in memory."""

import math

import numpy as np

from ...support.validation import Pair
from ..activations import FUNCTIONS, Fused
from ..builder import Builder
from ..onnx_graph import OnnxGraph
from ..tasks import Buffer
from .base import Gradients, Pointwise, Step, TapRule, Taps, ValuesOf, copied


class Activation(Pointwise):
    """One of `activations.FUNCTIONS`, with its usual `parameter` or another."""

    def __init__(self, x: Step, function: str, parameter: float | None = None) -> None:
        super().__init__([x], x.plane)
        self.function, self.facts = function, FUNCTIONS[function]
        self.parameter = self.facts.parameter if parameter is None else parameter

    def forward(self, builder: Builder) -> Buffer:
        x, y, kernel = self.x, Buffer(self.plane.size), f"{self.facts.kernel}_forward"
        builder.pointwise(
            kernel, self.plane, (x, y), self.facts.cycles, x=x, y=y, parameter=self.parameter
        )
        return y

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        read = self.inputs[0] if self.facts.needs_input else self
        return [through_activation(builder, read, dy, self.facts.kernel, self.parameter)]

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        return self.facts.to_onnx(graph, inputs[0], self.parameter)


def through_activation(
    builder: Builder, step: Step, dy: Buffer, kernel: str = "relu", parameter: float = math.inf
) -> Buffer:
    """The gradient before an activation. `step` gives its output, or its input if it needs that."""
    dx = Buffer(dy.size)
    builder.pointwise(
        f"{kernel}_backward", step.plane, (dy, dx), y=step.y, dy=dy, dx=dx, parameter=parameter
    )
    return dx


def as_fused(step: Step) -> Fused | None:
    """How a kernel would apply this step as it stores its results, if it is such an activation."""
    return step.facts.fused(step.parameter) if isinstance(step, Activation) else None


class Reshape(Step):
    """The same floats under another shape."""

    def forward(self, builder: Builder) -> Buffer:
        return self.x

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        return [dy]

    def reach(self, axis: int, span: Pair) -> Pair:
        return 0, self.inputs[0].plane[axis] - 1

    def taps(self, values_of: ValuesOf) -> TapRule:
        def rule(*place: int) -> Taps:
            index = np.ravel_multi_index(place, self.plane)
            return copied(*map(int, np.unravel_index(index, self.inputs[0].plane)))

        return rule

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        x = graph.channels_last(inputs[0])
        if self.plane.pixels == 1:
            return graph.add("Flatten", x, rank=1)
        return graph.channels_first(graph.add("Reshape", x, graph.integers(0, *self.plane), rank=3))
