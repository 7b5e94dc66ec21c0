"""Checks that a user's images are on the scale that a model was trained on."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data import Recipe
from ..support.arrays import ValueRange

# A dark photo is far fainter than a whole set, but little is much brighter than all of it.
_MAX_FAINTER, _MAX_BRIGHTER = 50, 8
_SAMPLED_VALUES = 12  # evenly spread, these tell the scale of nearly any batch
_MANY = 16  # samples, which are hardly all dark or all bright; and values that make a picture
_MIN_WHITE = 16  # training values that reach this count grey levels, and are not fractions


def check_depth(data: Any, trained: Recipe | None) -> None:
    """Refuses a set that was loaded with 8 bits where training had 16, or the reverse."""
    given = getattr(data, "recipe", None)
    if given and trained and {given.depth, trained.depth} == {"uint8", "uint16"}:
        raise ValueError(
            f"These images were loaded as {given.depth}, but the model's are {trained.depth}, "
            "which is another scale. Load them with the training data's recipe: "
            "data.load(path, recipe=model.recipe)."
        )


def _grey_level(low: float, high: float) -> float:
    """A little over one step of an 8-bit image, on the scale of this training range."""
    return 1.001 if high >= _MIN_WHITE else 1.001 / 255 if low >= 0 else 0


@lru_cache(32)
def _limits(low: float, high: float) -> tuple[float, float, float]:
    """The least value on this scale, the size up to which input is faint, and its greatest size."""
    size = max(-low, high)
    faint = max(size / _MAX_FAINTER, _grey_level(low, high), 255 * (size > _MAX_BRIGHTER * 255))
    most = _MAX_BRIGHTER * size
    if low < 0:
        most = 2 if low == -1 and high <= 1 else most
        return -most, faint, most
    # However dark the training images were, others may reach white.
    white = 1 if high <= 1 or high % 1 else 255 if high <= 255 else 65535
    return -max(high, white) / 3, faint, max(most, white)


def _disagrees(images: NDArray[Any], span: ValueRange, trained: ValueRange) -> bool:
    (least, greatest), (low, high) = span, trained
    floor, faint, most = _limits(low, high)
    size, many = max(-least, greatest), len(images) >= _MANY
    if least < floor or size > most:
        return True
    if least == greatest or images.size < _MANY:
        return False
    if low < -high / 8 and least >= 0 and greatest <= 1 and (least == 0 or (many and high > 1)):
        return True  # fractions, where training was centred on 0
    if low >= 0 > least and size < high / _MAX_BRIGHTER and high >= _MIN_WHITE:
        return True  # the reverse, where training had grey levels
    if size > faint or images.dtype == np.uint16:
        return False
    if size <= (level := _grey_level(low, high)):
        # A dark image has nothing between black and the first grey.
        return many or bool(((images > 0) & (images < 0.99 * level)).any())
    return images.itemsize == 1 if high > 255 and not many else many and (low < 0 or high > 255)


def check_scale(
    images: NDArray[Any], trained: ValueRange | None, *, validating: bool = False
) -> None:
    """Refuses values on another scale than the training data's. Dark and blank images pass."""
    if trained is None or images.size == 0:
        return
    low, high = trained
    floor, faint, most = _limits(low, high)
    # A sample clears most batches quickly. Only the whole batch can show that all of it is small.
    sample = images.ravel()[:: images.size // _SAMPLED_VALUES | 1].tolist()
    sample.sort()
    least, greatest = sample[0], sample[-1]
    if low < 0:
        if floor <= least and greatest <= most and (least < -faint or greatest > faint + 1):
            return
    elif least >= 0 and faint < greatest <= most:
        return
    span = float(images.min()), float(images.max())
    if low == high or not np.isfinite(span).all() or not _disagrees(images, span, (low, high)):
        return
    found = f"run from {span[0]:g} to {span[1]:g}"
    if validating:
        raise ValueError(
            f"The validation values {found}, but the training values from {low:g} to {high:g}. "
            "Scale both alike."
        )
    raise ValueError(
        f"These values {found}, but the model was trained on {low:g} to {high:g}. Scale them as "
        "the training data was scaled; for image files, --pixels or model.pixels names that "
        "scale. To use another scale on purpose, set model.input_range = None."
    )
