"""Dropout. A mask follows from the seed and the step, so the backward pass makes it again."""

from ..builder import Builder
from ..onnx_graph import OnnxGraph
from ..shapes import Plane
from ..tasks import Buffer
from .base import Gradients, Pointwise, Step
from .multiply import multiply


class Dropout(Pointwise):
    """Zeroes a random share of the values. `salt` tells this layer's mask from the others'."""

    def __init__(self, x: Step, rate: float, salt: int) -> None:
        super().__init__([x], x.plane)
        self.rate, self.salt = rate, salt

    def _masked(self, builder: Builder, plane: Plane, x: Buffer | None) -> Buffer:
        y = Buffer(plane.size)
        in_place = (x, y) if x else None
        builder.pointwise("dropout", plane, in_place, 10, x=x, y=y, salt=self.salt, rate=self.rate)
        return y

    def _drop(self, builder: Builder, x: Buffer) -> Buffer:
        return self._masked(builder, self.plane, x)

    def forward(self, builder: Builder) -> Buffer:
        return self._drop(builder, self.x)

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        return [self._drop(builder, dy)]

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        return graph.add("Dropout", *inputs, graph.floats("rate", self.rate))


class ChannelDropout(Dropout):
    """Zeroes whole channels of each image."""

    def _drop(self, builder: Builder, x: Buffer) -> Buffer:
        gate = Plane(1, 1, self.plane.channels)
        return multiply(builder, (x, self.plane), (self._masked(builder, gate, None), gate))
