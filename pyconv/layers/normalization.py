"""Layers that standardise by a batch's or a sample's own statistics, and then learn a scale."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from numpy.typing import ArrayLike

from ..core.layer import Dims, Lowering, Preset, known
from ..engine import steps
from ..engine.steps import Step
from ..engine.storage import Weight
from ..support.settings import optional
from ..support.validation import FLOAT32_MAX, check_bool, check_float, check_int
from .channelwise import AlongChannels


@dataclass(eq=False, repr=False)
class _Standardizing(AlongChannels):
    _: KW_ONLY
    epsilon: float = 1e-3
    center: bool = True
    scale: bool = True

    def check_settings(self) -> None:
        super().check_settings()
        self.epsilon = check_float("epsilon", self.epsilon, 1e-30, FLOAT32_MAX)
        self.center, self.scale = check_bool("center", self.center), check_bool("scale", self.scale)

    def make_weights(self, dims: Dims) -> list[Weight]:
        channels = known(dims[-1:])
        self._gamma = Weight("gamma", channels, 1.0, learned=self.scale)
        self._beta = Weight("beta", channels, 0.0, learned=self.center)
        return [weight for weight in (self._gamma, self._beta) if weight.learned]


@dataclass(eq=False, repr=False)
class BatchNormalization(_Standardizing):
    """y = gamma * (x - mean) / √(variance + epsilon) + beta, for each channel.

    Training uses each batch's own mean and variance, and keeps running averages for prediction.
    A frozen layer always uses the running ones. `scale` and `center` turn gamma and beta on.
    """

    axis: int = optional(-1)
    _: KW_ONLY
    momentum: float = 0.9

    preset = Preset("Batch normalization")

    def check_settings(self) -> None:
        self.momentum = check_float("momentum", self.momentum, 0, 1)
        super().check_settings()

    def make_weights(self, dims: Dims) -> list[Weight]:
        learned, channels = super().make_weights(dims), known(dims[-1:])
        mean = Weight("moving_mean", channels, 0.0, learned=False)
        variance = Weight("moving_variance", channels, 1.0, learned=False)
        earned = Weight("earned", (), 0.0, learned=False)  # the starting 0 and 1 count for nothing
        self._parameters = steps.BatchNormParameters(
            self._gamma, self._beta, mean, variance, earned, self.momentum, self.epsilon
        )
        return [*learned, mean, variance]

    @property
    def state(self) -> list[Weight]:
        return [*self.weights, self._parameters.earned] if self.weights else []

    def assignments(self, arrays: Sequence[ArrayLike]) -> list[tuple[Weight, ArrayLike]]:
        given = super().assignments(arrays)
        return given and [*given, (self._parameters.earned, 1.0)]

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        kind = steps.BatchNorm if lowering.training and self.trainable else steps.RunningBatchNorm
        return kind(inputs[0], self._parameters)


@dataclass(eq=False, repr=False)
class LayerNormalization(_Standardizing):
    """As `BatchNormalization`, with the mean and variance of each pixel's own channels."""

    axis: int = -1

    preset = Preset("Layer normalization")

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        return steps.LayerNorm(inputs[0], self._gamma, self._beta, self.epsilon)


@dataclass(eq=False, repr=False)
class GroupNormalization(_Standardizing):
    """As `BatchNormalization`, with the mean and variance of each sample's groups of channels.

    With `groups=-1` each channel is a group, which is instance normalisation.
    """

    groups: int = 32
    axis: int = -1

    preset = Preset("Group normalization", groups=-1)

    def check_settings(self) -> None:
        super().check_settings()
        self.groups = check_int("groups", self.groups, -1) or check_int("groups", 0)

    def output_dims(self, *inputs: Dims) -> Dims:
        if known(inputs[0][-1:])[0] % self.groups:
            raise ValueError(
                f"its channels do not fall into {self.groups} equal groups. Give a `groups` that "
                "divides them, or -1 for one group each."
            )
        return super().output_dims(*inputs)

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        groups = self.groups if self.groups > 0 else inputs[0].plane.channels
        return steps.GroupNorm(inputs[0], self._gamma, self._beta, self.epsilon, groups)
