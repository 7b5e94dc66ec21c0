"""A model from a file on other data: how that is read for it, and when it gets a new last layer.

The command line and the app both go by these rules.
"""

import os
from dataclasses import replace
from typing import Any

from . import data, proposal
from .core.head import task_of
from .data import Dataset
from .data.options import InapplicableOptionError
from .inference import predict
from .inference.file_scale import white_of
from .inference.matching import check_scorable, lacks_class_order, scale_of_set, with_scaled_images
from .inference.tiling import labels_pixels
from .layers.weighted import Weighted
from .metrics import COLUMN_TASKS
from .models import Model, with_new_head

Source = str | os.PathLike[str]
Said = dict[str, Any]
"""The reading options that were given, as keywords of `data.load`."""

_GROUPINGS = {"group", "group_column"}
# Under a new head, an imported network of this many weights is frozen, as pretrained ones are.
_LARGE_NETWORK = 2_000_000


def with_white(model: Model, white: int) -> Model:
    """The same model, told which value is white in the 16-bit files that it is to be given."""
    model.recipe = replace(model.recipe or data.Recipe(), white=white_of(model)).with_white(white)
    return model


def _load(model: Model, source: Source, said: Said, anew: bool, options: Said) -> Dataset:
    """Reads as the model's training data was read, as far as that applies to this data."""
    kept = dict(model.read_options)
    if anew:
        kept = {name: kept[name] for name in kept.keys() & {"images", "masks", *_GROUPINGS}}
    if _GROUPINGS & said.keys():
        kept = {name: kept[name] for name in kept.keys() - _GROUPINGS}
    fixed: Said = {"task": model.task} if model.task and model.class_names and not anew else {}
    while True:
        try:
            return data.load(source, **options, **kept | fixed | said)
        except InapplicableOptionError as error:
            if kept.pop(error.option, None) is None:
                raise
        except data.AmbiguousDataError as error:
            fitting = [own for _, own in error.choices if own.get("task") == task_of(model)]
            if anew or len(fitting) != 1 or "task" in kept | fixed | said:
                raise
            fixed = fitting[0]
        except data.MixedSizesError:  # for a model of any size, which has no recipe
            survey = data.survey(source, **kept | fixed | said)
            assert survey is not None
            options = options | {"image_size": survey.size}


def load_for(
    model: Model, source: Source, said: Said, *, anew: bool = False, **options: Any
) -> Dataset:
    """The data, prepared for a model. With `anew`, it may be for another task."""
    recipe = predict.recipe_of(model) if len(model.input.dims) == 3 else model.recipe
    samples = _load(model, source, said, anew, {"recipe": recipe} | options)
    if samples.class_names and (samples.labels.ndim >= 3) != labels_pixels(model):
        gives, has = ("pixel", "image") if labels_pixels(model) else ("image", "pixel")
        raise ValueError(
            f"The model gives a class for each {gives}, but {source} has one for each {has}."
        )
    values, names = samples.recipe and samples.recipe.mask_values, model.class_names
    if values and names and len(names) == len(values) and recipe and "recipe" not in options:
        # The model's names stand for its mask values, or else for the data's in rising order.
        known = set(names) == set(samples.class_names or ())
        if recipe.mask_values == values or (recipe.mask_values is None and not known):
            for part in filter(None, (samples, samples.validation)):
                part.class_names = names
    if not anew:
        check_scorable(model, samples)
    model.pixels = scale_of_set(model, samples) or model.pixels
    samples = with_scaled_images(model, samples)
    samples.validation = samples.validation and with_scaled_images(model, samples.validation)
    return samples


def load_to_train(
    model: Model, source: Source, said: Said, names: list[str] | None = None, **options: Any
) -> Dataset:
    """As `load_for`, of any task or classes. `names` are for mask values that the model lacks."""
    recipe = predict.recipe_of(model)
    if not said.keys() & {"classes", "binary", "ignore"}:
        try:
            return load_for(model, source, said, anew=True, **options)
        except ValueError:
            if not recipe.mask_values:
                raise
    recipe = replace(recipe, mask_values=None)
    return load_for(model, source, {"classes": names} | said, anew=True, recipe=recipe, **options)


def head_fits(model: Model, samples: Dataset) -> bool:
    """Whether the model's outputs already stand for what the samples have."""
    ours, theirs, units = model.class_names, samples.class_names, model.output.dims[-1] or 0
    if task_of(model) != (task := proposal.task_of(samples)) or lacks_class_order(model, samples):
        return False
    if not (ours and theirs):
        count = len(theirs) if theirs else proposal.propose(samples).classes
        return count == (units if task in COLUMN_TASKS else max(2, units))
    if task == "numbers":
        return sorted(ours) == sorted(theirs)
    # More data may lack a few of the classes. Two of ImageNet's thousand are another task.
    return set(theirs) <= set(ours) and (task == "masks" or 2 * len(theirs) > len(ours))


def with_head_for(model: Model, outputs: int, task: str) -> Model:
    """As `models.with_new_head`, but it first freezes a large imported network for whole images."""
    if model.imported and task != "masks" and model.count_params() > _LARGE_NETWORK:
        model.trainable = False
    return with_new_head(model, outputs, task)


def proposal_options(model: Model) -> dict[str, Any]:
    """The keywords of `proposal.propose` that suit a model with a new last layer."""
    height, width, _ = model.input.dims
    learning = [layer.trainable for layer in model.layers if isinstance(layer, Weighted)]
    if sum(learning) == 1 < len(learning) and not labels_pixels(model):  # only the head trains
        return {"weights": "imagenet"}
    return {"window": (height, width) if height and width else None}
