"""Activation functions."""

from dataclasses import dataclass
from typing import ClassVar

from ..core.layer import Layer, Lowering, Preset
from ..engine import steps
from ..engine.activations import FUNCTIONS
from ..engine.steps import Step
from ..support.validation import check_choice, check_float

ACTIVATIONS = ("linear", *FUNCTIONS)
LEAKY_SLOPE = 0.2  # Keras's for the function; its LeakyReLU layer has 0.3


def checked_activation(name: str | None) -> str:
    """The stored form of an `activation` argument."""
    return "linear" if name is None else check_choice("activation", name, ACTIVATIONS)


def activate(x: Step, name: str | None, slope: float = LEAKY_SLOPE) -> Step:
    """The step that applies an activation, or x itself for a linear one."""
    return x if name in (None, "linear") else steps.Activation(x, str(name), slope)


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
    """y = max(x, 0)."""

    activation: ClassVar[str] = "relu"

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        return activate(inputs[0], self.activation)


@dataclass(eq=False, repr=False)
class LeakyReLU(Layer):
    """y = x where x is positive, and negative_slope * x elsewhere."""

    negative_slope: float = 0.3

    activation: ClassVar[str] = "leaky_relu"

    def check_settings(self) -> None:
        self.negative_slope = check_float("negative_slope", self.negative_slope, 0)

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        return activate(inputs[0], self.activation, self.negative_slope)
