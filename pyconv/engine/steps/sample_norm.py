"""Normalisation by the statistics of one sample, so that no sample depends on another."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...support.validation import Pair
from ..builder import Builder
from ..onnx_graph import OnnxGraph
from ..shapes import ceil_div
from ..storage import Weight
from ..tasks import Buffer, Task
from .base import Gradients, Pointwise, Step, TapRule, Taps, ValuesOf


class _SampleNorm(Step):
    """y = gamma * (x - mean) / √(variance + epsilon) + beta."""

    def __init__(
        self, x: Step, gamma: Weight, beta: Weight, epsilon: float, groups: int = 1
    ) -> None:
        super().__init__([x], x.plane, gamma, beta)
        self.gamma, self.beta, self.epsilon, self.groups = gamma, beta, epsilon, groups

    def _task(self, phase: str, arguments: dict[str, Any], cycles: float) -> Task:
        raise NotImplementedError

    def _together(self, x: NDArray[np.float64]) -> tuple[NDArray[np.float64], tuple[int, ...]]:
        """The values as (height, width, groups, channels), and the axes that statistics span."""
        raise NotImplementedError

    def _add(self, builder: Builder, phase: str, cost: float, **arguments: Any) -> None:
        arguments.update(x=self.x, gamma=self.gamma.value, plane=self.plane)
        arguments.update(groups=self.groups, epsilon=self.epsilon)
        vectors = builder.batch * self.plane.pixels * ceil_div(self.plane.channels, builder.lanes)
        builder.add(self._task(phase, arguments, cost * vectors))

    def forward(self, builder: Builder) -> Buffer:
        y = Buffer(self.plane.size)
        self._add(builder, "forward", 6, beta=self.beta.value, y=y)
        return y

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        dx = Buffer(dy.size) if self.inputs[0].wants_gradient else None
        dgamma, dbeta = (
            builder.partial_gradient(weight) if builder.trains(weight) else None
            for weight in (self.gamma, self.beta)
        )
        self._add(builder, "backward", 14, dy=dy, dx=dx, dgamma=dgamma, dbeta=dbeta)
        return [dx]

    def taps(self, values_of: ValuesOf) -> TapRule:
        x, axes = self._together(values_of(self.inputs[0]).astype(np.float64))
        mean, variance = (
            np.broadcast_to(measure(x, axes, keepdims=True), x.shape).reshape(self.plane)
            for measure in (np.mean, np.var)
        )
        scale = self.gamma.value / np.sqrt(variance + self.epsilon)
        shift = self.beta.value - mean * scale
        return lambda r, c, k: Taps("sum", [r], [c], [k], scale[r, c, k], float(shift[r, c, k]))


class LayerNorm(Pointwise, _SampleNorm):
    """Over the channels of each pixel."""

    def _task(self, phase: str, arguments: dict[str, Any], cycles: float) -> Task:
        return Task(f"layer_norm_{phase}", arguments, cycles, self.plane.height, pointwise=True)

    def _together(self, x: NDArray[np.float64]) -> tuple[NDArray[np.float64], tuple[int, ...]]:
        return x[:, :, None], (3,)

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        weights = (graph.floats(weight.name, weight.value) for weight in (self.gamma, self.beta))
        x = graph.channels_last(inputs[0])
        return graph.channels_first(
            graph.add("LayerNormalization", x, *weights, epsilon=self.epsilon)
        )


class GroupNorm(_SampleNorm):
    """Over each of `groups` runs of channels, in the whole image."""

    def _task(self, phase: str, arguments: dict[str, Any], cycles: float) -> Task:
        return Task(f"group_norm_{phase}", arguments, cycles, rows=1)

    def _together(self, x: NDArray[np.float64]) -> tuple[NDArray[np.float64], tuple[int, ...]]:
        return x.reshape(*self.plane[:2], self.groups, -1), (0, 1, 3)

    def reach(self, axis: int, span: Pair) -> Pair:
        return 0, self.plane[axis] - 1

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        # The operator of that name changed its meaning between versions, so each group goes
        # through InstanceNormalization as one channel.
        (x,), ones = inputs, np.ones(self.groups)
        grouped = graph.add("Reshape", x, graph.integers(0, self.groups, -1), rank=2)
        constants = graph.floats("ones", ones), graph.floats("zeros", 0 * ones)
        unit = graph.add("InstanceNormalization", grouped, *constants, epsilon=self.epsilon)
        y = graph.add("Reshape", unit, graph.add("Shape", x), rank=graph.ranks[x])
        for operator, weight in (("Mul", self.gamma), ("Add", self.beta)):
            values = weight.value.reshape(-1, *[1] * (graph.ranks[x] - 1))
            y = graph.add(operator, y, graph.floats(weight.name, values))
        return y
