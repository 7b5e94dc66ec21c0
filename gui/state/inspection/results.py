"""A model's answers on one part of the data, and what lies behind a single answer."""

import time
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyconv import Model, explain
from pyconv.core.head import task_of
from pyconv.data import Dataset

from ..jobs import BackgroundJob
from . import overlays
from .overlays import Rgb, Span
from .probe import in_model_order

_MAX_PREPARED = 48
_MAX_EXPLAINED = 768  # pixels on a side


class ConfusionFilter(NamedTuple):
    """The images to list: a cell or a row of the confusion matrix or, by default, the worst.

    With tags or numbers, `true` is the one to rank the images by.
    """

    true: int | None = None
    predicted: int | None = None


@dataclass(frozen=True, eq=False)
class Results:
    """`model` is the copy that gave these answers. `problem` says why the labels were left out."""

    model: Model
    images: Dataset
    review: explain.Review
    span: Span
    seconds: float
    problem: str | None = None

    @property
    def per_pixel(self) -> bool:
        """Whether the answers are masks."""
        return self.review.predicted is None and self.review.outputs is None

    @property
    def of_tags(self) -> bool:
        """Whether the review's `outputs` are the probabilities of tags."""
        return self.review.outputs is not None and task_of(self.model) == "tags"

    def mask(self, place: int, stride: int = 1) -> NDArray[np.generic]:
        """Every nth pixel of an image's true mask, as the model numbers the classes."""
        image, label = self.images[place]
        thinned = label.reshape(image.shape[:2])[::stride, ::stride]
        return in_model_order(thinned, self.model, self.images.class_names)

    @property
    def background(self) -> int:
        """The commonest class, which overlays leave clear."""
        scores = self.review.scores
        return int(scores.support.argmax()) if scores and scores.counts is not None else 0

    def listed(self, pick: ConfusionFilter) -> NDArray[np.int64]:
        """Places in `images`, worst first. With no pick: the mistakes, or all if there is none."""
        review, order = self.review, self.review.worst_first()
        if review.errors is not None:
            errors = review.errors.max(1) if pick.true is None else review.errors[:, pick.true]
            order = np.argsort(-errors, kind="stable")
            wrong = errors[order] > 0.5
            return order[wrong] if self.of_tags and wrong.any() else order
        if review.true is None or review.predicted is None:
            return order
        true, predicted = review.true[order], review.predicted[order]
        if pick.true is None:
            return order[true != predicted] if (true != predicted).any() else order
        in_cell = pick.predicted is None or predicted == pick.predicted
        return np.asarray(order[(true == pick.true) & in_cell])

    def name_of(self, number: int) -> str:
        """A class's name; an ignored label has none."""
        names = self.review.class_names
        return names[number] if 0 <= number < len(names) else str(number)


def file_name(images: Dataset, place: int) -> str:
    """The file of one image of a set, or its number. The tiles of one file are numbered."""
    if not (names := images.names):
        return f"image {place + 1}"
    row = first = int(images.rows[place])
    while first and names[first - 1] == names[row]:
        first -= 1
    tiled = first < row or names[row + 1 : row + 2] == [names[row]]
    return f"{names[row]}, tile {row - first + 1}" if tiled else names[row]


def file_count(images: Dataset) -> int:
    """How many files a set's samples come from."""
    names = images.names
    return len({names[row] for row in images.rows.tolist()}) if names else len(images)


def is_tiled(images: Dataset) -> bool:
    """Whether a file with a mask gave several of its samples."""
    return images.task == "masks" and file_count(images) < len(images)


def score(model: Model, images: Dataset, job: BackgroundJob) -> Results:
    """Run the model over the images. If their labels are not its classes, it still answers."""
    started, problem = time.perf_counter(), None
    sides = zip(model.input_shape[1:], images.image_shape, strict=False)
    if len(model.output_shape) == 2 and any(side not in (None, given) for side, given in sides):
        images = _prepared(model, images)
    try:
        review = explain.review(model, images, progress=job.report)
    except ValueError as error:
        if len(model.output_shape) != 2:
            raise
        problem, review = (
            str(error),
            explain.review(model, images, labels=False, progress=job.report),
        )
    span = overlays.span_of(images)
    return Results(model, images, review, span, time.perf_counter() - started, problem)


def _prepared(model: Model, images: Dataset) -> Dataset:
    """An even sample, at the size that a network made for other data takes."""
    places = range(0, len(images), 1 + (len(images) - 1) // _MAX_PREPARED)
    rows = images.rows[places]
    return Dataset(
        [model.prepare(images.images[row]) for row in rows],
        images.labels[rows],
        class_names=images.class_names,
        task=images.task,
        names=[file_name(images, place) for place in places],
    )


def most_confused(counts: NDArray[np.int64], maximum: int) -> list[int]:
    """All the classes if there are few; else, in order, those of the commonest mistakes."""
    if len(counts) <= maximum:
        return list(range(len(counts)))
    true, predicted = np.nonzero(counts)
    order = np.lexsort((-counts[true, predicted], true == predicted))
    involved = np.stack([true[order], predicted[order]], 1)[: maximum * maximum].ravel().tolist()
    return sorted(list(dict.fromkeys(involved))[:maximum])


class Panel(NamedTuple):
    """One picture of an explanation. Its legend is the heat map's, or the mask classes in `key`."""

    title: str
    pixels: Rgb
    note: str = ""
    heat: bool = False
    key: tuple[tuple[int | None, str], ...] = ()  # None stands for void


def explanation(results: Results, place: int, target: int | None) -> list[Panel]:
    """An image, its masks if it has any, and where the evidence for the class `target` lies."""
    image, model, void = results.images[place][0], results.model, results.images.ignore_class
    picture = overlays.plain(image, results.span)
    if results.per_pixel:
        truth, predicted = results.mask(place), _classes(model, image)
        scored = (truth != void) & (truth != (model.loss and model.loss.ignore_class))
        wrong = (truth != predicted) & scored
        share = f"{wrong.sum() / max(1, scored.sum()):.1%} of "
        share += "all" if scored.all() else "the labelled"
        marked = overlays.striped(overlays.marked(picture, wrong), truth, void)
        panels = [
            _masked(results, "True mask", picture, truth),
            _masked(results, "Predicted", picture, predicted),
            Panel("Wrong pixels", marked, share if scored.any() else "all void"),
        ]
        if target is None:
            return [Panel("Image", picture), *panels]
        panels = panels[1:2]
    else:
        panels = [Panel("Image", picture, "as the network sees it")]
    if results.of_tags and model.output.dims == (1,):
        target = 1  # a lone sigmoid is explained as the second of two classes
    # A segmenter answers in tiles, so of a large image only the middle one is explained.
    window = tuple(
        _middle(side, wanted or _MAX_EXPLAINED) if results.per_pixel else slice(None)
        for side, wanted in zip(image.shape[:2], model.input_shape[1:3], strict=True)
    )
    part = "" if image[window].shape == image.shape else ", in the middle"
    for title, method in (("Grad-CAM", explain.grad_cam), ("Saliency", explain.saliency)):
        heat = method(model, image[window], target)
        if method is explain.saliency:  # a few pixels would outshine all the rest
            heat = np.sqrt(heat)
        note = "" if heat.any() else "nothing speaks for this"
        panels.append(
            Panel(title + part, overlays.heated(picture[window], heat), note, heat=not note)
        )
    return panels


def _middle(side: int, maximum: int) -> slice:
    start = max(0, (side - maximum) // 2)
    return slice(start, start + maximum)


def _masked(results: Results, title: str, picture: Rgb, classes: NDArray[np.generic]) -> Panel:
    void, clear, found = (
        results.images.ignore_class,
        results.background,
        np.unique(classes).tolist(),
    )
    key: list[tuple[int | None, str]] = [(None, "void")] * (void in found)
    key += [(abs(int(n)), results.name_of(int(n))) for n in found if n not in (clear, void)]
    pixels = overlays.striped(overlays.masked(picture, classes, clear), classes, void)
    return Panel(title, pixels, key=tuple(key))


def _classes(model: Model, image: NDArray[np.generic]) -> NDArray[np.generic]:
    with model.lock:  # without a recipe's mask values, a mask comes back as class numbers
        recipe = model.recipe
        model.recipe = recipe and replace(recipe, mask_values=None)
        try:
            return model.segment(image)
        finally:
            model.recipe = recipe
