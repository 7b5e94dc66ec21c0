"""What the steps with a kernel and a bias share."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..activations import IDENTITY, RELU, Fused
from ..builder import Builder
from ..coefficients import Coefficients
from ..onnx_graph import OnnxGraph
from ..shapes import Plane
from ..storage import Floats, Weight, stored, zeros
from ..tasks import Buffer
from ..windows import Axes, sliding_geometry
from .base import Step, TapRule, Taps, ValuesOf
from .elementwise import as_fused, through_activation
from .scaling import BatchNorm
from .sliding import Sliding


class Linear(Step):
    """A kernel, an optional bias, and an activation fused after them."""

    def __init__(self, x: Step, plane: Plane, kernel: Weight, bias: Weight | None) -> None:
        super().__init__([x], plane, kernel, bias)
        self.kernel, self.bias = kernel, bias
        self.activation = IDENTITY
        self.bias_is_idle = False

    def applies(self, activation: Fused) -> bool:
        """Whether its kernels can."""
        return activation == RELU

    def absorb(self, follower: Step, builder: Builder) -> bool:
        # BatchNorm subtracts the mean, so the bias has no effect and its gradient is zero.
        self.bias_is_idle = isinstance(follower, BatchNorm) and self.activation == IDENTITY
        both = self.activation.then(as_fused(follower))
        if both is None or not self.applies(both):
            return False
        self.activation = both
        return True

    def bias_values(self) -> Floats:
        """The bias, or zeros."""
        return self.bias.value if self.bias else zeros(self.plane.channels)

    def through_bias(self, builder: Builder, dy: Buffer) -> Buffer:
        """Emits the bias's gradient, and returns the gradient of the product."""
        if self.activation != IDENTITY:
            dy = through_activation(builder, self, dy, "relu", self.activation.ceiling)
        if self.bias and builder.trains(self.bias) and not self.bias_is_idle:
            dbias = builder.partial_gradient(self.bias)
            builder.pointwise("bias_gradient", self.plane, None, 2, dy=dy, dbias=dbias)
        return dy

    def weighted_taps(
        self, kernel: Floats, positions: Callable[[int, int], tuple[ArrayLike, ArrayLike]]
    ) -> TapRule:
        """The taps of a kernel whose last axes are a group's input channels and all the outputs."""
        kernel, bias, (inputs, outputs) = (
            kernel.copy(),
            self.bias_values().copy(),
            kernel.shape[-2:],
        )
        group_outputs = outputs * inputs // self.inputs[0].plane.channels

        def rule(row: int, column: int, k: int) -> Taps:
            channels = np.arange(inputs) + k // group_outputs * inputs
            return Taps("sum", *positions(row, column), channels, kernel[..., k], float(bias[k]))

        return rule

    def onnx_weights(self, graph: OnnxGraph, kernel: Floats) -> list[str]:
        """Adds the kernel, as laid out for ONNX, and any bias."""
        name = graph.floats("kernel", kernel)
        return [name, graph.floats("bias", self.bias.value)] if self.bias else [name]


class Kernel(NamedTuple):
    """`values` computes it from `sources`. `variant` tells apart those with the same sources."""

    sources: Sequence[Weight]
    values: Callable[[], Floats]
    variant: Hashable = None


class Filtering(Sliding, Linear):
    """A convolution in any number of groups. If it is not training, it can take over a scaling."""

    def __init__(
        self, x: Step, axes: Axes, kernel: Weight, bias: Weight | None, groups: int = 1
    ) -> None:
        self.filters_shape = axes[0].size, axes[1].size, x.plane.channels // groups, -1
        filters = kernel.size // -int(np.prod(self.filters_shape))
        self.axes, self.geometry = axes, sliding_geometry(axes, x.plane, filters, groups)
        super().__init__(x, self.geometry.output, kernel, bias)
        self.folded: Coefficients | None = None

    @property
    def filters(self) -> Floats:
        """The kernel as (height, width, a group's inputs, outputs)."""
        return self.kernel.value.reshape(self.filters_shape)

    def applies(self, activation: Fused) -> bool:
        # A smooth one's gradient needs the sums, which would not be kept.
        return not (activation.smooth and self.wants_gradient)

    def absorb(self, follower: Step, builder: Builder) -> bool:
        untouched = self.activation == IDENTITY and self.plane == self.geometry.output
        if untouched and not self.folded and not builder.trains(self.kernel):
            self.folded = follower.as_scaling(builder)
            if self.folded:
                return True
        return super().absorb(follower, builder)

    def with_folded(self, builder: Builder) -> tuple[Kernel, Floats]:
        """The kernel and the bias, with any scaling in them."""
        kernel, bias, folded, channels = self.kernel, self.bias_values(), self.folded, self.plane[2]
        if not folded:
            return Kernel([kernel], lambda: kernel.value), bias

        def fold_kernel() -> Floats:
            scale = folded.rows(channels)[1].astype(np.float32)
            return stored(kernel.value.reshape(-1, channels) * scale)

        def fold_bias(values: Floats) -> None:
            center, scale, shift = folded.rows(channels)
            values[...] = (bias - center) * scale + shift

        sources = [*filter(None, self.weights), *folded.sources]
        folded_bias = builder.derive(("folded bias", folded.key), channels, sources, fold_bias)
        return Kernel(sources, fold_kernel, folded.key), folded_bias

    def taps(self, values_of: ValuesOf) -> TapRule:
        return self.weighted_taps(self.filters, self.positions)

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        operands = [*inputs, *self.onnx_weights(graph, self.filters.transpose(3, 2, 0, 1))]
        groups: dict[str, Any] = {"group": self.geometry.groups} if self.geometry.groups > 1 else {}
        return graph.add_window("Conv", operands, self.axes, self.geometry.input, **groups)[0]
