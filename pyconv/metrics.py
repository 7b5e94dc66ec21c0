"""Scores of a model on some data."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

NAMES = ("accuracy", "iou", "dice")
TASKS = ("classes", "tags", "numbers", "masks")
COLUMN_TASKS = ("tags", "numbers")  # those whose labels have a named column for each output


def classes_of(outputs: NDArray[Any], threshold: float = 0.5) -> NDArray[np.int64]:
    """The likeliest class along the last axis; one output means class 1 above `threshold`."""
    if outputs.shape[-1] == 1:
        return (outputs[..., 0] > threshold).astype(np.int64)
    return np.asarray(outputs.argmax(axis=-1), np.int64)


def balanced_weights(counts: NDArray[Any]) -> NDArray[np.float64]:
    """A weight for each class, with which all that occur count equally and the mean stays 1."""
    return np.asarray(counts.sum() / np.count_nonzero(counts) / np.maximum(counts, 1), np.float64)


def _ratio(part: NDArray[Any], whole: NDArray[Any]) -> NDArray[np.float64]:
    return np.where(whole > 0, part / np.maximum(whole, 1), np.nan)


def _mean(values: NDArray[Any]) -> float:
    """The mean of those that are not NaN."""
    return float(np.nan if np.isnan(values).all() else np.nanmean(values))


def area_under_roc(scores: NDArray[Any], true: NDArray[np.bool_]) -> float:
    """The chance that a positive scores above a negative, where a tie counts half."""
    positives, negatives = np.sort(scores[true]), np.sort(scores[~true])
    if not (positives.size and negatives.size):
        return float("nan")
    below = negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")
    return float(below.mean() / (2 * negatives.size))


@dataclass(frozen=True, eq=False)
class Evaluation:
    """What `evaluate` found. It unpacks and indexes as `loss, accuracy`.

    Per-class scores pool all samples, or all pixels. A score that would be 0/0 is NaN, and means
    leave it out. Tags give a `TagEvaluation`, and regression a `NumberEvaluation`.
    """

    loss: float
    accuracy: float | None
    counts: NDArray[np.int64] | None = None
    class_names: list[str] | None = None
    per_pixel: bool = False

    def __iter__(self) -> Iterator[Any]:
        return iter((self.loss, self.accuracy))

    def __len__(self) -> int:
        return 2

    def __getitem__(self, index: int | slice) -> Any:
        return list(self)[index]

    def __repr__(self) -> str:
        return (
            f"Evaluation({', '.join(f'{key}={value:.4g}' for key, value in self.logs().items())})"
        )

    def logs(self) -> dict[str, float]:
        """The headline scores, under the keys of a training history."""
        logs = {"loss": self.loss} | ({} if self.accuracy is None else {"accuracy": self.accuracy})
        if self.per_pixel and self.counts is not None and self.counts.any():
            logs |= {"iou": self.mean_iou, "dice": self.mean_dice}
        return logs

    @property
    def confusion_matrix(self) -> NDArray[np.int64]:
        """Counts, with a row for each true class and a column for each predicted one."""
        if self.counts is None:
            raise AttributeError(
                "Only data with one class for each sample or pixel has class scores."
            )
        return self.counts

    def _totals(self) -> NDArray[np.int64]:
        """Three rows: each class's right predictions, its members, and all its predictions."""
        matrix = self.confusion_matrix
        return np.array([matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)])

    @property
    def support(self) -> NDArray[np.int64]:
        """How many samples or pixels each class has."""
        return np.asarray(self._totals()[1])

    @property
    def baseline(self) -> float:
        """The accuracy of always answering the commonest class."""
        return float(self.support.max() / max(1, self.confusion_matrix.sum()))

    @property
    def precision(self) -> NDArray[np.float64]:
        """For each class, the share of its predictions that are right."""
        right, _, predicted = self._totals()
        return _ratio(right, predicted)

    @property
    def recall(self) -> NDArray[np.float64]:
        """For each class, the share of its members that are found."""
        right, true, _ = self._totals()
        return _ratio(right, true)

    @property
    def dice(self) -> NDArray[np.float64]:
        """For each class, twice the overlap over the sum of the true and the predicted size."""
        right, true, predicted = self._totals()
        return _ratio(2 * right, true + predicted)

    @property
    def f1(self) -> NDArray[np.float64]:
        """The harmonic mean of precision and recall: the same number as `dice`."""
        return self.dice

    @property
    def iou(self) -> NDArray[np.float64]:
        """For each class, the overlap of truth and prediction over their union."""
        return self.dice / (2 - self.dice)

    @property
    def mean_iou(self) -> float:
        """The mean of `iou` over the classes that occur."""
        return float(np.nanmean(self.iou))

    @property
    def mean_dice(self) -> float:
        """The mean of `dice` over the classes that occur."""
        return float(np.nanmean(self.dice))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TagEvaluation(Evaluation):
    """The scores of several labels at once. A tag counts as predicted above a probability of 0.5.

    `accuracy` is None unless `compile` asked for it: never predicting a rare tag scores high.

    Attributes:
        auc: For each tag, the area under its ROC curve. Chance is 0.5.
    """

    tag_counts: NDArray[np.int64]
    auc: NDArray[np.float64]

    def _totals(self) -> NDArray[np.int64]:
        return self.tag_counts

    def logs(self) -> dict[str, float]:
        """The loss, and the means over the tags."""
        return super().logs() | {"auc": _mean(self.auc), "f1": _mean(self.f1)}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NumberEvaluation(Evaluation):
    """The scores of a regression. In an image, each channel is one target.

    Attributes:
        mae: For each target, the mean absolute error in its own units.
        r2: For each target, the share of its variance that is explained. Its mean would score 0.
    """

    mae: NDArray[np.float64]
    r2: NDArray[np.float64]

    def logs(self) -> dict[str, float]:
        """The loss, and the means over the targets."""
        return super().logs() | {"mae": _mean(self.mae), "r2": _mean(self.r2)}
