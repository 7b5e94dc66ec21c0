"""Results as the words, columns and thumbnails that the Results tab shows."""

from pathlib import PurePath

import numpy as np

from pyconv.metrics import Evaluation, NumberEvaluation, TagEvaluation

from ..drawing import pictures
from ..drawing.answers import row_text
from ..drawing.numbers import number, percent
from ..state.inspection import overlays
from ..state.inspection.results import ConfusionFilter, Results, file_name, is_tiled
from .class_table import Column
from .gallery import THUMBNAIL, Thumbnail


def class_columns(scores: Evaluation, names: list[str]) -> list[Column]:
    """The scores of each class, tag or number that suit this kind of answer."""
    unit, score = "pixels" if scores.per_pixel else "images", "{:.3f}".format
    if isinstance(scores, NumberEvaluation):
        explained = "The share of its variance that is explained. Answering its mean gives 0."
        return [
            Column("number", "Click one to list its largest errors", names, str),
            Column("MAE", "The mean absolute error, in its own units", scores.mae.tolist(), number),
            Column("R²", explained, scores.r2.tolist(), score, 1),
        ]
    kind = "tag" if isinstance(scores, TagEvaluation) else "class"
    shared = [
        Column(kind, f"The true {kind}", names, str),
        Column(unit, f"How many {unit} have this {kind}", scores.support.tolist()),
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
    last = Column("F1", "The harmonic mean of precision and recall", scores.f1.tolist(), score, 1)
    if isinstance(scores, TagEvaluation):
        ranked = "The chance that an image with it scores above one without. Guessing gives 0.5."
        last = Column("AUC", ranked, scores.auc.tolist(), score, 1)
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
            f"Of this {kind}’s images, the share that were found",
            scores.recall.tolist(),
            score,
        ),
        last,
    ]


def headline(scores: Evaluation) -> str:
    """The one or two numbers that sum it up."""
    logs = scores.logs()
    if isinstance(scores, TagEvaluation):
        return f"mean AUC {logs['auc']:.3f}"
    if isinstance(scores, NumberEvaluation):
        first = f"MAE {number(logs['mae'])} · " if len(scores.mae) == 1 else "mean "
        return f"{first}R² {logs['r2']:.3f}"
    right = percent(scores.accuracy or 0)
    if scores.per_pixel and scores.support.any():
        return f"mean IoU {scores.mean_iou:.3f} · {right} of pixels right"
    return f"{right} right"


def footnote(results: Results) -> str:
    """What was scored, and the score to beat."""
    images, scores = results.images, results.review.scores
    text = (
        f"{len(images):,} {'tiles' if is_tiled(images) else 'images'}, step {results.model.step:,}"
    )
    if scores and results.review.outputs is not None:
        text += " · guessing gives 0.5" if results.of_tags else " · answering the mean gives R² 0"
    elif scores:
        if images.ignore_class is not None:
            scored = scores.support.sum() / len(images) / images.labels[0].size
            text += f" · {percent(1 - scored)} void, not scored"
        commonest = results.name_of(results.background)
        text += f" · always answering “{commonest:.20}” gives {percent(scores.baseline)}"
    return text


def listing(results: Results, pick: ConfusionFilter, count: int) -> str:
    """The heading over the listed images."""
    scores = results.review.scores
    if results.per_pixel:
        return "Lowest IoU first, with the true masks"
    if results.review.outputs is not None:
        return _column_listing(results, pick.true, count)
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


def _column_listing(results: Results, column: int | None, count: int) -> str:
    if (errors := results.review.errors) is None:
        return "The network’s answers"
    within = "" if column is None else f" in “{results.name_of(column)}”"
    if not results.of_tags:
        return f"Largest errors{within} first (true → predicted)"
    if (errors if column is None else errors[:, column]).max() <= 0.5:
        return f"No mistakes{within}; least certain first"
    return f"Images with a mistake{within}: {count:,}, worst first"


def _column_answer(results: Results, place: int, column: int | None) -> tuple[str, str, bool]:
    """One image's answer beside its label, which number that is, and whether a tag is wrong."""
    review, task = results.review, "tags" if results.of_tags else "numbers"
    assert review.outputs is not None
    names, said = review.class_names, review.outputs[place]
    if review.targets is None or review.errors is None:
        return row_text(names, said, task), "", False
    true, errors = review.targets[place], review.errors[place]
    ranked = np.argsort(-errors).tolist() if column is None else [column]
    if not results.of_tags:
        name, at = f"{names[ranked[0]]} · " * (len(names) > 1 and column is None), ranked[0]
        return f"{number(true[at], 2)} → {number(said[at], 2)}", name, False
    wrong = [
        f"{'missed' if true[at] else 'false'} {names[at]}" for at in ranked if errors[at] > 0.5
    ]
    return ", ".join(wrong) or row_text(names, said, task), "", bool(wrong)


def _overlap(results: Results, place: int) -> str:
    quality = results.review.quality
    if quality is None:
        return ""
    return "all void" if np.isnan(quality[place]) else f"IoU {quality[place]:.3f}"


def caption(results: Results, place: int) -> str:
    """One image and its answer, as a sentence."""
    review, name = results.review, file_name(results.images, place)
    if review.outputs is not None:
        names, task = review.class_names, "tags" if results.of_tags else "numbers"
        said = f"the network says {row_text(names, review.outputs[place], task)}"
        if review.targets is None:
            return f"{name}: {said}"
        return f"{name} has {row_text(names, review.targets[place], task)}; {said}"
    if review.predicted is None or review.confidence is None:
        return f"{name}: {_overlap(results, place).replace('IoU', 'mean IoU')}"
    said = f"“{results.name_of(review.predicted[place])}” ({percent(review.confidence[place])})"
    if review.true is None:
        return f"{name} was called {said}"
    if review.true[place] == review.predicted[place]:
        return f"{name} was rightly called {said}"
    return f"{name} is “{results.name_of(review.true[place])}” but was called {said}"


def tile(results: Results, place: int, column: int | None) -> Thumbnail:
    """One image with its answer: for one tag or number, if `column` names it."""
    review, images = results.review, results.images
    row, name = images.rows[place], file_name(images, place)
    picture = overlays.plain(pictures.thinned(images.images[row], THUMBNAIL), results.span)
    short = PurePath(name).name
    if review.outputs is not None:
        line, which, wrong = _column_answer(results, place, column)
        return Thumbnail(picture, (line, which + short), caption(results, place), wrong)
    if review.predicted is None or review.confidence is None:
        mask = results.mask(place, max(1, max(images.image_shape[:2]) // THUMBNAIL))
        picture = overlays.masked(picture, mask, results.background)
        picture = overlays.striped(picture, mask, images.ignore_class)
        return Thumbnail(picture, (_overlap(results, place), short), name)
    said, sure = results.name_of(review.predicted[place]), f"{review.confidence[place]:.0%}"
    if review.true is None or review.true[place] == review.predicted[place]:
        return Thumbnail(picture, (f"{sure} {said}", short), f"{name}: called “{said}”")
    true = results.name_of(review.true[place])
    hint = f"{name}: “{true}”, called “{said}” at {sure}"
    return Thumbnail(picture, (f"{true} → {said}", short), hint, wrong=True)
