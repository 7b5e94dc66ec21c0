"""Gathers scores batch by batch, in the way that fits each task."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..metrics import Evaluation, NumberEvaluation, TagEvaluation, area_under_roc, classes_of
from .distributed import Team

_MAX_CONFUSED_CLASSES = 4096  # the matrix grows with their square
_MAX_RANKED = 1 << 24  # outputs kept for the AUC; of more, an even sample


class ClassTally:
    """Counts each pair of true and predicted class. Rows are samples or pixels, as in all three."""

    def __init__(self, units: int, threshold: float, sparse: bool) -> None:
        classes, self.threshold, self.sparse = max(2, units), threshold, sparse
        few = classes <= _MAX_CONFUSED_CLASSES
        self.counts = np.zeros((classes, classes), np.int64) if few else None

    def add(self, outputs: NDArray[Any], targets: NDArray[Any]) -> None:
        """Takes in a batch."""
        if self.counts is not None:
            true = targets[:, 0].astype(np.int64) if self.sparse else classes_of(targets)
            cells = true * len(self.counts) + classes_of(outputs, self.threshold)
            np.add.at(self.counts.reshape(-1), cells, 1)

    def result(self, team: Team, **common: Any) -> Evaluation:
        """The scores over the whole team's batches."""
        if self.counts is not None:
            team.add_up(self.counts)
        return Evaluation(counts=self.counts, **common)


class TagTally:
    """Counts each tag's hits, and keeps the outputs to rank them."""

    def __init__(self, units: int, threshold: float, rows: int) -> None:
        self.threshold, self.step = threshold, 1 + rows * units // _MAX_RANKED
        self.counts = np.zeros((3, units), np.int64)
        self.kept = [(np.empty((0, units), np.float32), np.empty((0, units), np.bool_))]

    def add(self, outputs: NDArray[Any], targets: NDArray[Any]) -> None:
        """Takes in a batch."""
        true, predicted = targets > 0.5, outputs > self.threshold
        self.counts += [each.sum(axis=0) for each in (true & predicted, true, predicted)]
        self.kept.append((outputs[:: self.step].copy(), true[:: self.step].copy()))

    def result(self, team: Team, **common: Any) -> Evaluation:
        """The scores over the whole team's batches."""
        team.add_up(self.counts)
        pairs = [pair for kept in team.gather(self.kept) for pair in kept]
        outputs, true = (np.concatenate(parts).T for parts in zip(*pairs, strict=True))
        auc = np.array(list(map(area_under_roc, outputs, true)))
        return TagEvaluation(tag_counts=self.counts, auc=auc, **common)


class NumberTally:
    """Sums each target's errors. `unit` is that of the loss, if it is not the targets' own."""

    def __init__(self, first: NDArray[Any], unit: tuple[Any, Any] | None) -> None:
        # Measured from one of the targets, their variance survives a large mean.
        self.pivot, self.unit = np.nan_to_num(first.astype(np.float64)), unit
        self.sums = np.zeros((5, len(first)))

    def add(self, outputs: NDArray[Any], targets: NDArray[Any]) -> None:
        """Takes in a batch."""
        # A row for each target, so that each sum runs along contiguous memory.
        errors, true = (np.array(x.T, np.float64, order="C") for x in (outputs, targets))
        if self.unit:
            errors = ((errors.T - self.unit[1]) / self.unit[0]).T
        errors -= true
        true -= self.pivot[:, None]
        self.sums[0] += len(outputs)
        self.sums[1:3] += np.einsum("ij,ij->i", errors, errors), np.abs(errors).sum(axis=1)
        self.sums[3:] += true.sum(axis=1), np.einsum("ij,ij->i", true, true)

    def result(self, team: Team, **common: Any) -> Evaluation:
        """The scores over the whole team's batches."""
        team.add_up(self.sums)
        squared, absolute, mean, square = self.sums[1:] / np.maximum(self.sums[0], 1)
        variance = square - mean**2
        r2 = 1 - squared / np.where(variance > 0, variance, np.nan)
        if self.unit:
            common["loss"], absolute = float(squared.mean()), absolute * np.abs(self.unit[0])
        return NumberEvaluation(mae=absolute, r2=r2, **common)
