"""Convolutions that filter each channel alone."""

from dataclasses import KW_ONLY, dataclass

from ..core.layer import Dims, Lowering, Preset, known
from ..engine import steps
from ..engine.shapes import Plane
from ..engine.steps import Step
from ..engine.storage import Weight
from ..engine.windows import ONE_PIXEL
from ..support.validation import Pair, check_int
from .activation import activate, checked_activation
from .sliding import Padding, Sliding
from .weighted import Biased, new_kernel


@dataclass(eq=False, repr=False)
class _ByChannel(Biased, Sliding):
    _: KW_ONLY
    dilation_rate: int | Pair = 1
    activation: str | None = "linear"
    depthwise_initializer: str = "glorot_uniform"

    def check_settings(self) -> None:
        super().check_settings()
        self.activation = checked_activation(self.activation)
        self.depth_multiplier: int = check_int("depth_multiplier", self.depth_multiplier)
        self.check_window("kernel_size", "dilation_rate")

    def _depthwise_kernel(self, dims: Dims, name: str) -> Weight:
        shape = *(axis.size for axis in self.axes), *known(dims[-1:]), self.depth_multiplier
        return new_kernel(shape, self.depthwise_initializer, name)

    def _filtered(self, x: Step, bias: Weight | None) -> Step:
        return steps.convolution(x, self.axes, self.weights[0], bias, x.plane.channels)

    def multiply_adds(self, dims: tuple[int, ...], output: tuple[int, ...]) -> int:
        kernels = (weight for weight in self.weights if len(weight.shape) > 1)
        return Plane.of(output).pixels * sum(kernel.size for kernel in kernels)


@dataclass(eq=False, repr=False)
class DepthwiseConv2D(_ByChannel):
    """Slides kernels of its own over each channel: (height, width, channels, depth_multiplier).

    Output channel `k * depth_multiplier + m` comes from channel k and its kernel m.
    """

    kernel_size: int | Pair
    strides: int | Pair = 1
    padding: Padding = "valid"
    depth_multiplier: int = 1

    preset = Preset("Depthwise convolution", kernel_size=3, padding="same")

    def output_channels(self, channels: int) -> int:
        return channels * self.depth_multiplier

    def make_weights(self, dims: Dims) -> list[Weight]:
        outputs = self.output_channels(*known(dims[-1:]))
        return [self._depthwise_kernel(dims, "kernel"), *self.new_bias(outputs)]

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        return activate(self._filtered(inputs[0], self.parameters[1]), self.activation)


@dataclass(eq=False, repr=False)
class SeparableConv2D(_ByChannel):
    """A depthwise convolution, and then a 1×1 convolution with `filters` outputs and the bias."""

    filters: int
    kernel_size: int | Pair
    strides: int | Pair = 1
    padding: Padding = "valid"
    _: KW_ONLY
    depth_multiplier: int = 1
    pointwise_initializer: str = "glorot_uniform"

    preset = Preset("Separable convolution", filters=32, kernel_size=3, activation="relu")

    def check_settings(self) -> None:
        super().check_settings()
        self.filters = check_int("filters", self.filters)

    def output_channels(self, channels: int) -> int:
        return self.filters

    def make_weights(self, dims: Dims) -> list[Weight]:
        depthwise = self._depthwise_kernel(dims, "depthwise_kernel")
        shape = 1, 1, depthwise.shape[2] * self.depth_multiplier, self.filters
        pointwise = new_kernel(shape, self.pointwise_initializer, "pointwise_kernel")
        return [depthwise, pointwise, *self.new_bias(self.filters)]

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        x = self._filtered(inputs[0], None)
        return activate(steps.convolution(x, ONE_PIXEL, *self.parameters), self.activation)
