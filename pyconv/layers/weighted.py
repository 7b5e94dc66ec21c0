"""What dense and convolutional layers share: a kernel and a bias."""

import math
from dataclasses import KW_ONLY, dataclass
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


@dataclass(eq=False, repr=False)
class Weighted(Layer):
    """A linear map of x, plus a bias. The bias starts at zero."""

    _: KW_ONLY
    use_bias: bool = True
    kernel_initializer: str = "glorot_uniform"

    def check_settings(self) -> None:
        self.use_bias = check_bool("use_bias", self.use_bias)
        check_choice("kernel_initializer", self.kernel_initializer, INITIALIZERS)

    def kernel_and_bias(self, shape: tuple[int, ...], outputs: int) -> list[Weight]:
        """New weights. As in Keras, the kernel's last two axes count as its fan in and fan out."""
        taps = math.prod(shape[:-2])
        fans = shape[-2] + (shape[-1] if self.kernel_initializer == "glorot_uniform" else 0)
        uniform = partial(_uniform, math.sqrt(6 / (taps * fans)))
        kernel = Weight("kernel", shape, 0.0 if self.kernel_initializer == "zeros" else uniform)
        return [kernel, Weight("bias", (outputs,), 0.0)] if self.use_bias else [kernel]

    @property
    def parameters(self) -> tuple[Weight, Weight | None]:
        """The kernel, and the bias if there is one."""
        return self.weights[0], self.weights[1] if self.use_bias else None
