"""The batches of a run: which samples each step takes, and how they are augmented."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data import Augment
from ..engine.runner import Batch
from .samples import Samples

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

    def batch(
        self, rows: NDArray[np.int64], seed: int, step: int, part: slice = slice(None)
    ) -> tuple[Batch, int]:
        """A part of that step's batch, and how many samples or pixels the whole one averages."""
        images, objective = self.samples.images, self.samples.objective
        if self.augment is None:
            return Batch(images, objective.targets, rows[part]), objective.terms(rows)
        random = np.random.default_rng([seed, _AUGMENTING, step])
        # How many pixels are ignored shows only once all the masks have moved.
        warped = part if objective.criterion.ignored is None else slice(None)
        images = images[..., None] if images.ndim == 3 else images  # grey, with no channel axis
        images, targets = self.augment.apply(images, objective.targets, rows, random, warped)
        images = images[..., 0] if self.samples.images.ndim == 3 else images
        terms = objective._replace(targets=targets).terms(None) * len(rows) // len(targets)
        if warped is not part:
            images, targets = images[part], targets[part]
        return Batch(images, targets), terms
