"""The loss and accuracy of a run, in bounded memory."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyconv import Progress

COLUMNS = ("step", "loss", "smoothed_loss", "accuracy", "smoothed_accuracy")
STEP, LOSS, SMOOTHED_LOSS, ACCURACY, SMOOTHED_ACCURACY = range(len(COLUMNS))
_CAPACITY = 1 << 15
_SMOOTHING = 0.08


class Epoch(NamedTuple):
    """The scores at the end of an epoch, under Keras's keys."""

    step: int
    logs: dict[str, float]


class Curve:
    """One thread appends while others read `batches`, `epochs` and `rates`.

    `batches` has the `COLUMNS`, and a row for each batch until it is full. From then on it keeps
    every second batch, then every fourth. `rates` holds (step, learning rate from there on).
    """

    def __init__(self, name: str, step: int, learning_rate: float) -> None:
        self.name = name
        self.batches: NDArray[np.float64] = np.empty((0, len(COLUMNS)))
        self.epochs: tuple[Epoch, ...] = ()
        self.rates: tuple[tuple[int, float], ...] = ((step, learning_rate),)
        self._rows = np.empty((_CAPACITY, len(COLUMNS)))
        self._every = 1
        self._seen = 0
        self._smoothed = (0.0, 0.0)

    def add(self, progress: Progress) -> None:
        """Record one batch."""
        accuracy = np.nan if progress.accuracy is None else progress.accuracy
        self._seen += 1
        weight = max(_SMOOTHING, 6 / (self._seen + 5))  # follows closely while the loss falls fast
        loss, hits = self._smoothed
        loss, hits = loss + weight * (progress.loss - loss), hits + weight * (accuracy - hits)
        self._smoothed = (loss, hits)
        if progress.ends_epoch:
            self.epochs += (Epoch(progress.step, dict(progress.logs)),)
        if self._seen % self._every:
            return
        count = len(self.batches) + 1
        self._rows[count - 1] = (progress.step, progress.loss, loss, accuracy, hits)
        if count == _CAPACITY:
            self._rows = np.resize(self._rows[1::2], self._rows.shape)  # readers keep the old one
            self._every, count = self._every * 2, count // 2
        self.batches = self._rows[:count]

    def until(self, step: int, name: str) -> "Curve":
        """A new curve that starts as this one was at `step`."""
        curve = Curve(name, *self.rates[0])
        curve.rates += tuple(change for change in self.rates[1:] if change[0] < step)
        curve.epochs = tuple(epoch for epoch in self.epochs if epoch.step <= step)
        batches = self.batches
        kept = batches[batches[:, STEP] <= step]
        if len(kept):
            curve._rows[: len(kept)] = kept
            curve.batches = curve._rows[: len(kept)]
            curve._every, curve._seen = self._every, len(kept) * self._every
            curve._smoothed = (kept[-1, SMOOTHED_LOSS], kept[-1, SMOOTHED_ACCURACY])
        return curve
