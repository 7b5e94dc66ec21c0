"""Steps that join the branches of a graph."""

from collections.abc import Sequence
from itertools import accumulate

from ..activations import RELU
from ..builder import Builder
from ..onnx_graph import OnnxGraph
from ..shapes import Plane
from ..tasks import Buffer
from .base import Gradients, Pointwise, Step, TapRule, Taps, ValuesOf, copied
from .elementwise import as_fused, through_activation
from .resample import AxisMap, resample, resample_backward
from .resizing import framed


def add(builder: Builder, plane: Plane, x: Buffer, other: Buffer, relu: bool = False) -> Buffer:
    """The sum of two tensors."""
    y = Buffer(plane.size)
    builder.pointwise("add", plane, (other, y), x=x, other=other, y=y, relu=relu)
    return y


class Add(Pointwise):
    """The sum of two steps."""

    def __init__(self, x: Step, other: Step) -> None:
        super().__init__([x, other], x.plane)
        self.relu = False

    def forward(self, builder: Builder) -> Buffer:
        older, newer = sorted(self.inputs, key=lambda step: step.birth)
        return add(builder, self.plane, older.y, newer.y, self.relu)

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        return 2 * [through_activation(builder, self, dy) if self.relu else dy]

    def absorb(self, follower: Step, builder: Builder) -> bool:
        takes = as_fused(follower) == RELU
        self.relu |= takes
        return takes

    def taps(self, values_of: ValuesOf) -> TapRule:
        return lambda r, c, k: Taps("sum", [r], [c], [k, k + self.plane.channels])

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        return graph.add("Add", *inputs)


class Concatenate(Pointwise):
    """Steps joined along their channels. With `crop` they may differ in size, and the larger ones
    lose rows at the bottom and columns at the right.
    """

    def __init__(self, inputs: Sequence[Step], crop: bool = False) -> None:
        *self.starts, channels = accumulate((x.plane.channels for x in inputs), initial=0)
        height, width = min(x.plane.height for x in inputs), min(x.plane.width for x in inputs)
        super().__init__(inputs, Plane(height, width, channels))
        self.crop = crop

    def _corner(self, x: Step) -> tuple[AxisMap, AxisMap] | None:
        if x.plane[:2] == self.plane[:2]:
            return None
        return framed(x.plane.height, 0, self.plane.height), framed(
            x.plane.width, 0, self.plane.width
        )

    def forward(self, builder: Builder) -> Buffer:
        y = Buffer(self.plane.size)
        kept = [
            resample(builder, x.y, x.plane, *corner) if (corner := self._corner(x)) else x.y
            for x in self.inputs
        ]
        for x, values, start in zip(self.inputs, kept, self.starts, strict=True):
            part = self.plane._replace(channels=x.plane.channels)
            source = {"x": values, "x_channels": part.channels, "x_first": 0}
            target = {"y": y, "y_channels": self.plane.channels, "y_first": start}
            builder.pointwise("copy_channels", part, None, 4, **source, **target)
        return y

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        return [
            self._input_gradient(builder, dy, x, start) if x.wants_gradient else None
            for x, start in zip(self.inputs, self.starts, strict=True)
        ]

    def _input_gradient(self, builder: Builder, dy: Buffer, x: Step, start: int) -> Buffer:
        part = self.plane._replace(channels=x.plane.channels)
        dx = Buffer(part.size)
        source = {"x": dy, "x_channels": self.plane.channels, "x_first": start}
        target = {"y": dx, "y_channels": part.channels, "y_first": 0}
        builder.pointwise("copy_channels", part, None, 4, **source, **target)
        corner = self._corner(x)
        return resample_backward(builder, dx, x.plane, *corner) if corner else dx

    def taps(self, values_of: ValuesOf) -> TapRule:
        return copied

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        if self.crop and graph.ranks[inputs[0]] == 3:
            least = graph.add("Min", *(graph.add("Shape", x, start=2) for x in inputs))
            inputs = tuple(graph.sliced(x, graph.integers(0, 0), least) for x in inputs)
        return graph.add("Concat", *inputs, axis=1)
