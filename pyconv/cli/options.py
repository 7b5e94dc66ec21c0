"""Arguments that several commands take."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from .. import data
from ..inference import predict
from ..inference.tiling import labels_pixels
from ..models.model import Model
from ..support.validation import Pair, format_shape
from .claims import claimed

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


def opened(path: Path) -> Model:
    """The model in a file."""
    from ..models import load_model

    return load_model(path.expanduser())


def warn_of_resizing(size: Pair) -> None:
    """Says that images with masks did not keep their own sizes."""
    warnings.warn(
        f"The images differ in size, so all are resized to {format_shape(size)}. "
        "Shrinking loses thin "
        "structures; `pyconv train --size` sets another size.",
        stacklevel=1,
    )


def load_for(model: Model, source: str, **options: Any) -> data.Dataset:
    """The data, prepared for a model. Mixed sizes that it has no recipe for take their median."""
    recipe = predict.recipe_of(model) if len(model.input.dims) == 3 else model.recipe
    try:
        samples = data.load(source, recipe=recipe, **options)
    except data.MixedSizesError:
        survey = data.survey(source)
        assert survey is not None
        warn_of_resizing(survey.size)
        options["image_size"] = survey.size
        samples = data.load(source, recipe=recipe, **options)
    if samples.class_names and (samples.labels.ndim >= 3) != labels_pixels(model):
        gives, has = ("pixel", "image") if labels_pixels(model) else ("image", "pixel")
        raise ValueError(
            f"The model gives a class for each {gives}, but {source} has one for each {has}."
        )
    for part in (samples, samples.validation):
        if part and part.names and part.recipe:  # arrays keep their values
            part.images = predict.on_scale(model, part.images)
            if part.images.dtype.kind == "f":
                part.recipe = replace(part.recipe, depth="float32")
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
