"""A model's answer for every image of a set, to find the ones that it gets wrong."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.head import task_of
from ..core.trainable import TrainableNetwork
from ..data import Dataset
from ..inference import predict
from ..inference.input_checks import check_scale
from ..inference.matching import check_scorable, matched, with_scaled_images
from ..inference.tiling import labels_pixels
from ..metrics import COLUMN_TASKS, Evaluation, classes_of
from ..support.parallel import Report
from ..training.evaluation import evaluate
from ..training.samples import scored_samples

_BATCH_VALUES = 1 << 20  # small enough for progress to move
_MAX_CLASSES = 4096  # the confusion matrix grows with their square


@dataclass(frozen=True, eq=False)
class Review:
    """What `review` found. Each array has a value for each image, in the set's order.

    Attributes:
        class_names: A name for each of the model's classes, tags or numbers.
        predicted: The likeliest class. None for masks, tags and numbers.
        confidence: Its probability. None for masks.
        true: The label, as the model numbers its classes. None for masks, and without labels.
        quality: The probability of the true class, a mask's mean IoU (NaN if it is all void), or
            1 minus the largest of its `errors`. None without labels.
        scores: Those of the whole set; a classifier's loss is the plain cross-entropy.
        outputs: A row of the tags' probabilities, or of the numbers.
        targets: The same row of the labels.
        errors: How far apart the two are. Numbers count in deviations of their targets.
    """

    class_names: list[str]
    predicted: NDArray[np.int64] | None = None
    confidence: NDArray[np.float32] | None = None
    true: NDArray[np.int64] | None = None
    quality: NDArray[np.float32] | None = None
    scores: Evaluation | None = None
    outputs: NDArray[np.float32] | None = None
    targets: NDArray[np.float32] | None = None
    errors: NDArray[np.float32] | None = None

    def worst_first(self) -> NDArray[np.int64]:
        """The images' places in the set, from the lowest `quality`, or else `confidence`."""
        values = self.confidence if self.quality is None else self.quality
        if values is None:  # tags or numbers without labels
            assert self.outputs is not None
            return np.arange(len(self.outputs))
        return np.argsort(values, kind="stable")


def review(
    model: TrainableNetwork, data: Dataset, *, labels: bool = True, progress: Report | None = None
) -> Review:
    """Runs a model once over a set.

    Args:
        model: One that gives a class for each image or pixel, or the set's tags or numbers.
        data: Its classes are matched to the model's by name.
        labels: False leaves the labels out, for a model that knows other ones.
        progress: Called with `(done, total)`; it may raise to cancel.
    """
    if not isinstance(data, Dataset):
        raise TypeError(f"data is a {type(data).__name__}; expected Dataset(images, labels).")
    if not len(data):
        raise ValueError("There are no samples. Give at least one.")
    check_scorable(model, data)
    masks, task = labels_pixels(model), data.task if labels else model.task
    in_columns = task in COLUMN_TASKS and task == task_of(model) and not masks
    if not in_columns:
        predict.check_answers(model, masks=masks)
    if masks and not labels:
        raise ValueError("A model that gives masks is reviewed against masks. Use segment.")
    data = matched(model, data) if labels else with_scaled_images(model, data)
    check_scale(data.images, model.input_range)
    report = progress or (lambda done, total: None)
    if masks:
        return _of_masks(model, data, report)
    return (_of_columns if in_columns else _of_classes)(model, data, labels, report)


def _batches(
    images: NDArray[Any], rows: NDArray[np.int64], report: Report
) -> Iterator[NDArray[Any]]:
    size = min(256, max(1, _BATCH_VALUES // images[0].size))
    for start in range(0, len(rows), size):
        report(start, len(rows))
        yield images[rows[start : start + size]]


def _of_columns(model: TrainableNetwork, data: Dataset, labelled: bool, report: Report) -> Review:
    names, batches = predict.column_names_of(model), _batches(data.images, data.rows, report)
    outputs = np.concatenate([predict.answers(model, batch) for batch in batches])
    if not labelled:
        return Review(names, outputs=outputs)
    scores = evaluate(model, scored_samples(model, data, model.class_names), None)
    targets = data.labels[data.rows].reshape(outputs.shape).astype(np.float32)
    errors = np.abs(outputs - targets)
    if data.task == "numbers":
        deviations = targets.std(axis=0)
        errors /= np.where(deviations > 0, deviations, 1)
    return Review(names, None, None, None, 1 - errors.max(axis=1), scores, outputs, targets, errors)


def _of_classes(model: TrainableNetwork, data: Dataset, labelled: bool, report: Report) -> Review:
    names, count = predict.class_names_of(model), len(data)
    images, rows, true = data.images, data.rows, None
    if labelled:
        samples = scored_samples(model, data, model.class_names)
        objective, images, rows = samples.objective, samples.images, samples.rows
        _check_classes(objective.has_classes and len(names) <= _MAX_CLASSES)
        targets = objective.targets[rows]
        true = (targets if objective.criterion.sparse else classes_of(targets)).astype(np.int64)
        true = true.reshape(count)
    predicted = np.empty(count, np.int64)
    confidence, quality = np.empty(count, np.float32), np.ones(count, np.float32)
    answers = (
        a for batch in _batches(images, rows, report) for a in predict.classify(model, batch)
    )
    for place, answer in enumerate(answers):
        predicted[place], confidence[place] = answer.number, answer.probability
        if true is not None and 0 <= true[place] < len(names):
            quality[place] = answer.probabilities[true[place]]
    if true is None:
        return Review(names, predicted, confidence)
    kept = true != (model.loss.ignore_class if model.loss else None)
    counts = np.zeros((len(names), len(names)), np.int64)
    np.add.at(counts, (true[kept], predicted[kept]), 1)
    loss = -np.log(np.maximum(quality[kept], np.finfo(np.float32).tiny), dtype=np.float64).sum()
    return Review(names, predicted, confidence, true, quality, _pooled(float(loss), counts, names))


def _of_masks(model: TrainableNetwork, data: Dataset, report: Report) -> Review:
    names, loss = predict.class_names_of(model), 0.0
    counts = np.zeros((len(names), len(names)), np.int64)
    quality = np.full(len(data), np.nan, np.float32)
    for place, row in enumerate(data.rows.tolist()):
        report(place, len(data))
        one = Dataset(data.images[row, None], data.labels[row, None], class_names=data.class_names)
        one.ignore_class = data.ignore_class
        scores = evaluate(model, scored_samples(model, one, model.class_names), None)
        _check_classes(scores.counts is not None)
        if pixels := int(scores.support.sum()):
            counts += scores.confusion_matrix
            loss, quality[place] = loss + scores.loss * pixels, scores.mean_iou
    return Review(names, quality=quality, scores=_pooled(loss, counts, names, per_pixel=True))


def _pooled(loss: float, counts: NDArray[Any], names: list[str], **kind: bool) -> Evaluation:
    terms = max(1, int(counts.sum()))
    return Evaluation(loss / terms, int(counts.trace()) / terms, counts, names, **kind)


def _check_classes(fine: bool) -> None:
    if not fine:
        raise ValueError(
            f"A review needs one class for each image or pixel, among at most {_MAX_CLASSES:,}. "
            "Use evaluate."
        )
