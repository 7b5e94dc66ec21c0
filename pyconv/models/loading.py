"""Opens a model file."""

import os
from collections.abc import Sequence
from pathlib import Path

from ..core.head import task_of
from ..data.pixel_scale import PixelScale
from ..support.validation import format_count
from .model import Model
from .sequential import model_between


def _name_outputs(model: Model, names: Sequence[str]) -> None:
    model.class_names = names
    given, units = model.class_names or [], model.output.dims[-1] or 0
    # One output is the second of two classes, or else one number or tag.
    expected = {1, 2} if units == 1 else {units}
    if len(given) not in expected or len(set(given)) < len(given) or not all(given):
        raise ValueError(
            f"classes (--classes) has {format_count(len(given), 'name')}, "
            f"{given!r:.200}, but the model needs {max(expected):,} different ones, in the order "
            "of its outputs. To train it on other classes, leave them out."
        )
    if len(given) == 1 and task_of(model) not in ("tags", "numbers"):
        raise ValueError(
            f"classes (--classes) names only {given[0]!r}. The model's one output is the "
            "probability of the second of two classes: name both."
        )


def load_model(
    path: str | os.PathLike[str], *, pixels: str | None = None, classes: Sequence[str] | None = None
) -> Model:
    """Opens a `.pyconv` or `.onnx` file. Nothing in it is run as code.

    Args:
        path: The file. What a command was once told by --pixels or --classes is read with it.
        pixels: The scale that the model takes, where the file does not say: "0-255", "0-1",
            "-1-1", "imagenet" or "MEAN:STD". Image files are put on it; arrays must be on it.
        classes: The name of each class, in the order of the outputs.

    Raises ValueError, with the cause, if the file holds no model that pyconv can use.
    """
    from ..formats import answers, load

    model = load(path, model_between)
    earlier = answers.recalled(Path(path))
    if (name := earlier.pixels if pixels is None else pixels) is not None:
        scale, model.pixels = PixelScale.named(name, model.input.dims[-1] or 1), name
        if pixels is not None:
            model.input_range = model.input_range or scale.span
    if (names := earlier.classes if classes is None else classes) is not None:
        _name_outputs(model, names)
    return model
