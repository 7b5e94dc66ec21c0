"""Per-channel scaling: with fixed coefficients, or with a batch's own statistics."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..activations import IDENTITY
from ..builder import Builder, Operand
from ..coefficients import Coefficients
from ..onnx_graph import OnnxGraph
from ..storage import Weight, zeros
from ..tasks import Buffer, Task
from .base import Gradients, Pointwise, Step, TapRule, Taps, ValuesOf
from .elementwise import as_fused
from .pooling import is_plain_pool


class Scaling(Pointwise):
    """What the two kinds share: the scaling itself, and an activation and a pool fused after it."""

    coefficients: Operand

    def __init__(self, x: Step, *weights: Weight) -> None:
        super().__init__([x], x.plane, *weights)
        self.activation, self.pooled = IDENTITY, False

    def absorb(self, follower: Step, builder: Builder) -> bool:
        if is_plain_pool(follower) and not (self.pooled or self.activation.smooth):
            self.pooled, self.plane = True, follower.plane
            return True
        both = self.activation.then(as_fused(follower))
        if both is None or (both.smooth and self.pooled):
            return False
        self.activation = both
        return True

    def _add(self, builder: Builder, kernel: str, **arguments: Any) -> None:
        arguments = {
            "x": self.x,
            "input": self.inputs[0].plane,
            "coefficients": self.coefficients,
            "activation": self.activation,
            "pooled": self.pooled,
        } | arguments
        builder.pointwise(kernel, self.plane, None, 16 if self.pooled else 4, **arguments)
        builder.passes[-1].pointwise = not self.pooled

    def _scale(self, builder: Builder) -> Buffer:
        y = Buffer(self.plane.size)
        self._add(builder, "scale_forward", y=y)
        return y

    def repeat(self, builder: Builder) -> Buffer | None:
        # The backward pass reads x anyway, so this finds it in the cache.
        return None if self.pooled else self._scale(builder)

    def _input_gradient(
        self, builder: Builder, dy: Buffer, corrections: Buffer | None, **arguments: Any
    ) -> Gradients:
        if not self.inputs[0].wants_gradient:
            return [None]
        dx = Buffer(self.x.size)
        self._add(builder, "scale_backward", corrections=corrections, dy=dy, dx=dx, **arguments)
        return [dx]


class Scale(Scaling):
    """With coefficients that no batch changes."""

    def __init__(self, x: Step, fixed: Coefficients) -> None:
        super().__init__(x)
        self.fixed = fixed

    def as_scaling(self, builder: Builder) -> Coefficients:
        return self.fixed

    def forward(self, builder: Builder) -> Buffer:
        self.coefficients = self.fixed.stored(builder, self.plane.channels)
        return self._scale(builder)

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        return self._input_gradient(builder, dy, None)

    def taps(self, values_of: ValuesOf) -> TapRule:
        center, scale, shift = self.fixed.rows(self.plane.channels)
        shift = shift - center * scale
        return lambda r, c, k: Taps("sum", [r], [c], [k], scale[k], float(shift[k]))

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        (x,), (center, scale, shift) = inputs, self.fixed.rows(self.plane.channels)
        if center.any():
            x = graph.add("Sub", x, graph.per_channel("center", center, x))
        x = graph.add("Mul", x, graph.per_channel("scale", scale, x))
        return graph.add("Add", x, graph.per_channel("shift", shift, x)) if shift.any() else x


class BatchNormParameters(NamedTuple):
    """`earned`, from 0 to 1, is how much of the running mean and variance comes from data."""

    gamma: Weight
    beta: Weight
    mean: Weight
    variance: Weight
    earned: Weight
    momentum: float
    epsilon: float


class RunningBatchNorm(Scale):
    """BatchNorm on its running statistics."""

    def __init__(self, x: Step, parameters: BatchNormParameters) -> None:
        gamma, beta, mean, variance, _, _, epsilon = self.parameters = parameters

        def compute() -> tuple[ArrayLike, ArrayLike, ArrayLike]:
            deviation = np.sqrt(variance.value.astype(np.float64) + epsilon)
            return mean.value, gamma.value / deviation, beta.value

        super().__init__(x, Coefficients(parameters, parameters[:4], compute))

    def to_onnx(self, graph: OnnxGraph, *inputs: str) -> str:
        weights = (graph.floats(weight.name, weight.value) for weight in self.parameters[:4])
        epsilon, momentum = self.parameters.epsilon, self.parameters.momentum
        return graph.add(
            "BatchNormalization", *inputs, *weights, epsilon=epsilon, momentum=momentum
        )


class BatchNorm(Scaling):
    """BatchNorm in training, on the statistics of the whole batch, over all processes."""

    def __init__(self, x: Step, parameters: BatchNormParameters) -> None:
        super().__init__(x, parameters.gamma, parameters.beta)
        self.gamma, self.beta, self.running = parameters.gamma, parameters.beta, parameters[2:5]
        self.momentum, self.epsilon = parameters.momentum, parameters.epsilon

    def forward(self, builder: Builder) -> Buffer:
        assert builder.state is not None
        channels, (mean, variance, learned) = self.plane.channels, self.running
        moments = Buffer(3 * channels, batched=False, partial=True)
        self.coefficients = Buffer(4 * channels, batched=False)
        builder.pointwise("batch_norm_measure", self.inputs[0].plane, x=self.x, moments=moments)
        statistics = zeros(2 * channels)  # not in the arena, which it would split until the update
        finalize = {
            **builder.parts_of_whole_batch(moments, "merge_moments"),
            "gamma": self.gamma.value,
            "beta": self.beta.value,
            "coefficients": self.coefficients,
            "epsilon": self.epsilon,
        }
        batch = {"statistics": statistics, "channels": channels}
        builder.add(Task("finalize_stats", finalize | batch, channels))
        builder.check_finite(statistics)
        update = {
            "fault": builder.state.fault,
            "mean": mean.value,
            "variance": variance.value,
            "learned": learned.value,
            "momentum": self.momentum,
        }
        builder.add(Task("update_running_stats", update | batch, channels), builder.updating)
        builder.updated += self.running
        return self._scale(builder)

    def backward(self, builder: Builder, dy: Buffer) -> Gradients:
        channels = self.plane.channels
        sums = Buffer(2 * channels, batched=False, partial=True)
        corrections = Buffer(2 * channels, batched=False)
        passed = self._sum(builder, dy, sums)
        dgamma, dbeta = (
            builder.whole_gradient(weight) if builder.trains(weight) else None
            for weight in (self.gamma, self.beta)
        )
        arguments = {
            **builder.parts_of_whole_batch(sums),
            "coefficients": self.coefficients,
            "corrections": corrections,
            "dgamma": dgamma,
            "dbeta": dbeta,
            "channels": channels,
            "pixels": builder.batch * self.inputs[0].plane.pixels,
        }
        builder.add(Task("batch_norm_correct", arguments, channels))
        if passed:
            return self._input_gradient(builder, passed, corrections, activation=IDENTITY)
        return self._input_gradient(builder, dy, corrections)

    def _sum(self, builder: Builder, dy: Buffer, sums: Buffer) -> Buffer | None:
        """Emits the sums. Returns the gradient before the activation, if they keep it."""
        depthwise = builder.made_by("depthwise_backward", dy)
        if depthwise and depthwise.arguments["coefficients"] is self.coefficients:
            depthwise.arguments["sums"] = sums
            return dy
        # A smooth activation is dear, so it is not gone through twice.
        passed = Buffer(dy.size) if self.activation.smooth else None
        self._add(builder, "batch_norm_sums", dy=dy, sums=sums, passed=passed)
        if passed and self.plane.channels % builder.lanes == 0:
            builder.passes[-1].in_place = dy, passed
        return passed
