"""Convolution and its transpose."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ..builder import Builder
from ..convolver import Convolver
from ..onnx_graph import OnnxGraph, flat_pads
from ..shapes import Plane
from ..storage import Floats, Weight, stored, zeros
from ..tasks import Buffer
from ..windows import Axes, sliding_geometry, transposed_geometry
from .base import Gradients, Step, TapRule, Taps, ValuesOf
from .elementwise import is_relu, through_activation
from .pooling import is_plain_pool
from .scaling import BatchNorm, Coefficients, Scale
from .sliding import Sliding, Stamping


class Linear(Step):
    """A kernel, an optional bias, and a ReLU fused after them."""

    def __init__(self, x: Step, plane: Plane, kernel: Weight, bias: Weight | None) -> None:
        super().__init__([x], plane, kernel, bias)
        self.kernel, self.bias = kernel, bias
        self.relu = False
        self.bias_is_idle = False

    def absorb(self, follower: Step, builder: Builder) -> bool:
        # BatchNorm subtracts the mean, so the bias has no effect and its gradient is zero.
        self.bias_is_idle = isinstance(follower, BatchNorm) and not self.relu
        self.relu |= is_relu(follower)
        return is_relu(follower)

    def bias_values(self) -> Floats:
        """The bias, or zeros."""
        return self.bias.value if self.bias else zeros(self.plane.channels)

    def through_bias(self, builder: Builder, dy: Buffer) -> Buffer:
        """Emits the bias's gradient, and returns the gradient of the product."""
        if self.relu:
            dy = through_activation(builder, self, dy)
        if self.bias and builder.trains(self.bias) and not self.bias_is_idle:
            dbias = builder.partial_gradient(self.bias)
            builder.pointwise("bias_gradient", self.plane, None, 2, dy=dy, dbias=dbias)
        return dy

    def weighted_taps(
        self, kernel: Floats, positions: Callable[[int, int], tuple[ArrayLike, ArrayLike]]
    ) -> TapRule:
        """The taps of a kernel whose last axes are the input's channels and the output's."""
        kernel, bias, channels = (
            kernel.copy(),
            self.bias_values().copy(),
            np.arange(kernel.shape[-2]),
        )
        return lambda r, c, k: Taps(
            "sum", *positions(r, c), channels, kernel[..., k], float(bias[k])
        )

    def onnx_weights(self, graph: OnnxGraph, *axes: int) -> list[str]:
        """Adds the kernel, with its axes in that order, and any bias."""
        kernel = graph.floats("kernel", self.kernel.value.transpose(axes))
        return [kernel, graph.floats("bias", self.bias.value)] if self.bias else [kernel]


class Convolution(Sliding, Linear):
    """A convolution, which can also take over a fixed scaling and a 2×2 max pool."""

    def __init__(self, x: Step, axes: Axes, kernel: Weight, bias: Weight | None) -> None:
        self.axes, self.geometry = axes, sliding_geometry(axes, x.plane, kernel.shape[-1])
        super().__init__(x, self.geometry.output, kernel, bias)
        self.pooled = False
        self.folded: Coefficients | None = None

    def absorb(self, follower: Step, builder: Builder) -> bool:
        if is_plain_pool(follower) and not self.pooled:
            self.pooled, self.plane = True, follower.plane
            # An odd last row or column is dropped by the pool, so it is never computed.
            height, width, _ = self.plane
            self.geometry = self.geometry._replace(out_h=2 * height, out_w=2 * width)
            return True
        untouched = not (self.relu or self.pooled or self.folded)
        if isinstance(follower, Scale) and untouched and not builder.trains(self.kernel):
            self.folded = follower.fixed
            return True
        return super().absorb(follower, builder)

    def forward(self, builder: Builder) -> Buffer:
        kernel, bias, folded, channels = (
            self.kernel,
            self.bias_values(),
            self.folded,
            self.plane.channels,
        )
        if folded:
            own_bias = bias

            def fold_kernel() -> Floats:
                return stored(kernel.value * folded.rows(channels)[1].astype(np.float32))

            def fold_bias(values: Floats) -> None:
                center, scale, shift = folded.rows(channels)
                values[...] = (own_bias - center) * scale + shift

            sources = [*filter(None, self.weights), *folded.sources]
            bias = builder.derive(("folded bias", folded.key), channels, sources, fold_bias)
            self.convolver = Convolver(builder, self.geometry, sources, fold_kernel, folded.key)
        else:
            self.convolver = Convolver(builder, self.geometry, [kernel], lambda: kernel.value)
        self.winners = Buffer(self.plane.size) if self.pooled and self.wants_gradient else None
        return self.convolver.forward(
            self.x, bias, self.relu, self.pooled, self.winners, exact_ties=self.exact_ties
        )

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        dy, wanted = self.through_bias(builder, dy), self.inputs[0].wants_gradient
        x = self.inputs[0].recompute(builder) if self.convolver.trains else None
        return [self.convolver.backward(x, dy, self.winners, input_gradient=wanted)]

    def taps(self, values_of: ValuesOf) -> TapRule:
        return self.weighted_taps(self.kernel.value, self.positions)

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        operands = [*inputs, *self.onnx_weights(graph, 3, 2, 0, 1)]
        return graph.add_window("Conv", operands, self.axes, self.geometry.input)[0]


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
        if not self.bias and not self.relu:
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
            relu=self.relu,
        )
        return y

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        dy = self.through_bias(builder, dy)
        self.convolver.backward(dy, self.x, None, input_gradient=False)
        if not self.inputs[0].wants_gradient:
            return [None]
        return [self.convolver.forward(dy, zeros(self.geometry.out_c), False, False, None)]

    def taps(self, values_of: ValuesOf) -> TapRule:
        return self.weighted_taps(self.kernel.value.swapaxes(2, 3), self.positions)

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        # Its padding is the same at every size, so one pixel stands for all.
        axes = self.axes
        pads = [axis.pads(axis.covered(1)) for axis in axes]
        return graph.add(
            "ConvTranspose",
            graph.with_rank(inputs[0], 3),
            *self.onnx_weights(graph, 3, 2, 0, 1),
            kernel_shape=[axis.size for axis in axes],
            strides=[axis.stride for axis in axes],
            dilations=[axis.dilation for axis in axes],
            pads=flat_pads(pads),
            output_padding=[
                a.covered(1) - a.span + sum(p) for a, p in zip(axes, pads, strict=True)
            ],
        )
