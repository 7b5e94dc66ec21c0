"""Losses. Each works on whole samples and on pixels alike, and averages over them.

Cross-entropies are always computed from logits, whatever the last layer is. `from_logits` may be
left out; if given, it is checked against that layer. Labels equal to `ignore_class` count for
nothing.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

from .support.settings import optional
from .support.validation import FLOAT32_MAX, check_bool, check_choice, check_float, check_int

_EXACT_LABELS = 1 << 24  # labels travel as float32


@dataclass(frozen=True, kw_only=True)
class Loss:
    """The base of all losses."""

    ignore_class: int | None = None

    name: ClassVar[str]
    kernel: ClassVar[str]

    def __post_init__(self) -> None:
        if self.ignore_class is not None:
            label = check_int("ignore_class", self.ignore_class, -_EXACT_LABELS, _EXACT_LABELS)
            object.__setattr__(self, "ignore_class", label)


@dataclass(frozen=True, kw_only=True)
class Crossentropy(Loss):
    """The base of the cross-entropies.

    `label_smoothing` is the share of each target that is spread evenly over all the answers.
    """

    from_logits: bool | None = None
    label_smoothing: float = optional(0.0)

    activation: ClassVar[str]  # the one that turns its logits into probabilities

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.from_logits is not None:
            check_bool("from_logits", self.from_logits)
        vars(self)["label_smoothing"] = check_float("label_smoothing", self.label_smoothing, 0, 1)


@dataclass(frozen=True, kw_only=True)
class CategoricalCrossentropy(Crossentropy):
    """-Σ target · log softmax(logits). Labels may be class numbers, one-hot rows or soft rows."""

    name = "categorical_crossentropy"
    kernel = "softmax_crossentropy"
    activation = "softmax"


@dataclass(frozen=True, kw_only=True)
class SparseCategoricalCrossentropy(CategoricalCrossentropy):
    """The same loss as `CategoricalCrossentropy`, under Keras's name for class numbers."""

    name = "sparse_categorical_crossentropy"


@dataclass(frozen=True, kw_only=True)
class BinaryCrossentropy(Crossentropy):
    """The mean cross-entropy of one yes-or-no question for each output."""

    name = kernel = "binary_crossentropy"
    activation = "sigmoid"


@dataclass(frozen=True, kw_only=True)
class Regression(Loss):
    """The base of the losses that compare the outputs themselves with numbers."""


@dataclass(frozen=True, kw_only=True)
class MeanSquaredError(Regression):
    """The mean of (output - target)²."""

    name = "mse"
    kernel = "squared_error"


@dataclass(frozen=True, kw_only=True)
class MeanAbsoluteError(Regression):
    """The mean of |output - target|."""

    name = "mae"
    kernel = "absolute_error"


@dataclass(frozen=True)
class Huber(Regression):
    """The mean of error² / 2 for errors up to `delta`, beyond which it goes on in a line."""

    delta: float = 1.0

    name = kernel = "huber"

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self)["delta"] = check_float("delta", self.delta, 0, FLOAT32_MAX, positive=True)


@dataclass(frozen=True, kw_only=True)
class Dice(Loss):
    """1 - the mean over classes of 2 Σ p·t / (Σ p + Σ t), with the sums over the whole batch.

    One output stands for two classes. Class weights make the mean a weighted one.
    """

    name = kernel = "dice"


BY_NAME: dict[str, type[Loss]] = {
    loss.name: loss
    for loss in (
        SparseCategoricalCrossentropy,
        CategoricalCrossentropy,
        BinaryCrossentropy,
        MeanSquaredError,
        MeanAbsoluteError,
        Huber,
        Dice,
    )
}
_LONG_NAMES = {"mean_squared_error": "mse", "mean_absolute_error": "mae"}


def get(loss: Any) -> Loss:
    """A loss from its name, or the loss itself."""
    if isinstance(loss, Loss) and hasattr(loss, "kernel"):
        return loss
    if not isinstance(loss, str):
        raise TypeError(
            f"loss is {loss!r}; expected a name such as 'mse', or an object such as "
            "pyconv.losses.Dice(). Losses are native kernels, so a function cannot be one."
        )
    return BY_NAME[check_choice("loss", _LONG_NAMES.get(loss, loss), BY_NAME)]()
