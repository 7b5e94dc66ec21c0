"""Puts the pixels of image files on the scale that a model takes, or asks what that is."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.network import Network
from ..data import Recipe
from ..data.images.depth import FULL, brightness_of, check_eight_bits, white_after
from ..data.images.picture import UnreadableError
from ..data.pixel_scale import CHOICES, PixelScale, scale_behind
from .input_checks import MIN_WHITE

_scale_behind, _named = lru_cache(32)(scale_behind), lru_cache(32)(PixelScale.named)


class UnknownScaleError(ValueError):
    """Nothing says on which scale the model takes pixels."""


def takes_stored_values(model: Network) -> bool:
    """Whether files reach it with the values that its recipe gives them."""
    if model.pixels is not None:
        return False
    if model.input_range is None:
        return not model.imported
    least, greatest = model.input_range
    of_integers = model.recipe is not None and model.recipe.depth in ("uint8", "uint16")
    return least >= 0 and (greatest >= MIN_WHITE or (of_integers and greatest % 1 == 0))


def scale_for(model: Network, pixels: NDArray[Any]) -> str | None:
    """The name of the scale to put these pixels on. None leaves them be, as it does all floats."""
    if pixels.dtype.kind != "u" or takes_stored_values(model):
        return None
    span = model.input_range
    if name := model.pixels or (span and _scale_behind((span[0], span[1]))):
        return name
    if pixels.itemsize > 1 and span and model.recipe and model.recipe.depth == "float32":
        return None  # it trained on measurements, which files of several types hold as they are
    cause = (
        f"The model trained on values from {span[0]:g} to {span[1]:g}, which does not show how "
        "they were made from pixels."
        if span
        else "The model is imported, and its file does not say how its pixels were scaled."
    )
    unnamed = model.imported and not model.class_names
    raise UnknownScaleError(
        f"{cause} Say so once with --pixels, or in Python with load_model(path, pixels=...) or "
        f"model.pixels. It is {CHOICES}."
        + " To score it or to get names, also list its outputs with --classes."
        * unnamed
    )


def white_of(model: Network) -> int | None:
    """The 16-bit value that is white to the model, if it has been told or has seen such files."""
    recipe = model.recipe or Recipe()
    if recipe.white or recipe.peaks:
        return recipe.white or FULL
    span = model.input_range
    depth = recipe.depth if takes_stored_values(model) else None
    return white_after(depth, span[1]) if span else None


def on_scale(model: Network, pixels: NDArray[Any]) -> NDArray[Any]:
    """The pixels of one image, as the model takes them."""
    if (name := scale_for(model, pixels)) is None:
        return pixels
    if (white := white_of(model)) is None and pixels.dtype == np.uint16:
        try:
            check_eight_bits(brightness_of(pixels))
        except UnreadableError as error:
            raise ValueError(f"The image cannot be used: {error}.") from error
    return _named(name, pixels.shape[-1]).applied(pixels, white)
