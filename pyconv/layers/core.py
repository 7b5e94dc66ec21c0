"""Dense layers, changes of shape, and dropout."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from ..core.layer import Dims, Layer, Lowering, Preset, known
from ..engine import steps
from ..engine.shapes import Plane
from ..engine.steps import Step
from ..engine.storage import Weight
from ..support.validation import check_float, check_int
from .activation import activate, checked_activation
from .weighted import Weighted


@dataclass(eq=False, repr=False)
class Dense(Weighted):
    """y = activation(x @ kernel + bias), over the last axis. The kernel is (inputs, units)."""

    units: int
    activation: str | None = "linear"

    preset = Preset("Dense", units=64, activation="relu")

    def check_settings(self) -> None:
        super().check_settings()
        self.activation = checked_activation(self.activation)
        self.units = check_int("units", self.units)

    def output_dims(self, *inputs: Dims) -> Dims:
        return (*inputs[0][:-1], self.units)

    def make_weights(self, dims: Dims) -> list[Weight]:
        return self.kernel_and_bias((*known(dims[-1:]), self.units), self.units)

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        return activate(steps.dense(inputs[0], *self.parameters, lowering.options), self.activation)

    def multiply_adds(self, dims: tuple[int, ...], output: tuple[int, ...]) -> int:
        return math.prod(dims) * self.units


@dataclass(eq=False, repr=False)
class Flatten(Layer):
    """Lays each sample out as one vector, in the order row, column, channel."""

    preset = Preset("Flatten")

    def output_dims(self, *inputs: Dims) -> Dims:
        return (math.prod(known(inputs[0])),)

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        return steps.Reshape(inputs, Plane(1, 1, inputs[0].plane.size))


@dataclass(eq=False, repr=False)
class Reshape(Layer):
    """The same values, in the same order, under another shape. One side may be -1."""

    target_shape: Sequence[int]

    def check_settings(self) -> None:
        shape = self.target_shape
        if not isinstance(shape, tuple | list) or not 1 <= len(shape) <= 3:
            raise ValueError(
                f"target_shape is {shape!r}; expected one to three sides, without the batch axis."
            )
        self.target_shape = tuple(check_int("A side of target_shape", side, -1) for side in shape)
        if 0 in self.target_shape or self.target_shape.count(-1) > 1:
            raise ValueError(f"target_shape is {shape!r}; expected no 0, and -1 at most once.")

    def _sides(self, size: int) -> tuple[int, ...]:
        rest = size // abs(math.prod(self.target_shape))
        sides = tuple(rest if side == -1 else side for side in self.target_shape)
        if math.prod(sides) != size:
            raise ValueError(f"its {size:,} values do not fill the shape {self.target_shape}.")
        return sides

    def output_dims(self, *inputs: Dims) -> Dims:
        return self._sides(math.prod(known(inputs[0])))

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        return steps.Reshape(inputs, Plane.of(self._sides(inputs[0].plane.size)))


@dataclass(eq=False, repr=False)
class Dropout(Layer):
    """In training, zeroes each value with probability `rate`, and divides the rest by 1 - rate."""

    rate: float

    preset = Preset("Dropout", rate=0.5)
    _step: ClassVar[type[steps.Dropout]] = steps.Dropout

    def check_settings(self) -> None:
        self.rate = check_float("rate", self.rate, 0, 1)

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        if not (lowering.training or lowering.exporting) or self.rate == 0:
            return inputs[0]
        return self._step(inputs[0], self.rate, salt=lowering.position)


@dataclass(eq=False, repr=False)
class SpatialDropout2D(Dropout):
    """`Dropout` of whole channels, since neighbouring pixels would stand in for a dropped one."""

    needs_images, preset, _step = True, Preset("Spatial dropout", rate=0.2), steps.ChannelDropout
