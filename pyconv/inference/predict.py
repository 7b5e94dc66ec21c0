"""From one file or picture to a model's answer: a class, or a mask."""

import os
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..core.head import last_activation, regresses, task_of
from ..core.trainable import TrainableNetwork
from ..data import Recipe, image_size
from ..engine.storage import Floats
from ..metrics import COLUMN_TASKS, classes_of
from ..support.arrays import centres
from ..support.validation import as_real_array, format_shape
from .arrays import predict
from .file_scale import on_scale, takes_stored_values, white_of
from .input_checks import check_scale
from .tiling import labels_pixels, tile_size, tiles_over

Picture = str | os.PathLike[str] | ArrayLike


@dataclass(frozen=True, eq=False)
class Classification:
    """The likeliest class of an image, by name and by number, and every class's probability."""

    label: str
    probability: float
    number: int
    probabilities: Floats = field(repr=False)


def class_names_of(model: TrainableNetwork) -> list[str]:
    """A name for each of the model's classes: its own, or else the number."""
    names, count = model.class_names or [], max(2, model.output.dims[-1] or 0)
    return [str(names[number] if number < len(names) else number) for number in range(count)]


def column_names_of(model: TrainableNetwork) -> list[str]:
    """A name for each of the model's tags or numbers."""
    names, count = model.class_names or [], model.output.dims[-1] or 0
    return names if len(names) == count else [f"output {number}" for number in range(count)]


def recipe_of(model: TrainableNetwork) -> Recipe:
    """The model's recipe, with what its input says where that is silent."""
    if len(model.input.dims) != 3:
        raise ValueError(
            f"The model takes rows of {format_shape(model.input.dims)} numbers, not images. "
            "Use predict."
        )
    height, width, channels = model.input.dims
    recipe = model.recipe or Recipe()
    depth = recipe.depth if takes_stored_values(model) else None
    recipe = replace(recipe, channels=channels, depth=depth, white=white_of(model))
    if recipe.size is None and height and width and not labels_pixels(model):
        return replace(recipe, size=(height, width))
    return recipe


def _as_seen(picture: Any) -> Picture:
    """A Pillow image's own array ignores its orientation, and may hold inks or palette indices."""
    if hasattr(picture, "getexif"):
        from PIL import ImageOps

        picture = ImageOps.exif_transpose(picture)
        if picture.mode[0] not in "IF" and picture.mode not in ("L", "RGB"):
            picture = picture.convert("RGBA")
    return cast(Picture, picture)


def prepare(model: TrainableNetwork, picture: Picture) -> NDArray[Any]:
    """One image as the model takes it."""
    recipe, picture = recipe_of(model), _as_seen(picture)
    is_file = isinstance(picture, str | os.PathLike)
    pixels = recipe.read(picture) if is_file else recipe.prepare(picture)  # type: ignore[arg-type]
    pixels = on_scale(model, pixels)
    if labels_pixels(model):
        return pixels
    # A classifier that trained on crops has a recipe for the larger images.
    sides = zip(model.input.dims, pixels.shape, strict=True)
    return np.asarray(centres(pixels[None], tuple(wanted or side for wanted, side in sides))[0])


def check_answers(model: TrainableNetwork, *, masks: bool) -> None:
    """Refuses a model that does not give that kind of answer."""
    recipe_of(model)
    squashed = last_activation(model) in ("softmax", "sigmoid", "linear")
    if regresses(model, model.loss) or not squashed:
        raise ValueError(
            "The model gives numbers, not classes. Use estimate, or predict on its prepare(path)."
        )
    if masks != labels_pixels(model):
        kind, other = ("image", "classify") if masks else ("pixel", "segment")
        raise ValueError(f"The model gives a class for each {kind}. Use {other}.")


def answers(model: TrainableNetwork, images: NDArray[Any]) -> Floats:
    """The outputs for a batch of prepared images, with logits turned into probabilities."""
    scores = predict(model, images)
    if last_activation(model) == "linear" and (task := task_of(model)) != "numbers":
        independent = scores.shape[1] == 1 or task == "tags"
        rivals = np.logaddexp(0, scores) if independent else np.logaddexp.reduce(scores, 1)[:, None]
        scores = np.exp(scores - rivals)
    if not np.isfinite(scores).all():
        raise ValueError("The model's output is NaN. Check the image for NaN or infinite pixels.")
    return scores


def classify(model: TrainableNetwork, images: NDArray[Any]) -> list[Classification]:
    """The likeliest class of each in a batch of prepared images."""
    scores = answers(model, images)
    if scores.shape[1] == 1 and model.task == "tags":
        raise ValueError("The model gives one tag's probability, not a class. Use estimate.")
    if scores.shape[1] == 1:
        scores = np.hstack([1 - scores, scores])
    names, winners = class_names_of(model), scores.argmax(axis=1).tolist()
    return [
        Classification(names[number], float(row[number]), number, row)
        for number, row in zip(winners, scores, strict=True)
    ]


def estimate(model: TrainableNetwork, image: NDArray[Any]) -> dict[str, float]:
    """The numbers or the tags' probabilities of a prepared image, by name."""
    if task_of(model) not in COLUMN_TASKS or len(model.output.dims) != 1:
        raise ValueError(
            "The model gives no row of tags or numbers. Use classify, segment or predict."
        )
    return dict(zip(column_names_of(model), answers(model, image[None])[0].tolist(), strict=True))


def size_of(picture: Picture) -> tuple[int, int]:
    """The height and width that an image has before it is prepared."""
    if isinstance(picture, str | os.PathLike):
        return image_size(picture)
    height, width = as_real_array("The image", _as_seen(picture)).shape[:2]
    return height, width


def segment(model: TrainableNetwork, image: NDArray[Any], size: tuple[int, int]) -> NDArray[Any]:
    """The mask of a prepared image, in the values of the training masks and at that size."""
    threshold = 0.0 if last_activation(model) == "linear" else 0.5
    tile = tile_size(model, image.shape)
    if tile is None:
        classes = classes_of(predict(model, image[None])[0], threshold)
    else:
        check_scale(image[None], model.input_range)
        classes = np.empty(image.shape[:2], np.int32)
        for part in tiles_over(image.shape, tile):
            scores = predict(model, part.cut(image), checked=True)[0]
            classes[part.place] = classes_of(scores[part.core], threshold)
    return recipe_of(model).restore_mask(classes, size)
