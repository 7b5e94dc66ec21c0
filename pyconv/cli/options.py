"""Arguments that several commands take."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from .. import data
from ..inference import predict
from ..inference.matching import scale_of_set, with_scaled_images
from ..inference.tiling import labels_pixels
from ..models.model import Model
from .claims import claimed
from .messages import say

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A .pyconv or .onnx file.")]
Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A folder with a sub-folder for each class, images/ beside masks/, a CSV, an .npz, "
        "IDX or CIFAR files, or a name such as digits or fashion-mnist.",
    ),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what is already at --out.")]
Pixels = Annotated[
    str | None,
    Option(
        metavar="SCALE",
        help="What an imported model takes: 0-255, 0-1, -1-1, imagenet, or MEAN:STD. It is "
        "remembered.",
    ),
]
Classes = Annotated[
    str | None,
    Option(
        metavar="NAMES|FILE",
        help="Names for an imported model's outputs, in order, or for mask values: with commas "
        "between them, or in a file with one on each line.",
    ),
]

_MAX_NAMES_BYTES = 1 << 24


def class_names(given: str | None) -> list[str] | None:
    """The names that --classes lists, or that its file does."""
    if given is None:
        return None
    if not os.path.isfile(path := os.path.expanduser(given)):  # noqa: PTH111, PTH113
        if "," not in given and given.lower().endswith((".txt", ".names", ".json", ".csv")):
            raise FileNotFoundError(f"--classes is {given!r}, but there is no such file.")
        return [name.strip() for name in given.split(",")]
    from ..formats.limits import checked_size

    checked_size(Path(path), _MAX_NAMES_BYTES)
    try:
        lines = Path(path).read_text("utf-8-sig").strip().splitlines()
    except UnicodeDecodeError:
        raise ValueError(f"{given} is not UTF-8 text; expected a name on each line.") from None
    if lines and lines[0].startswith(("[", "{")) and lines[-1].endswith(("]", "}")):
        raise ValueError(f"{given} looks like JSON; expected a name on each line.")
    return [name.strip() for name in (lines[0].split(",") if len(lines) == 1 else lines)]


def opened(
    path: Path, pixels: str | None = None, classes: list[str] | None = None, task: str | None = None
) -> Model:
    """The model in a file. What the options say of it is kept for the next command."""
    from ..formats import answers
    from ..models import load_model

    given = answers.Answers(pixels, classes, task)
    model = load_model(path := path.expanduser(), **given._asdict())
    place = answers.place_for(path)
    try:
        if any(given) and answers.remember(path, given):
            say(f"What you said of {path.name} is kept in {place}.", error=True)
    except OSError as error:
        say(f"{place} cannot be written ({error.strerror}), so it will ask again.", error=True)
    return model


def load_for(model: Model, source: str, *, anew: bool = False, **options: Any) -> data.Dataset:
    """The data, prepared for a model. `anew` allows mask values that it does not know."""
    recipe = predict.recipe_of(model) if len(model.input.dims) == 3 else model.recipe
    if recipe and anew:
        recipe = replace(recipe, mask_values=None)
    if model.task and model.class_names:  # so that a table is read as it was for training
        options.setdefault("task", model.task)
    try:
        samples = data.load(source, recipe=recipe, **options)
    except data.MixedSizesError:  # for a model of any size, which has no recipe
        survey = data.survey(source)
        assert survey is not None
        options["image_size"] = survey.size
        samples = data.load(source, recipe=recipe, **options)
    if samples.class_names and (samples.labels.ndim >= 3) != labels_pixels(model):
        gives, has = ("pixel", "image") if labels_pixels(model) else ("image", "pixel")
        raise ValueError(
            f"The model gives a class for each {gives}, but {source} has one for each {has}."
        )
    values, names = samples.recipe and samples.recipe.mask_values, model.class_names
    if values and names and len(names) == len(values) and recipe and not anew:
        # The model's names stand for its mask values, or else for the data's in rising order.
        known = set(names) == set(samples.class_names or ())
        if recipe.mask_values == values or (recipe.mask_values is None and not known):
            for part in filter(None, (samples, samples.validation)):
                part.class_names = names
    model.pixels = scale_of_set(model, samples) or model.pixels
    samples = with_scaled_images(model, samples)
    samples.validation = samples.validation and with_scaled_images(model, samples.validation)
    return samples


def names_folder(out: str) -> bool:
    """Whether an --out is a folder, or ends as one that is yet to be made."""
    return Path(out).expanduser().is_dir() or out.endswith(("/", os.sep))


@contextmanager
def reserved(path: Path, overwrite: bool) -> Iterator[None]:
    """Makes the file's folder, and keeps other commands off the file. Replaces none unasked."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with claimed(path):
        if path.is_file() and not overwrite:
            raise FileExistsError(f"{path} exists. Name another with --out, or add --overwrite.")
        yield
