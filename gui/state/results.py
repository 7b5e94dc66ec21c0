"""A model's answers on one part of the data, and what lies behind a single answer."""

import time
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyconv import Model, explain
from pyconv.data import Dataset

from . import overlays
from .jobs import Job
from .overlays import Rgb, Span


class Pick(NamedTuple):
    """The images to list: a cell or a row of the confusion matrix or, by default, the worst."""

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
        return self.review.predicted is None

    @property
    def background(self) -> int:
        """The commonest class, which overlays leave clear."""
        return int(self.review.scores.support.argmax()) if self.review.scores else 0

    def listed(self, pick: Pick) -> NDArray[np.int64]:
        """Places in `images`, worst first. With no pick: the mistakes, or all if there is none."""
        review, order = self.review, self.review.worst_first()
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
    """The file of one image of a set, or its number."""
    return images.names[images.rows[place]] if images.names else f"image {place + 1}"


def score(model: Model, images: Dataset, job: Job) -> Results:
    """Run the model over the images. If their labels are not its classes, it still answers."""
    started, problem = time.perf_counter(), None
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


def most_confused(counts: NDArray[np.int64], most: int) -> list[int]:
    """All the classes if there are few; else, in order, those of the commonest mistakes."""
    if len(counts) <= most:
        return list(range(len(counts)))
    true, predicted = np.nonzero(counts)
    order = np.lexsort((-counts[true, predicted], true == predicted))
    involved = np.stack([true[order], predicted[order]], 1)[: most * most].ravel().tolist()
    return sorted(list(dict.fromkeys(involved))[:most])


class Panel(NamedTuple):
    """One picture of an explanation. `heat` says that it needs the heat map's legend."""

    title: str
    pixels: Rgb
    note: str = ""
    heat: bool = False


def explanation(results: Results, place: int, target: int | None) -> list[Panel]:
    """An image, its masks if it has any, and where the evidence for the class `target` lies."""
    row, model = results.images.rows[place], results.model
    image, label = results.images.images[row], results.images.labels[row]
    picture = overlays.plain(image, results.span)
    if results.per_pixel:
        truth, predicted = label.reshape(picture.shape[:2]), _classes(model, image)
        wrong = (truth != predicted) & (truth != (model.loss and model.loss.ignore_class))
        panels = [
            Panel("True mask", overlays.masked(picture, truth, results.background)),
            Panel("Predicted", overlays.masked(picture, predicted, results.background)),
            Panel("Wrong pixels", overlays.marked(picture, wrong), f"{wrong.mean():.1%} of all"),
        ]
        if target is None:
            return [Panel("Image", picture), *panels]
        panels = panels[1:2]
    else:
        panels = [Panel("Image", picture, "as the network sees it")]
    for title, method in (("Grad-CAM", explain.grad_cam), ("Saliency", explain.saliency)):
        heat = method(model, image, target)
        if method is explain.saliency:  # a few pixels would outshine all the rest
            heat = np.sqrt(heat)
        note = "" if heat.any() else "nothing speaks for this class"
        panels.append(Panel(title, overlays.heated(picture, heat), note, heat=not note))
    return panels


def _classes(model: Model, image: NDArray[np.generic]) -> NDArray[np.generic]:
    with model.lock:  # without a recipe's mask values, a mask comes back as class numbers
        recipe = model.recipe
        model.recipe = recipe and replace(recipe, mask_values=None)
        try:
            return model.segment(image)
        finally:
            model.recipe = recipe
