"""Results as the words, columns and thumbnails that the Results tab shows."""

from pathlib import PurePath

from pyconv.metrics import Evaluation

from ..drawing import pictures
from ..drawing.numbers import percent
from ..state.inspection import overlays
from ..state.inspection.results import ConfusionFilter, Results, file_name
from .class_table import Column
from .gallery import THUMBNAIL, Thumbnail


def class_columns(scores: Evaluation) -> list[Column]:
    """The per-class scores that suit this kind of answer."""
    unit, score = "pixels" if scores.per_pixel else "images", "{:.3f}".format
    shared = [
        Column("class", "The true class", scores.class_names or [], str),
        Column(unit, f"How many {unit} are of this class", scores.support.tolist()),
    ]
    if scores.per_pixel:
        return [
            *shared,
            Column("Dice", "Twice the overlap, over both areas", scores.dice.tolist(), score),
            Column(
                "IoU",
                "The overlap of truth and answer, over their union",
                scores.iou.tolist(),
                score,
                1,
            ),
        ]
    return [
        *shared,
        Column(
            "precision",
            "Of the images called this, the share that are",
            scores.precision.tolist(),
            score,
        ),
        Column(
            "recall",
            "Of this class’s images, the share that were found",
            scores.recall.tolist(),
            score,
        ),
        Column("F1", "The harmonic mean of precision and recall", scores.f1.tolist(), score, 1),
    ]


def headline(scores: Evaluation) -> str:
    """The one or two numbers that sum it up."""
    right = percent(scores.accuracy or 0)
    if scores.per_pixel and scores.support.any():
        return f"mean IoU {scores.mean_iou:.3f} · {right} of pixels right"
    return f"{right} right"


def footnote(results: Results) -> str:
    """What was scored, and the score to beat."""
    text = f"{len(results.images):,} images, step {results.model.step:,}"
    if scores := results.review.scores:
        commonest = results.name_of(results.background)
        text += f" · always answering “{commonest:.20}” gives {percent(scores.baseline)}"
    return text


def listing(results: Results, pick: ConfusionFilter, count: int) -> str:
    """The heading over the listed images."""
    scores = results.review.scores
    if results.per_pixel:
        return "Lowest IoU first, with the true masks"
    if scores is None:
        return "Least certain first"
    if pick.true is None:
        return (
            "No mistakes; least certain first"
            if scores.accuracy == 1
            else f"Mistakes: {count:,}, worst first (true → predicted)"
        )
    called = "" if pick.predicted is None else f" called “{results.name_of(pick.predicted)}”"
    return f"“{results.name_of(pick.true)}”{called}: {count:,}"


def tile(results: Results, place: int) -> Thumbnail:
    """One image with its answer."""
    review, images = results.review, results.images
    row, name = images.rows[place], file_name(images, place)
    picture = overlays.plain(pictures.thinned(images.images[row], THUMBNAIL), results.span)
    short = PurePath(name).name
    if review.predicted is None or review.confidence is None:
        mask = pictures.thinned(images.labels[row], THUMBNAIL).reshape(picture.shape[:2])
        lines = ("" if review.quality is None else f"IoU {review.quality[place]:.3f}", short)
        return Thumbnail(overlays.masked(picture, mask, results.background), lines, name)
    said, sure = results.name_of(review.predicted[place]), f"{review.confidence[place]:.0%}"
    if review.true is None or review.true[place] == review.predicted[place]:
        return Thumbnail(picture, (f"{sure} {said}", short), f"{name}: called “{said}”")
    true = results.name_of(review.true[place])
    hint = f"{name}: “{true}”, called “{said}” at {sure}"
    return Thumbnail(picture, (f"{true} → {said}", short), hint, wrong=True)
