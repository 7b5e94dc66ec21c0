"""The options that say how data is read, and loading it for a model."""

import inspect
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Annotated, Any

from typer import Option

from .. import data
from ..core.head import task_of
from ..data.options import TASKS, InapplicableOptionError, class_names
from ..inference import predict
from ..inference.matching import check_scorable, scale_of_set, with_scaled_images
from ..inference.tiling import labels_pixels
from ..models.model import Model
from .options import Classes, Pixels, Split

Said = dict[str, Any]
"""The reading options that were given, as keywords of `data.load`."""


def _option(kind: Any, metavar: str | None, text: str) -> Any:
    return Annotated[kind | None, Option(metavar=metavar, help=text, show_default=False)]


_OPTIONS = {
    "images": _option(str, "DIR", "The images' folder, or a pattern such as '*_sat.jpg'."),
    "masks": _option(str, "DIR", "The same for their masks."),
    "task": _option(str, "|".join(TASKS), "One class, several labels, regression or segmentation."),
    "label_column": _option(
        list[str], "NAME", "The table's target; it may be repeated. 'folder' takes the folders."
    ),
    "group_column": _option(
        str, "NAME", "A column whose equal values stay on one side of every split."
    ),
    "group": _option(str, "REGEX", "Finds such a group in each path, as 'patient[0-9]+' does."),
    "ignore": _option(
        list[str],
        "VALUE",
        "A mask value that is neither trained on, scored nor predicted; it may be repeated. "
        "'none' keeps all.",
    ),
    "binary": _option(bool, None, "Every mask value but the background is one class."),
    "classes": Classes,
    "pixels": Pixels,
}
_GROUPINGS = {"group", "group_column"}


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the reading options. Those that are given reach it as `said`."""

    @wraps(command)
    def with_options(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in _OPTIONS}
        given["classes"] = class_names(given["classes"])
        said = {name: value for name, value in given.items() if value not in (None, [])}
        data.ReadOptions(**said | {"classes": None})  # which refuses bad ones before any work
        command(**arguments, said=said)

    own = inspect.signature(command, eval_str=True).parameters
    parameters = [own[name] for name in own if name != "said"] + [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in _OPTIONS.items()
    ]
    vars(with_options)["__signature__"] = inspect.Signature(parameters)
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_options


def _load(model: Model, source: str, said: Said, anew: bool, options: Said) -> data.Dataset:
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
    model: Model, source: str, said: Said, *, anew: bool = False, **options: Any
) -> data.Dataset:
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


def parts_for(
    model: Model, source: str, said: Said, split: Split | None
) -> Iterator[tuple[data.Dataset, Split]]:
    """That part of the data, or each that it has from the fairest, prepared for the model."""
    found = False
    for part in [split] if split else Split:
        try:
            samples = load_for(model, source, said, split=part.value)
        except data.MissingPartError:
            if split or (part is Split.TRAIN and not found):
                raise
        else:
            found = True
            yield samples, part
