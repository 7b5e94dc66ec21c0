"""`pyconv evaluate`."""

from contextlib import suppress
from dataclasses import replace
from enum import StrEnum
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from typer import Option

from .. import data
from ..inference import predict
from ..models.model import Model
from ..support.validation import format_count
from .messages import print_scores, say
from .options import Classes, Data, ModelFile, Pixels, class_names, load_for, opened


class Split(StrEnum):
    """The parts that data can come in, from the fairest to score on."""

    TEST = "test"
    VALIDATION = "validation"
    TRAIN = "train"


def load_part(model: Model, source: str, split: Split | None) -> tuple[data.Dataset, Split]:
    """That part of the data, or the fairest that it has, prepared for the model."""
    *choices, last = [split] if split else Split
    for part in choices:
        with suppress(data.MissingPartError):
            return load_for(model, source, split=part.value), part
    return load_for(model, source, split=last.value), last


def _seen(model: Model, source: str, samples: data.Dataset, part: Split) -> NDArray[np.bool_]:
    """Marks what the model has trained on, and the near-copies and groups of that."""
    seen = np.isin(samples.keys(), model.trained_keys)
    if not len(model.trained_keys) or seen.all():
        return seen
    with suppress(data.MissingPartError):
        pool = samples if part is Split.TRAIN else load_for(model, source, split="train")
        trained = pool[np.isin(pool.keys(), model.trained_keys)]
        seen |= ~np.isin(samples.rows, samples.apart_from(trained).rows)
    return seen


def evaluate(
    file: ModelFile,
    source: Data,
    split: Annotated[
        Split | None,
        Option(
            help="The part to score. By default the test part, else the validation part, else all. "
            "What the model has trained on is left out, with its copies, unless this is train."
        ),
    ] = None,
    pixels: Pixels = None,
    classes: Classes = None,
) -> None:
    """Score a model on labelled data, class by class."""
    model = opened(file, pixels, class_names(classes))
    samples, part = load_part(model, source, split)
    seen = _seen(model, source, samples, part)
    place = source if part is Split.TRAIN and not split else f"the {part} part of {source}"
    note = ""
    if seen.all() or (seen.any() and split is Split.TRAIN):
        note = (
            f" The model has trained on {seen.sum():,} of them or their copies, so these scores "
            "flatter it."
        )
    elif seen.any():
        samples = samples[~seen]
        note = (
            f" Left out: {seen.sum():,} that the model has trained on, or their copies or groups."
        )
    scores = model.evaluate(samples, verbose=1)
    say(f"Scores on {format_count(len(samples), 'image')} from {place}.{note}\n")
    model.class_names = model.class_names or samples.class_names
    scores = replace(scores, class_names=model.class_names)
    print_scores(scores, predict.class_names_of(model))
