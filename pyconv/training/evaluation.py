"""Scores a model on checked samples."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from ..engine.runner import Batch
from ..inference.tiling import tiles_over
from ..metrics import Evaluation, classes_of
from .distributed import Team
from .objective import last_activation
from .samples import Samples

if TYPE_CHECKING:
    from ..models.model import Model

_MAX_CONFUSED_CLASSES = 4096  # the matrix grows with their square
_ALONE = Team()


def _batches(
    model: Model, samples: Samples, batch_size: int | None, ignored: int
) -> Iterator[Batch]:
    """The samples with their targets. In tiles, pixels outside a core get the `ignored` label."""
    images, rows, objective, _, size = samples
    if size is None:
        for _, batch in model.batches(images, rows, batch_size):
            yield batch._replace(targets=objective.targets)
        return
    for row, tile in product(rows, tiles_over(images.shape[1:], size)):
        mask = np.full(size, ignored, np.int32)
        mask[tile.core] = objective.targets[row].reshape(images.shape[1:3])[tile.place]
        yield Batch(tile.cut(images[row]), mask[None], np.zeros(1, np.int64))


def evaluate(
    model: Model, samples: Samples, batch_size: int | None, verbose: int = 0, team: Team = _ALONE
) -> Evaluation:
    """The mean loss and the scores over all the samples. A team shares the work."""
    objective, shape = samples.objective, samples.images.shape[1:]
    criterion = objective.criterion
    if samples.tile and criterion.ignored is None:
        criterion = criterion._replace(ignored=-1)
    sparse, ignored = criterion.sparse, criterion.ignored
    dims = model.output_dims((*samples.tile, shape[2]) if samples.tile else shape)
    classes, terms = max(2, dims[-1]), max(1, objective.terms(samples.rows))
    threshold = 0.0 if last_activation(model) == "linear" else 0.5
    confused = objective.has_classes and classes <= _MAX_CONFUSED_CLASSES
    counts = np.zeros((classes, classes), np.int64) if confused else None
    sums = np.zeros(2)
    mine = samples._replace(rows=samples.rows[team.shard(len(samples.rows))])
    batches = _batches(model, mine, batch_size, ignored or 0)
    if verbose:
        from ..support.terminal import tracked

        each = len(tiles_over(shape, samples.tile)) if samples.tile else 1
        batches = tracked(batches, "Evaluating", each * len(mine.rows), lambda batch: batch.size)
    for batch in batches:
        with model.lock:
            outputs, totals = model.runner.evaluate(batch, criterion, 1 / terms)
            sums += totals
            if counts is None:
                continue
            predicted = classes_of(outputs.reshape(-1, dims[-1]), threshold)
        assert batch.targets is not None
        targets = batch.targets[batch.samples]
        true = (targets.astype(np.int64) if sparse else classes_of(targets)).ravel()
        cells = true * classes + predicted
        np.add.at(counts.reshape(-1), cells if ignored is None else cells[true != ignored], 1)
    team.add_up(sums)
    if counts is not None:
        team.add_up(counts)
    loss, right = sums.tolist()
    accuracy = right / terms if objective.has_accuracy else None
    return Evaluation(loss, accuracy, counts, model.class_names, per_pixel=len(dims) == 3)
