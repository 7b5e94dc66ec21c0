"""Dense layers."""

from ..builder import Builder
from ..options import Options
from ..shapes import Geometry, ceil_div
from ..storage import Weight
from ..tasks import Buffer, Task
from .base import Gradients, Step
from .convolution import Convolution, Linear

_WIDE_KERNEL = 1 << 15  # floats; a larger kernel costs too much to pack and to copy for each slice
_ROW_GRAIN = 16


def dense(x: Step, kernel: Weight, bias: Weight | None, options: Options) -> Step:
    """A product over the last axis: a 1×1 convolution, unless the kernel is wide."""
    output = x.plane._replace(channels=kernel.value.shape[1])
    wide = options.split == "channels" if options.split else kernel.value.size >= _WIDE_KERNEL
    if wide and x.plane.pixels == 1:
        return WideDense(x, output, kernel, bias)
    return Convolution(x, Geometry(*x.plane, *output), kernel, bias)


class WideDense(Linear):
    """Reads its kernel in place, once for the whole batch, with a block of rows in each slice."""

    def _add(self, builder: Builder, kernel: str, passes: int, **arguments: object) -> None:
        inputs, outputs = self.kernel.value.shape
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
        arguments = {"parts": parts, "bias": self.bias_values(), "y": y, "outputs": outputs}
        arguments |= {"relu": self.relu, **builder.parts_of(parts)}
        builder.add(Task("dense_finish", arguments, builder.batch * outputs, rows=1))
        return y

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        dy = self.through_bias(builder, dy)
        dx = Buffer(self.x.size) if self.inputs[0].wants_gradient else None
        dkernel = builder.whole_measurement(self.kernel) if builder.trains(self.kernel) else None
        self._add(builder, "dense_backward", 2, dy=dy, dx=dx, dkernel=dkernel)
        return [dx]
