"""Steps that work within each pixel."""

from collections.abc import Sequence
from itertools import accumulate

from ..builder import Builder
from ..shapes import Plane
from ..tasks import Buffer
from .base import Gradients, Step

_CYCLES_A_VECTOR = {"relu": 3, "leaky_relu": 3, "sigmoid": 16, "tanh": 16, "softmax": 40}


class Activation(Step):
    """One of the activation functions; `slope` is the leaky ReLU's."""

    def __init__(self, x: Step, function: str, slope: float = 0.0) -> None:
        super().__init__([x], x.plane)
        self.function, self.slope = function, slope

    def forward(self, builder: Builder) -> Buffer:
        y = Buffer(self.plane.size)
        kernel, cost = f"{self.function}_forward", _CYCLES_A_VECTOR[self.function]
        builder.pointwise(kernel, self.plane, (self.x, y), cost, x=self.x, y=y, slope=self.slope)
        return y

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        return [through_activation(builder, self, dy, self.function, self.slope)]


def through_activation(
    builder: Builder, step: Step, dy: Buffer, function: str = "relu", slope: float = 0.0
) -> Buffer:
    """The gradient before the activation that `step` ends with."""
    dx = Buffer(dy.size)
    builder.pointwise(
        f"{function}_backward", step.plane, (dy, dx), y=step.y, dy=dy, dx=dx, slope=slope
    )
    return dx


def is_relu(step: Step) -> bool:
    """Whether it is the one activation that kernels apply as they store their results."""
    return isinstance(step, Activation) and step.function == "relu"


def add(builder: Builder, plane: Plane, x: Buffer, other: Buffer, relu: bool = False) -> Buffer:
    """The sum of two tensors."""
    y = Buffer(plane.size)
    builder.pointwise("add", plane, (other, y), x=x, other=other, y=y, relu=relu)
    return y


class Add(Step):
    """The sum of two steps."""

    def __init__(self, x: Step, other: Step) -> None:
        super().__init__([x, other], x.plane)
        self.relu = False

    def forward(self, builder: Builder) -> Buffer:
        older, newer = sorted(self.inputs, key=lambda step: step.birth)
        return add(builder, self.plane, older.y, newer.y, self.relu)

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        return 2 * [through_activation(builder, self, dy) if self.relu else dy]

    def absorb(self, follower: Step, builder: Builder) -> bool:
        self.relu |= is_relu(follower)
        return is_relu(follower)


class Dropout(Step):
    """Zeroes a random share of the values. `salt` tells this layer's mask from the others'."""

    def __init__(self, x: Step, rate: float, salt: int) -> None:
        super().__init__([x], x.plane)
        self.rate, self.salt = rate, salt

    def _drop(self, builder: Builder, x: Buffer) -> Buffer:
        y = Buffer(self.plane.size)
        builder.pointwise(
            "dropout", self.plane, (x, y), 10, x=x, y=y, salt=self.salt, rate=self.rate
        )
        return y

    def forward(self, builder: Builder) -> Buffer:
        return self._drop(builder, self.x)

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        return [self._drop(builder, dy)]


class Reshape(Step):
    """The same floats under another shape."""

    def forward(self, builder: Builder) -> Buffer:
        return self.x

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        return [dy]


class Concatenate(Step):
    """Steps of one size, joined along their channels."""

    def __init__(self, inputs: Sequence[Step]) -> None:
        *self.starts, channels = accumulate((x.plane.channels for x in inputs), initial=0)
        super().__init__(inputs, inputs[0].plane._replace(channels=channels))

    def forward(self, builder: Builder) -> Buffer:
        y = Buffer(self.plane.size)
        for x, start in zip(self.inputs, self.starts, strict=True):
            source = {"x": x.y, "x_channels": x.plane.channels, "x_first": 0}
            target = {"y": y, "y_channels": self.plane.channels, "y_first": start}
            builder.pointwise("copy_channels", x.plane, None, 4, **source, **target)
        return y

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        gradients = [Buffer(x.plane.size) if x.wants_gradient else None for x in self.inputs]
        for x, dx, start in zip(self.inputs, gradients, self.starts, strict=True):
            if dx:
                source = {"x": dy, "x_channels": self.plane.channels, "x_first": start}
                target = {"y": dx, "y_channels": x.plane.channels, "y_first": 0}
                builder.pointwise("copy_channels", x.plane, None, 4, **source, **target)
        return gradients
