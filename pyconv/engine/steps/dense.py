"""Dense layers."""

from ..activations import RELU
from ..builder import Builder
from ..onnx_graph import OnnxGraph
from ..options import Options
from ..shapes import ceil_div
from ..storage import Weight
from ..tasks import Buffer, Task
from ..windows import ONE_PIXEL
from .base import Gradients, Pointwise, Step, TapRule, ValuesOf
from .convolution import Convolution
from .linear import Linear

_WIDE_KERNEL = 1 << 15  # floats; a larger kernel costs too much to pack and to copy for each slice
_ROW_GRAIN = 16


def dense(x: Step, kernel: Weight, bias: Weight | None, options: Options) -> Step:
    """A product over the last axis: a 1×1 convolution, unless the kernel is wide."""
    wide = options.split == "channels" if options.split else kernel.size >= _WIDE_KERNEL
    if wide and x.plane.pixels == 1:
        return WideDense(x, x.plane._replace(channels=kernel.shape[-1]), kernel, bias)
    return Dense(x, ONE_PIXEL, kernel, bias)


class _OverChannels(Pointwise, Linear):
    """How a dense layer is described, whichever kernels compute it."""

    def taps(self, values_of: ValuesOf) -> TapRule:
        return self.weighted_taps(self.kernel.value, lambda row, column: ([row], [column]))

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        (x,), (kernel, *bias) = inputs, self.onnx_weights(graph, self.kernel.value)
        if graph.ranks[x] == 1:
            return graph.add("Gemm", x, kernel, *bias)
        y = graph.add("MatMul", graph.channels_last(x), kernel)
        return graph.channels_first(graph.add("Add", y, *bias) if bias else y)


class Dense(_OverChannels, Convolution):
    """Runs as a 1×1 convolution."""


class WideDense(_OverChannels):
    """Reads its kernel in place, once for the whole batch, with a block of rows in each slice."""

    def _add(self, builder: Builder, kernel: str, passes: int, **arguments: object) -> None:
        inputs, outputs = self.kernel.shape[-2:]
        vectors = inputs * ceil_div(outputs, builder.lanes)
        arguments.update(x=self.x, kernel=self.kernel.value, inputs=inputs, outputs=outputs)
        task = Task(
            kernel, arguments, passes * vectors * (4 + builder.batch / 2), method="in place"
        )
        task.channels, task.channel_grain = inputs, _ROW_GRAIN
        builder.add(task)

    def forward(self, builder: Builder) -> Buffer:
        outputs = self.plane.channels
        parts, y = Buffer(outputs, partial=True), Buffer(outputs)
        self._add(builder, "dense_forward", 1, parts=parts)
        arguments = {"bias": self.bias_values(), "y": y, "outputs": outputs}
        arguments |= {"relu": self.activation == RELU, **builder.parts_of(parts)}
        builder.add(Task("dense_finish", arguments, builder.batch * outputs, rows=1))
        return y

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        dy = self.through_bias(builder, dy)
        dx = Buffer(self.x.size) if self.inputs[0].wants_gradient else None
        dkernel = builder.whole_gradient(self.kernel) if builder.trains(self.kernel) else None
        self._add(builder, "dense_backward", 2, dy=dy, dx=dx, dkernel=dkernel)
        return [dx]
