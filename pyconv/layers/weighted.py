"""What dense and convolutional layers share: a kernel and a bias."""

import math
from dataclasses import KW_ONLY, dataclass, fields
from functools import partial

import numpy as np

from ..core.layer import Layer
from ..engine.storage import Floats, Weight
from ..support.validation import check_bool, check_choice

INITIALIZERS = ("glorot_uniform", "he_uniform", "zeros")


def _uniform(limit: float, values: Floats, random: "np.random.Generator") -> None:
    """Draws into the weight's own memory, since a kernel can take hundreds of megabytes."""
    random.random(dtype=np.float32, out=values)
    values -= 0.5
    values *= 2 * limit


def new_kernel(shape: tuple[int, ...], initializer: str, name: str = "kernel") -> Weight:
    """As in Keras, the kernel's last two axes count as its fan in and fan out."""
    taps = math.prod(shape[:-2])
    fans = shape[-2] + (shape[-1] if initializer == "glorot_uniform" else 0)
    uniform = partial(_uniform, math.sqrt(6 / (taps * fans)))
    return Weight(name, shape, 0.0 if initializer == "zeros" else uniform)


@dataclass(eq=False, repr=False)
class Biased(Layer):
    """A linear map of x, plus a bias. The bias starts at zero."""

    _: KW_ONLY
    use_bias: bool = True

    def check_settings(self) -> None:
        self.use_bias = check_bool("use_bias", self.use_bias)
        for setting in fields(self):
            if setting.name.endswith("_initializer"):
                check_choice(setting.name, getattr(self, setting.name), INITIALIZERS)

    def new_bias(self, outputs: int) -> list[Weight]:
        """The bias, if it has one."""
        return [Weight("bias", (outputs,), 0.0)] if self.use_bias else []

    @property
    def parameters(self) -> tuple[Weight, Weight | None]:
        """The last kernel, and the bias if there is one."""
        return (self.weights[-2], self.weights[-1]) if self.use_bias else (self.weights[-1], None)


@dataclass(eq=False, repr=False)
class Weighted(Biased):
    """One with a single kernel, whose last axes are inputs and outputs."""

    _: KW_ONLY
    kernel_initializer: str = "glorot_uniform"

    def kernel_and_bias(self, shape: tuple[int, ...], outputs: int) -> list[Weight]:
        """New weights."""
        return [new_kernel(shape, self.kernel_initializer), *self.new_bias(outputs)]
