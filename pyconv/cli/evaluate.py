"""`pyconv evaluate`."""

import shlex
from contextlib import suppress
from dataclasses import replace
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from typer import Option

from .. import data
from ..data.options import flags_for
from ..inference import predict
from ..models.model import Model
from ..support.validation import format_count
from ..transfer import Said, load_for
from .messages import print_scores, say
from .options import Data, ModelFile, Split, White, opened
from .reading import parts_for, reads_data


def _seen(
    model: Model, source: str, said: Said, samples: data.Dataset, part: Split
) -> NDArray[np.bool_]:
    """Marks what the model has trained on, and the near-copies and groups of that."""
    seen = np.isin(samples.keys(), model.trained_keys)
    if not len(model.trained_keys) or seen.all():
        return seen
    with suppress(data.MissingPartError):
        pool = samples if part is Split.TRAIN else load_for(model, source, said, split="train")
        trained = pool[np.isin(pool.keys(), model.trained_keys)]
        seen |= ~np.isin(samples.rows, samples.apart_from(trained).rows)
    return seen


@reads_data
def evaluate(
    file: ModelFile,
    source: Data,
    said: Said,
    split: Annotated[
        Split | None,
        Option(
            help="The part to score. By default the test part, else the validation part, else all. "
            "What the model has trained on is left out, with its copies, unless this is train."
        ),
    ] = None,
    white: White = None,
) -> None:
    """Score a model on labelled data, class by class.

    The data is read as the model's training data was, unless the options say otherwise.
    """
    model = opened(file, said.pop("pixels", None), said.pop("classes", None), white=white)
    for samples, part in parts_for(model, source, said, split):
        seen = _seen(model, source, said, samples, part)
        if part is Split.TRAIN or not seen.all():
            break
    else:
        raise ValueError(
            f"The model has trained on every image in the {part} part of {source}, or on their "
            "copies or groups, so they cannot score it. Give other images."
        )
    if options := samples.reading.options:
        say(f"Read with {shlex.join(flags_for(options))}")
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
