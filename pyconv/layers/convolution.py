"""Convolution and transposed convolution."""

import math
from dataclasses import KW_ONLY, dataclass

from ..core.layer import Dims, Lowering, Preset, known
from ..engine import steps
from ..engine.shapes import Geometry, Plane
from ..engine.steps import Step
from ..engine.storage import Weight
from ..engine.windows import transposed_geometry
from ..support.settings import optional
from ..support.validation import Pair, check_int
from .activation import activate, checked_activation
from .sliding import Padding, Sliding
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
        self.check_window("kernel_size", "dilation_rate")
        self._size = tuple(axis.size for axis in self.axes)

    def output_channels(self, channels: int) -> int:
        return self.filters


@dataclass(eq=False, repr=False)
class _Grouped(_Convolutional):
    _: KW_ONLY
    groups: int = optional(1)

    def check_settings(self) -> None:
        super().check_settings()
        self.groups = check_int("groups", self.groups)
        if self.filters % self.groups:
            raise ValueError(
                f"filters is {self.filters}; expected a multiple of groups, which is {self.groups}."
            )

    def output_channels(self, channels: int) -> int:
        if channels % self.groups:
            raise ValueError(
                f"its {channels} channels do not fall into {self.groups} equal groups. Give a "
                "`groups` that divides them."
            )
        return self.filters

    def make_weights(self, dims: Dims) -> list[Weight]:
        size, inputs = self._size[1 - len(dims) :], known(dims[-1:])[0] // self.groups
        return self.kernel_and_bias((*size, inputs, self.filters), self.filters)

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        (x,) = inputs
        # On one pixel, as in a squeeze and excitation, it is a dense layer, which is quicker.
        alone = x.plane.pixels == self.groups == 1 and not lowering.exporting
        if alone and self.geometry(x.plane).is_pointwise:
            return activate(steps.dense(x, *self.parameters, lowering.options), self.activation)
        product = steps.convolution(x, self.axes, *self.parameters, self.groups)
        return activate(product, self.activation)

    def multiply_adds(self, dims: tuple[int, ...], output: tuple[int, ...]) -> int:
        return Plane.of(output).pixels * self.weights[0].size


@dataclass(eq=False, repr=False)
class Conv2D(_Grouped):
    """Slides `filters` kernels over the image. The kernel is (height, width, channels, filters).

    y[r, c, f] = activation(bias[f] + Σ window(r, c)[i, j, k] · kernel[i, j, k, f])

    As in every deep-learning library, the kernel is not flipped. With `groups`, channels and
    filters each fall into that many runs, and a filter reads only the channels of its own.
    """

    preset = Preset("Convolution", filters=32, kernel_size=3, activation="relu")


@dataclass(eq=False, repr=False)
class Conv1D(_Grouped):
    """`Conv2D` for signals of (length, channels). The kernel is (size, channels, filters)."""

    needs_images = False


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
