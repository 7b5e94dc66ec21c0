"""Steps that keep each value in its place in memory."""

import numpy as np

from ...support.validation import Pair
from ..activations import FUNCTIONS
from ..builder import Builder
from ..onnx_graph import OnnxGraph
from ..tasks import Buffer
from .base import Gradients, Pointwise, Step, TapRule, Taps, ValuesOf, copied


class Activation(Pointwise):
    """One of `activations.FUNCTIONS`; `slope` is the leaky ReLU's."""

    def __init__(self, x: Step, function: str, slope: float = 0.0) -> None:
        super().__init__([x], x.plane)
        self.function, self.slope = function, slope

    def forward(self, builder: Builder) -> Buffer:
        y = Buffer(self.plane.size)
        kernel, cost = f"{self.function}_forward", FUNCTIONS[self.function].cycles
        builder.pointwise(kernel, self.plane, (self.x, y), cost, x=self.x, y=y, slope=self.slope)
        return y

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        read = self.inputs[0] if FUNCTIONS[self.function].needs_input else self
        return [through_activation(builder, read, dy, self.function, self.slope)]

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        return FUNCTIONS[self.function].to_onnx(graph, inputs[0], self.slope)


def through_activation(
    builder: Builder, step: Step, dy: Buffer, function: str = "relu", slope: float = 0.0
) -> Buffer:
    """The gradient before an activation. `step` gives its output, or its input if it needs that."""
    dx = Buffer(dy.size)
    builder.pointwise(
        f"{function}_backward", step.plane, (dy, dx), y=step.y, dy=dy, dx=dx, slope=slope
    )
    return dx


def is_relu(step: Step) -> bool:
    """Whether it is the one activation that kernels apply as they store their results."""
    return isinstance(step, Activation) and step.function == "relu"


class Dropout(Pointwise):
    """Zeroes a random share of the values. `salt` tells this layer's mask from the others'."""

    def __init__(self, x: Step, rate: float, salt: int) -> None:
        super().__init__([x], x.plane)
        self.rate, self.salt = rate, salt

    def _drop(self, builder: Builder, x: Buffer) -> Buffer:
        y = Buffer(self.plane.size)
        builder.pointwise(
            "dropout", self.plane, (x, y), 10, x=x, y=y, salt=self.salt, rate=self.rate
        )
        return y

    def forward(self, builder: Builder) -> Buffer:
        return self._drop(builder, self.x)

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        return [self._drop(builder, dy)]

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        return graph.add("Dropout", *inputs, graph.floats("rate", self.rate))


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
