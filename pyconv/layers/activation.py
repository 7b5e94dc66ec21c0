"""Activation functions."""

from dataclasses import dataclass
from typing import ClassVar

from ..core.layer import Layer, Lowering, Preset
from ..engine import steps
from ..engine.activations import FUNCTIONS
from ..engine.steps import Step
from ..support.settings import optional
from ..support.validation import FLOAT32_MAX, check_choice, check_float
from .channelwise import AlongChannels

ACTIVATIONS = ("linear", *(name for name in FUNCTIONS if name != "clipped_relu"))
_OTHER_NAMES = {None: "linear", "swish": "silu", "hard_swish": "hard_silu"}


def checked_activation(name: str | None) -> str:
    """The stored form of an `activation` argument."""
    if isinstance(name, str | None) and name in _OTHER_NAMES:
        return _OTHER_NAMES[name]
    return check_choice("activation", name, ACTIVATIONS)


def activate(x: Step, name: str | None, parameter: float | None = None) -> Step:
    """The step that applies an activation, or x itself for a linear one."""
    return x if name in (None, "linear") else steps.Activation(x, str(name), parameter)


@dataclass(eq=False, repr=False)
class Activation(Layer):
    """Applies one of `ACTIVATIONS`. Softmax runs over the last axis; leaky_relu's slope is 0.2."""

    activation: str

    preset = Preset("Activation", activation="relu")

    def check_settings(self) -> None:
        self.activation = checked_activation(self.activation)

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        return activate(inputs[0], self.activation)


@dataclass(eq=False, repr=False)
class ReLU(Layer):
    """y = max(x, 0), and at most `max_value`."""

    max_value: float | None = optional(None)

    def check_settings(self) -> None:
        if self.max_value is not None:
            self.max_value = check_float("max_value", self.max_value, 0, FLOAT32_MAX)

    @property
    def activation(self) -> str:
        """The function's name."""
        return {None: "relu", 6: "relu6"}.get(self.max_value, "clipped_relu")  # type: ignore[arg-type]

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        return activate(inputs[0], self.activation, self.max_value)


@dataclass(eq=False, repr=False)
class LeakyReLU(Layer):
    """y = x where x is positive, and negative_slope * x elsewhere."""

    negative_slope: float = 0.3

    activation: ClassVar[str] = "leaky_relu"

    def check_settings(self) -> None:
        self.negative_slope = check_float("negative_slope", self.negative_slope, 0, FLOAT32_MAX)

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        return activate(inputs[0], self.activation, self.negative_slope)


@dataclass(eq=False, repr=False)
class Softmax(AlongChannels):
    """Turns the last axis into probabilities."""

    axis: int = -1

    activation: ClassVar[str] = "softmax"

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        return activate(inputs[0], self.activation)
