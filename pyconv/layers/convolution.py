"""Convolution and transposed convolution."""

import math
from dataclasses import KW_ONLY, dataclass

from ..core.layer import Dims, Lowering, Preset, known
from ..engine import steps
from ..engine.shapes import Geometry, Plane
from ..engine.steps import Step
from ..engine.storage import Weight
from ..engine.windows import Axes, axes_of, transposed_geometry
from ..support.validation import Pair, check_int, check_pair
from .activation import activate, checked_activation
from .sliding import MAX_WINDOW, Padding, Sliding, checked_padding
from .weighted import Weighted


@dataclass(eq=False, repr=False)
class _Convolutional(Weighted, Sliding):
    filters: int
    kernel_size: int | Pair
    strides: int | Pair = 1
    padding: Padding = "valid"
    _: KW_ONLY
    dilation_rate: int | Pair = 1
    activation: str | None = "linear"

    def check_settings(self) -> None:
        super().check_settings()
        self.activation = checked_activation(self.activation)
        self.filters = check_int("filters", self.filters)
        self.kernel_size = size = check_pair("kernel_size", self.kernel_size, most=MAX_WINDOW)
        self.strides = strides = check_pair("strides", self.strides, most=MAX_WINDOW)
        self.dilation_rate = dilation = check_pair(
            "dilation_rate", self.dilation_rate, most=MAX_WINDOW
        )
        self.padding = padding = checked_padding(self.padding)
        self._size, self._axes = size, axes_of(size, strides, dilation, padding)

    @property
    def axes(self) -> Axes:
        return self._axes

    def output_channels(self, channels: int) -> int:
        return self.filters


@dataclass(eq=False, repr=False)
class Conv2D(_Convolutional):
    """Slides `filters` kernels over the image. The kernel is (height, width, channels, filters).

    y[r, c, f] = activation(bias[f] + Σ window(r, c)[i, j, k] · kernel[i, j, k, f])

    As in every deep-learning library, the kernel is not flipped.
    """

    preset = Preset("Convolution", filters=32, kernel_size=3, activation="relu")

    def make_weights(self, dims: Dims) -> list[Weight]:
        return self.kernel_and_bias((*self._size, *known(dims[-1:]), self.filters), self.filters)

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        product = steps.Convolution(inputs[0], self.axes, *self.parameters)
        return activate(product, self.activation)

    def multiply_adds(self, dims: tuple[int, ...], output: tuple[int, ...]) -> int:
        return Plane.of(output).size * math.prod(self._size) * dims[-1]


@dataclass(eq=False, repr=False)
class Conv2DTranspose(_Convolutional):
    """Stamps a kernel, scaled by each input pixel, onto a larger image, `strides` apart.

    The kernel is (height, width, filters, channels). With "same" padding the output is `strides`
    times the input; padding in numbers is cut from the output's sides.
    """

    transposed = True
    preset = Preset(
        "Transposed convolution", filters=16, kernel_size=2, strides=2, activation="relu"
    )

    def output_dims(self, *inputs: Dims) -> Dims:
        lengths = zip(self.axes, inputs[0][:2], strict=True)
        covered = [None if n is None else axis.covered(n) for axis, n in lengths]
        if any(length is not None and length < 1 for length in covered):
            raise ValueError(f"its padding of {self.padding} leaves no output. Use less padding.")
        return (*covered, self.filters)

    def geometry(self, input_dims: Dims) -> Geometry:
        """That of the convolution which this layer transposes: its input is this layer's output."""
        return transposed_geometry(self.axes, Plane(*known(input_dims)), self.filters)

    def make_weights(self, dims: Dims) -> list[Weight]:
        return self.kernel_and_bias((*self._size, self.filters, *known(dims[-1:])), self.filters)

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        return activate(
            steps.TransposedConvolution(inputs[0], self.axes, *self.parameters), self.activation
        )

    def multiply_adds(self, dims: tuple[int, ...], output: tuple[int, ...]) -> int:
        return Plane.of(dims).size * math.prod(self._size) * self.filters
