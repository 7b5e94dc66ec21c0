"""What a model's input and output stand for. Both kinds of file carry it."""

import json
from typing import Any

import numpy as np

from .. import data
from ..core.trainable import TrainableNetwork
from ..data.pixel_scale import PixelScale
from ..metrics import COLUMN_TASKS
from ..support.validation import check_choice, check_float
from .records import Record, expect, made_with, settings_of


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"{value!r:.60} is not a JSON value")


def as_json(description: Any) -> str:
    """Strict JSON, in ASCII. Only what a user assigned to the model can fail to be that."""
    try:
        return json.dumps(description, allow_nan=False, separators=(",", ":"), default=_plain)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The model's notes or class_names cannot be saved: {error}. Use only text, finite "
            "numbers, True, False, None, lists and dicts."
        ) from None


def describe_meaning(model: TrainableNetwork) -> Record:
    """The task, the class names, the preprocessing and the range of the training data."""
    names = model.class_names
    optional = {key: getattr(model, key) for key in ("pixels", "task", "imported", "read_options")}
    return {
        "class_names": None if names is None else [str(name) for name in names],
        "recipe": model.recipe and settings_of(model.recipe),
        "input_range": model.input_range,
        **{key: value for key, value in optional.items() if value},
    }


def restore_meaning(model: TrainableNetwork, description: Record) -> None:
    """Gives the model what `describe_meaning` wrote."""
    if (names := description["class_names"]) is not None:
        names = expect("class_names", names, list)
        model.class_names = [expect("A class name", name, str) for name in names]
    if (recipe := description["recipe"]) is not None:
        model.recipe = made_with(data.Recipe, recipe)
    if (span := description["input_range"]) is not None:
        least, greatest = (check_float("input_range", x) for x in expect("input_range", span, list))
        model.input_range = least, greatest
    if (pixels := description.get("pixels")) is not None:
        PixelScale.named(expect("pixels", pixels, str), model.input.dims[-1] or 1)
        model.pixels = pixels
    if (task := description.get("task")) is not None:
        model.task = check_choice("task", task, COLUMN_TASKS)
    if (imported := description.get("imported")) is not None:
        model.imported = expect("imported", imported, bool)
    if (options := description.get("read_options")) is not None:
        # `classes` could name a file, and opening a model reads no other.
        given = expect("read_options", options, dict) | {"classes": None}
        model.read_options = data.ReadOptions(**given).lasting()
