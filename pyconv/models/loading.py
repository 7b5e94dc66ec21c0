"""Opens a model file."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..core.head import task_of
from ..data.pixel_scale import PixelScale
from ..inference.input_checks import check_scale
from ..metrics import COLUMN_TASKS, TASKS
from ..support.validation import check_choice, format_count
from .model import Model
from .sequential import model_between


def _set_pixels(model: Model, name: str) -> None:
    span = PixelScale.named(name, model.input.dims[-1] or 1).span
    try:
        check_scale(np.linspace(*span, 256)[None], model.input_range)
    except ValueError:
        raise ValueError(
            f"pixels (--pixels) is {name!r}, but the model was trained on values from "
            f"{' to '.join(f'{end:g}' for end in model.input_range or ())}. Name that scale."
        ) from None
    model.pixels, model.input_range = name, model.input_range or span


def _name_outputs(model: Model, names: Sequence[str]) -> None:
    own, model.class_names = model.class_names or [], names
    given, units = model.class_names or [], model.output.dims[-1] or 0
    # One output is the second of two classes, or else one number or tag.
    expected = {1, 2} if units == 1 and not model.task else {units}
    if len(given) not in expected or len(set(given)) < len(given) or not all(given):
        raise ValueError(
            f"classes (--classes) has {format_count(len(given), 'name')}, "
            f"{given!r:.200}, but the model needs {max(expected):,} different ones, in the order "
            "of its outputs. To train it on other classes, leave them out."
        )
    if any(new != old and new in own for new, old in zip(given, own, strict=False)):
        raise ValueError(
            f"classes (--classes) is {given!r:.200}, but the file has the order {own!r:.200}. "
            "Leave them out."
        )
    if len(given) == 1 and task_of(model) not in COLUMN_TASKS:
        raise ValueError(
            f"classes (--classes) names only {given[0]!r}. The model's one output is the "
            "probability of the second of two classes: name both, or give the task (--task) as "
            "numbers or tags."
        )


def load_model(
    path: str | os.PathLike[str],
    *,
    pixels: str | None = None,
    classes: Sequence[str] | None = None,
    task: str | None = None,
) -> Model:
    """Opens a `.pyconv` or `.onnx` file. Nothing in it is run as code.

    Args:
        path: The file. What a command was once told of the other arguments is read with it.
        pixels: The scale that the model takes, where the file does not say: "0-255", "0-1",
            "-1-1", "imagenet" or "MEAN:STD". Image files are put on it; arrays must be on it.
        classes: The name of each class, in the order of the outputs.
        task: "tags" or "numbers", if the outputs are not classes.

    Raises ValueError, with the cause, if the file holds no model that pyconv can use.
    """
    from ..formats import answers, load

    model = load(path, model_between)
    earlier = answers.recalled(Path(path))
    if (task := earlier.task if task is None else task) is not None:
        known = model.task
        model.task = task if check_choice("task", task, TASKS) in COLUMN_TASKS else None
        if (gives := known or task_of(model)) != task:
            raise ValueError(f"task (--task) is {task!r}, but the model gives {gives}.")
    if (pixels := earlier.pixels if pixels is None else pixels) is not None:
        _set_pixels(model, pixels)
    if (classes := earlier.classes if classes is None else classes) is not None:
        _name_outputs(model, classes)
    return model
