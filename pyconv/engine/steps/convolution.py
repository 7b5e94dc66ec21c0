"""Convolution and its transpose."""

from ..activations import IDENTITY, RELU
from ..builder import Builder
from ..convolver import Convolver
from ..onnx_graph import OnnxGraph, flat_pads
from ..storage import Weight, zeros
from ..tasks import Buffer
from ..windows import Axes, transposed_geometry
from .base import Gradients, Step, TapRule, ValuesOf
from .depthwise import Depthwise
from .linear import Filtering, Linear
from .pooling import is_plain_pool
from .sliding import Stamping


def convolution(
    x: Step, axes: Axes, kernel: Weight, bias: Weight | None, groups: int = 1
) -> Filtering:
    """The step for a kernel that lies in memory as (height, width, a group's inputs, outputs)."""
    kind = Depthwise if 1 < groups == x.plane.channels else Convolution
    return kind(x, axes, kernel, bias, groups)


class Convolution(Filtering):
    """A convolution as a matrix product. It can also take over a 2×2 max pool."""

    pooled = False

    def absorb(self, follower: Step, builder: Builder) -> bool:
        if is_plain_pool(follower) and not (self.pooled or self.activation.smooth):
            self.pooled, self.plane = True, follower.plane
            # An odd last row or column is dropped by the pool, so it is never computed.
            height, width, _ = self.plane
            self.geometry = self.geometry._replace(out_h=2 * height, out_w=2 * width)
            return True
        return super().absorb(follower, builder)

    def forward(self, builder: Builder) -> Buffer:
        kernel, bias = self.with_folded(builder)
        self.convolver = Convolver(builder, self.geometry, *kernel)
        self.winners = Buffer(self.plane.size) if self.pooled and self.wants_gradient else None
        return self.convolver.forward(
            self.x, bias, self.activation, self.pooled, self.winners, exact_ties=self.exact_ties
        )

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        dy, wanted = self.through_bias(builder, dy), self.inputs[0].wants_gradient
        x = self.inputs[0].recompute(builder) if self.convolver.trains else None
        return [self.convolver.backward(x, dy, self.winners, input_gradient=wanted)]


class TransposedConvolution(Stamping, Linear):
    """The transpose of the convolution `geometry`: its three products, with the roles swapped."""

    def __init__(self, x: Step, axes: Axes, kernel: Weight, bias: Weight | None) -> None:
        self.axes, self.geometry = axes, transposed_geometry(axes, x.plane, kernel.shape[-2])
        super().__init__(x, self.geometry.input, kernel, bias)

    def forward(self, builder: Builder) -> Buffer:
        kernel, channels = self.kernel, self.plane.channels
        self.convolver = Convolver(builder, self.geometry, [kernel], lambda: kernel.value)
        product = self.convolver.backward(None, self.x, None, input_gradient=True)
        assert product is not None
        if not self.bias and self.activation == IDENTITY:
            return product
        y = Buffer(self.plane.size)
        in_place = (product, y) if channels % builder.lanes == 0 else None
        builder.pointwise(
            "add_bias",
            self.plane,
            in_place,
            x=product,
            bias=self.bias_values(),
            y=y,
            relu=self.activation == RELU,
        )
        return y

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        dy = self.through_bias(builder, dy)
        self.convolver.backward(dy, self.x, None, input_gradient=False)
        if not self.inputs[0].wants_gradient:
            return [None]
        return [self.convolver.forward(dy, zeros(self.geometry.out_c), IDENTITY, False, None)]

    def taps(self, values_of: ValuesOf) -> TapRule:
        return self.weighted_taps(self.kernel.value.swapaxes(2, 3), self.positions)

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        # Its padding is the same at every size, so one pixel stands for all.
        axes = self.axes
        pads = [axis.pads(axis.covered(1)) for axis in axes]
        return graph.add(
            "ConvTranspose",
            graph.with_rank(inputs[0], 3),
            *self.onnx_weights(graph, self.kernel.value.transpose(3, 2, 0, 1)),
            kernel_shape=[axis.size for axis in axes],
            strides=[axis.stride for axis in axes],
            dilations=[axis.dilation for axis in axes],
            pads=flat_pads(pads),
            output_padding=[
                a.covered(1) - a.span + sum(p) for a, p in zip(axes, pads, strict=True)
            ],
        )
