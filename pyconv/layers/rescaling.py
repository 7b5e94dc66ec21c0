"""Layers that shift and scale each channel by constants."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..core.layer import Dims, Layer, Lowering, known
from ..engine import steps
from ..engine.steps import Coefficients, Step
from ..engine.storage import Weight
from ..support.arrays import value_range
from ..support.settings import optional
from ..support.validation import FLOAT32_MAX, as_real_array, check_float
from .channelwise import AlongChannels

PerChannel = float | Sequence[float]

_ADAPTED_FLOATS = 1 << 18  # measured at a time


def _per_channel(name: str, value: Any, least: float = -FLOAT32_MAX) -> float | tuple[float, ...]:
    if np.ndim(value) == 0:
        return check_float(name, np.asarray(value).item(), least, FLOAT32_MAX)
    items = as_real_array(name, value).ravel().tolist()
    return tuple(check_float(name, item, least, FLOAT32_MAX) for item in items)


def _check_channels(dims: Dims, **settings: PerChannel | None) -> Dims:
    for name, value in settings.items():
        if isinstance(value, tuple) and len(value) not in (1, dims[-1]):
            raise ValueError(
                f"its {name} has {len(value)} values. Give one, or one for each channel."
            )
    return dims


@dataclass(eq=False, repr=False)
class Rescaling(Layer):
    """y = x * scale + offset. Each is a number, or one for each channel."""

    scale: PerChannel
    offset: PerChannel = 0.0

    def check_settings(self) -> None:
        self.scale, self.offset = (
            _per_channel("scale", self.scale),
            _per_channel("offset", self.offset),
        )

    def output_dims(self, *inputs: Dims) -> Dims:
        return _check_channels(inputs[0], scale=self.scale, offset=self.offset)

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        return steps.Scale(inputs[0], Coefficients(self, [], lambda: (0, self.scale, self.offset)))


@dataclass(eq=False, repr=False)
class Normalization(AlongChannels):
    """y = (x - mean) / √variance, for each channel.

    Without `mean` and `variance` it measures them on the training data when training first starts,
    and its weights are mean, variance and count. Training never changes them afterwards.
    """

    axis: int = optional(-1)
    _: KW_ONLY
    mean: PerChannel | None = None
    variance: PerChannel | None = None

    def check_settings(self) -> None:
        super().check_settings()
        if (self.mean is None) != (self.variance is None):
            raise ValueError("Only one of mean and variance was given. Give both, or neither.")
        if self.mean is not None:
            self.mean = _per_channel("mean", self.mean)
            self.variance = _per_channel("variance", self.variance, 0)

    def output_dims(self, *inputs: Dims) -> Dims:
        return _check_channels(super().output_dims(*inputs), mean=self.mean, variance=self.variance)

    def make_weights(self, dims: Dims) -> list[Weight]:
        if self.mean is not None:
            return []
        channels = known(dims[-1:])
        starts = [("mean", channels, 0.0), ("variance", channels, 1.0), ("count", (), 0.0)]
        return [Weight(name, shape, start, learned=False) for name, shape, start in starts]

    @property
    def is_unset(self) -> bool:
        """Whether it still holds its starting values, and so would adapt."""
        if not self.weights:
            return False
        mean, variance, count = (weight.value for weight in self.weights)
        return bool(count == 0 and not mean.any() and (variance == 1).all())

    def statistics(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The mean, and the deviation that it divides by."""
        given: list[Any] = [weight.value for weight in self.weights[:2]] or [
            self.mean,
            self.variance,
        ]
        mean, variance = (np.array(values, np.float64) for values in given)
        return mean, np.maximum(np.sqrt(variance), 1e-7)

    def adapt(self, data: ArrayLike) -> None:
        """Measures the statistics on samples as this layer would receive them."""
        samples = as_real_array("The data", data)
        if self.mean is not None:
            raise ValueError("This Normalization was given its mean, so it cannot adapt.")
        if samples.ndim == 0 or samples.size == 0:
            raise ValueError(f"The data has shape {samples.shape}; expected a batch of samples.")
        value_range(samples, None, "the data")
        if not self.weights:
            self._build(samples.shape[1:] or (1,))
        channels = self.weights[0].size
        if samples.shape[-1] != channels and channels > 1:
            raise ValueError(
                f"The data has shape {samples.shape}; expected {channels} channels, last."
            )
        step = max(1, _ADAPTED_FLOATS // samples[0].size)
        self.adapt_to(samples[start : start + step] for start in range(0, len(samples), step))

    def adapt_to(self, batches: Iterable[NDArray[Any]]) -> None:
        """As `adapt`, on an iterable of batches."""
        channels = self.weights[0].size
        count, pivot, sums = 0, None, np.zeros((2, channels))
        for batch in batches:
            # Channels first, so that each sum runs along contiguous memory.
            values = np.array(batch.reshape(-1, channels).T, np.float64, order="C")
            pivot = values.mean(axis=1) if pivot is None else pivot
            values -= pivot[:, None]
            count += values.shape[1]
            sums += values.sum(axis=1), np.einsum("ij,ij->i", values, values)
        offset, square = sums / count
        variance = square - offset**2
        # A constant channel has no scale. Dividing by almost nothing would blow up any change.
        self.set_weights([pivot + offset, np.where(variance > 0, variance, 1), count])

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        def compute() -> tuple[ArrayLike, ArrayLike, ArrayLike]:
            mean, deviation = self.statistics()
            return mean, 1 / deviation, 0

        return steps.Scale(inputs[0], Coefficients(self, self.weights, compute))
