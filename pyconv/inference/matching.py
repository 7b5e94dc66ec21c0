"""Brings a Dataset into a model's terms: its scale of pixels, and its order of columns."""

import copy
from typing import Any

import numpy as np

from ..core.network import Network
from ..data import Dataset, Recipe
from ..data.images.depth import FULL, brightness_in, check_peaks, undecided
from ..data.pixel_scale import scaled
from ..metrics import COLUMN_TASKS
from .file_scale import scale_for, white_of
from .input_checks import check_depth


def scale_of_set(model: Network, data: Any) -> str | None:
    """The scale that `with_scaled_images` would put it on. Arrays keep their values."""
    if not isinstance(data, Dataset) or data.images.ndim != 4:
        return None
    if data.pixels and model.pixels not in (None, data.pixels):
        raise ValueError(
            f"The data was loaded with pixels={data.pixels!r}, but the model takes "
            f"{model.pixels!r}. Leave that option out."
        )
    if data.pixels or not (data.recipe or model.imported):
        return data.pixels
    return scale_for(model, data.images)


def with_scaled_images(model: Network, data: Dataset) -> Dataset:
    """The set with its images on the model's scale. Its validation part stays as it is."""
    name = scale_of_set(model, data)
    if data.recipe and model.recipe:
        check_peaks(data.recipe.peaks, len(data.images), model.recipe.peaks)
    if not name or data.pixels:
        return data
    if data.recipe is None and data.images.dtype == np.uint16:  # arrays, which nothing has measured
        data = copy.copy(data)
        data.recipe = _recipe_for(data)
    return scaled(data, name, white_of(model))


def _recipe_for(data: Dataset) -> Recipe:
    return data.recipe or Recipe().measured(brightness_in(data.images))


def check_scorable(model: Network, data: Any) -> None:
    """Refuses a set whose depth is not the model's, or whose white only the set itself suggests.

    Training settles that white. Without it, other files of the same kind would be scaled otherwise.
    """
    check_depth(data, model.recipe)
    if not isinstance(data, Dataset) or white_of(model):
        return
    narrowed = data.recipe and model.recipe and data.recipe.depth == model.recipe.depth == "uint8"
    if narrowed or (scale_of_set(model, data) and (data.recipe or data.images.dtype == np.uint16)):
        recipe = _recipe_for(data)
        if recipe.peaks and (recipe.white or FULL) < FULL:
            raise ValueError(f"The set's {undecided(recipe.peaks.top)}.")


def lacks_class_order(model: Network, data: Dataset) -> bool:
    """Whether matching the data's names to an imported model's outputs would be a guess."""
    if not (model.imported and (names := data.class_names)) or model.class_names:
        return False
    if data.task in COLUMN_TASKS:
        return len(names) > 1
    # Sorted as text, as many programs sort folders, 10 comes before 2.
    ordered = len(names) <= 10 or data.names is None or data.labels.ndim > 1
    units = model.output.dims[-1] or 0
    return not (ordered and names == [str(number) for number in range(max(2, units))])


def _with_columns(data: Dataset, ours: list[str] | None) -> Dataset:
    """Its tags or numbers in that order. A tag that the data never names is on no image."""
    theirs = data.class_names
    if data.task not in COLUMN_TASKS or not ours or not theirs or ours == theirs:
        return data
    if not (set(theirs) <= set(ours) if data.task == "tags" else set(ours) <= set(theirs)):
        raise ValueError(
            f"The data has the {data.task} {theirs!r:.200}, but the model gives {ours!r:.200}. "
            "Give data with the model's, or train for these: `pyconv train --model` and "
            "models.with_new_head replace the last layer."
        )
    places = {name: place for place, name in enumerate(theirs)}
    padded = np.pad(data.labels.reshape(len(data.labels), -1), ((0, 0), (0, 1)))
    ordered = copy.copy(data)
    ordered.labels = padded.take([places.get(name, -1) for name in ours], axis=1)
    ordered.class_names = list(ours)
    return ordered


def matched(model: Network, data: Any, names: list[str] | None = None) -> Any:
    """A Dataset and its validation part, ready to train or score the model. Others pass through.

    `names` are the training data's, for a model that has none yet.
    """
    if not isinstance(data, Dataset):
        return data
    result = with_scaled_images(model, _with_columns(data, model.class_names or names))
    if lacks_class_order(model, data):
        raise ValueError(
            "The model is imported, and its file does not say which class each output stands "
            "for. Name them once, in the outputs' order, with --classes NAMES|FILE, or in Python "
            "with load_model(path, classes=...) or model.class_names. PyTorch and Keras sort "
            f"folders as text, which here gives {','.join(sorted(data.class_names or ())):.200}. "
            "To train it on other classes in Python, use models.with_new_head."
        )
    if (validation := matched(model, data.validation, result.class_names)) is not data.validation:
        result = copy.copy(result)
        result.validation = validation
    return result
