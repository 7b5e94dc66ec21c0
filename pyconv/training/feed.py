"""The batches of a run: which samples each step takes, and how they are augmented."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.runner import Batch
from .samples import Samples

if TYPE_CHECKING:
    from ..data import Augment

_SHUFFLING, _AUGMENTING = 1, 2  # streams of the model's seed


class Feed(NamedTuple):
    """Each batch follows from the seed and the model's counts, so a resumed run gets the same."""

    samples: Samples
    batch_size: int
    epoch_size: int
    shuffle: bool
    augment: Augment | None

    def rows_of(self, seed: int, epoch: int) -> Iterator[NDArray[np.int64]]:
        """Each batch's rows. Epochs are consecutive stretches of endless passes over the data."""
        rows, left = self.samples.rows, self.epoch_size
        lap, skipped = divmod(epoch * left, len(rows))
        order = rows[:0]
        while left:
            size = min(left, self.batch_size)
            laps, held = [order], len(order)
            while held < size:
                random = np.random.default_rng([seed, _SHUFFLING, lap])
                laps.append((random.permutation(rows) if self.shuffle else rows)[skipped:])
                lap, skipped, held = lap + 1, 0, held + len(laps[-1])
            if len(laps) > 1:
                order = np.concatenate(laps)
            yield order[:size]
            order, left = order[size:], left - size

    def batch(self, rows: NDArray[np.int64], seed: int, step: int) -> tuple[Batch, int]:
        """Those rows as that step sees them, and how many samples or pixels its loss averages."""
        images, objective = self.samples.images, self.samples.objective
        if self.augment is not None:
            random = np.random.default_rng([seed, _AUGMENTING, step])
            images, targets = self.augment.apply(images, objective.targets, rows, random)
            objective, rows = objective._replace(targets=targets), np.arange(len(rows))
        return Batch(images, objective.targets, rows), objective.terms(rows)
