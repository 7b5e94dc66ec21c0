"""Scores a model on checked samples."""

from collections.abc import Iterator

import numpy as np

from ..core.batches import batches_of
from ..core.head import last_activation, target_scale
from ..core.layer import known
from ..core.trainable import TrainableNetwork
from ..engine.runner import Batch
from ..metrics import Evaluation
from .distributed import Team
from .objective import Objective
from .samples import Samples
from .tallies import ClassTally, NumberTally, TagTally

_ALONE = Team()


def _batches(samples: Samples, batch_size: int | None) -> Iterator[Batch]:
    """The samples with their targets."""
    if samples.tiles:
        for piece in samples.pieces:
            yield Batch(*samples.cut(piece[None]), np.zeros(1, np.int64))
    else:
        for _, batch in batches_of(samples.images, samples.rows, batch_size):
            yield batch._replace(targets=samples.objective.targets)


def _tally_for(
    model: TrainableNetwork, objective: Objective, row: int, terms: int
) -> ClassTally | TagTally | NumberTally:
    (units,) = known(model.output.dims[-1:])
    threshold = 0.0 if last_activation(model) == "linear" else 0.5
    if objective.task == "numbers":
        return NumberTally(objective.targets[row].reshape(-1, units)[0], target_scale(model))
    if objective.task == "tags":
        return TagTally(units, threshold, terms)
    return ClassTally(units, threshold, objective.criterion.sparse)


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
    terms = max(1, objective.terms(samples.rows))
    tally = _tally_for(model, objective, samples.rows[0], terms)
    sums = np.zeros(2)
    mine = samples._replace(rows=samples.rows[team.shard(len(samples.rows))])
    batches = _batches(mine, batch_size)
    if verbose:
        from ..support.terminal import tracked

        batches = tracked(batches, "Evaluating", len(mine.pieces), lambda batch: batch.size)
    for batch in batches:
        assert batch.targets is not None
        targets = batch.targets[batch.samples].reshape(-1, 1 if sparse else units)
        with model.lock:
            flat, totals = model.runner.evaluate(batch, criterion, 1 / terms)
            sums += totals
            outputs = flat.reshape(-1, units)
            if ignored is not None:
                counted = targets[:, 0] != ignored if sparse else ~np.isnan(targets[:, 0])
                outputs, targets = outputs.compress(counted, 0), targets.compress(counted, 0)
            tally.add(outputs, targets)
    team.add_up(sums)
    loss, right = sums.tolist()
    accuracy = right / terms if objective.has_accuracy else None
    names, per_pixel = model.class_names, len(model.output.dims) == 3
    return tally.result(team, loss=loss, accuracy=accuracy, class_names=names, per_pixel=per_pixel)
