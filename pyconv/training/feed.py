"""The batches of a run: which samples each step takes, and how they are augmented."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data import Augment
from ..engine.runner import Batch
from ..engine.shapes import ceil_div
from ..support.arrays import centres
from ..support.validation import Pair
from .options import FitOptions
from .samples import Samples

_SHUFFLING, _AUGMENTING = 1, 2  # streams of the model's seed
_MAX_TILED_PIXELS = 1 << 22  # in a batch of tiles, whose number the user did not foresee


class Feed(NamedTuple):
    """Each batch follows from the seed and the model's counts, so a resumed run gets the same."""

    samples: Samples
    batch_size: int
    epoch_size: int
    shuffle: bool
    augment: Augment | None
    extent_of: Callable[[int], list[Pair]] | None  # of a row's labels, where crops could be void

    @property
    def batches(self) -> int:
        """The steps in an epoch."""
        return ceil_div(self.epoch_size, self.batch_size)

    def plain_images(self, rows: NDArray[np.int64]) -> NDArray[Any]:
        """Those images at the size of a batch's, with nothing left to chance."""
        images = self.samples.images
        if self.samples.tiles:
            return self.samples.cut(rows)[0]
        if self.augment and self.augment.crop:
            images = centres(images, self.augment.output_shape(images.shape[1:]))
        return images[rows]

    def rows_of(self, seed: int, epoch: int) -> Iterator[NDArray[np.int64]]:
        """Each batch's rows. Epochs are consecutive stretches of endless passes over the data."""
        rows, left = self.samples.pieces, self.epoch_size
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
        if self.samples.tiles:
            (images, objective), rows = self.samples.cut(rows), np.arange(len(rows))
        weights = objective.weights
        if self.augment is None:
            return Batch(images, objective.targets, rows[part], weights), objective.terms(rows)
        draws = partial(np.random.default_rng, [seed, _AUGMENTING, step])
        # How many pixels are ignored shows only once all the masks have moved.
        warped = part if objective.criterion.ignored is None else slice(None)
        images = images[..., None] if images.ndim == 3 else images  # grey, with no channel axis
        extents = np.array([self.extent_of(row) for row in rows]) if self.extent_of else None
        apply = partial(self.augment.apply, extents=extents)
        images, targets = apply(images, objective.targets, rows, draws(), warped)
        images = images[..., 0] if self.samples.images.ndim == 3 else images
        terms = objective._replace(targets=targets).terms(None) * len(rows) // len(targets)
        if warped is not part:
            images, targets = images[part], targets[part]
        if weights is not None and weights.ndim > 1:  # which move as a second mask would
            weights = apply(weights[..., None], weights, rows, draws(), part)[1]
        elif weights is not None:
            weights = weights[rows[part]]
        return Batch(images, targets, None, weights), terms


def _extent(labelled: NDArray[np.bool_]) -> list[Pair]:
    """The start and the end of the rows, and of the columns, that have a label."""
    lines = (np.ravel(labelled.any(axis=axis)) for axis in (1, 0))
    return [(int(line.argmax()), len(line) - int(line[::-1].argmax())) for line in lines]


def feed_for(samples: Samples, options: FitOptions) -> Feed:
    """The feed that `fit`'s arguments ask for."""
    batch_size, steps = options.batch_size, options.steps_per_epoch
    if samples.tiles:
        down, across = samples.tiles[0]
        batch_size = min(
            batch_size, max(1, _MAX_TILED_PIXELS // (len(down.pixels) * len(across.pixels)))
        )
    epoch_size = steps * batch_size if steps else len(samples.pieces)
    masks, criterion = samples.objective.targets, samples.objective.criterion
    has_void = criterion.ignored is not None and criterion.sparse and masks.ndim >= 3
    crops = has_void and options.augment and options.augment.crop
    extent_of = cache(lambda row: _extent(masks[row] != criterion.ignored)) if crops else None
    return Feed(samples, batch_size, epoch_size, options.shuffle, options.augment, extent_of)
