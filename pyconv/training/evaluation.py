"""Scores a model on checked samples."""

from collections.abc import Iterator

import numpy as np

from ..core.batches import batches_of
from ..core.head import last_activation
from ..core.layer import known
from ..core.trainable import TrainableNetwork
from ..engine.runner import Batch
from ..metrics import Evaluation, classes_of
from .distributed import Team
from .samples import Samples

_MAX_CONFUSED_CLASSES = 4096  # the matrix grows with their square
_ALONE = Team()


def _batches(samples: Samples, batch_size: int | None) -> Iterator[Batch]:
    """The samples with their targets."""
    if samples.tiles:
        for piece in samples.pieces:
            yield Batch(*samples.cut(piece[None]), np.zeros(1, np.int64))
    else:
        for _, batch in batches_of(samples.images, samples.rows, batch_size):
            yield batch._replace(targets=samples.objective.targets)


def evaluate(
    model: TrainableNetwork,
    samples: Samples,
    batch_size: int | None,
    verbose: int = 0,
    team: Team = _ALONE,
) -> Evaluation:
    """The mean loss and the scores over all the samples. A team shares the work."""
    objective, criterion = samples.objective, samples.objective.criterion
    sparse, ignored, (units,) = criterion.sparse, criterion.ignored, known(model.output.dims[-1:])
    classes, terms = max(2, units), max(1, objective.terms(samples.rows))
    threshold = 0.0 if last_activation(model) == "linear" else 0.5
    confused = objective.has_classes and classes <= _MAX_CONFUSED_CLASSES
    counts = np.zeros((classes, classes), np.int64) if confused else None
    sums = np.zeros(2)
    mine = samples._replace(rows=samples.rows[team.shard(len(samples.rows))])
    batches = _batches(mine, batch_size)
    if verbose:
        from ..support.terminal import tracked

        batches = tracked(batches, "Evaluating", len(mine.pieces), lambda batch: batch.size)
    for batch in batches:
        with model.lock:
            outputs, totals = model.runner.evaluate(batch, criterion, 1 / terms)
            sums += totals
            if counts is None:
                continue
            predicted = classes_of(outputs.reshape(-1, units), threshold)
        assert batch.targets is not None
        targets = batch.targets[batch.samples]
        true = (targets.astype(np.int64) if sparse else classes_of(targets)).ravel()
        counted = targets != ignored if sparse else ~np.isnan(targets[..., 0])
        cells = true * classes + predicted
        np.add.at(counts.reshape(-1), cells if ignored is None else cells[counted.ravel()], 1)
    team.add_up(sums)
    if counts is not None:
        team.add_up(counts)
    loss, right = sums.tolist()
    accuracy = right / terms if objective.has_accuracy else None
    return Evaluation(
        loss, accuracy, counts, model.class_names, per_pixel=len(model.output.dims) == 3
    )
