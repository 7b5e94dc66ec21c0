"""Scores a model on checked samples."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..metrics import Evaluation, classes_of
from .objective import last_activation
from .samples import Samples

if TYPE_CHECKING:
    from ..model import Model

_MOST_CONFUSED_CLASSES = 4096  # the matrix grows with their square


def evaluate(
    model: Model, samples: Samples, batch_size: int | None, verbose: int = 0
) -> Evaluation:
    """The mean loss and the scores over all the samples."""
    objective, (_, sparse, ignored, _) = samples.objective, samples.objective.criterion
    dims = model.output_dims(samples.images.shape[1:])
    classes, terms = max(2, dims[-1]), max(1, objective.terms(samples.rows))
    threshold = 0.0 if last_activation(model) == "linear" else 0.5
    confused = objective.has_classes and classes <= _MOST_CONFUSED_CLASSES
    counts = np.zeros((classes, classes), np.int64) if confused else None
    loss = right = 0.0
    batches = model.batches(samples.images, samples.rows, batch_size)
    if verbose:
        from ..terminal import tracked

        batches = tracked(batches, "Evaluating", len(samples.rows), lambda item: item[1].size)
    for _, batch in batches:
        with model.lock:
            labelled = batch._replace(targets=objective.targets)
            outputs, totals = model.runner.evaluate(labelled, objective.criterion, 1 / terms)
            loss, right = loss + float(totals[0]), right + float(totals[1])
            if counts is None:
                continue
            predicted = classes_of(outputs.reshape(-1, dims[-1]), threshold)
        targets = objective.targets[batch.samples]
        true = (targets.astype(np.int64) if sparse else classes_of(targets)).ravel()
        cells = true * classes + predicted
        np.add.at(counts.reshape(-1), cells if ignored is None else cells[true != ignored], 1)
    accuracy = right / terms if objective.has_accuracy else None
    return Evaluation(loss, accuracy, counts, model.class_names, per_pixel=len(dims) == 3)
