"""Checks that a user's images are on the scale that a model was trained on."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..data import Recipe
from ..support.arrays import ValueRange

# A dark photo is far fainter than a whole set, but little is much brighter than all of it.
_MAX_FAINTER, _MAX_BRIGHTER = 50, 8
_SAMPLED_VALUES = 12  # evenly spread, these tell the scale of nearly any batch
_MANY = 16  # samples, which are hardly all dark or all bright; and values that make a picture
MIN_WHITE = 16  # training values that reach this count grey levels, and are not fractions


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
    """A little over one step of an 8-bit image on this training scale, or 0 if that is unknown."""
    if high >= 128 or (high >= MIN_WHITE and high % 1 == 0):
        return 1.001
    return 1.001 / 255 if low >= 0 and high <= 1 else 0


@lru_cache(32)
def _limits(low: float, high: float) -> tuple[float, float, float]:
    """The least value on this scale, the size up to which input is faint, and its greatest size."""
    size = max(-low, high)
    faint = max(size / _MAX_FAINTER, _grey_level(low, high), 255 * (size > _MAX_BRIGHTER * 255))
    most = _MAX_BRIGHTER * size
    if low < 0:
        most = 1.5 if low == -1 and high <= 1 else most  # x / 127.5 - 1, with room for noise
        return -most, faint, most
    # However dark the training images were, others may reach white.
    white = 1 if high <= 1 or high % 1 else 255 if high <= 255 else 65535
    return -max(high, white) / 3, faint, max(most, white)


def _in_steps(values: ArrayLike, step: float, start: float = 0) -> bool:
    """Whether the values are 8-bit levels that were scaled to lie `step` apart."""
    levels = (np.asarray(values, np.float64) - start) / step
    return bool(np.abs(levels - np.rint(levels)).max() < 1e-3)


def _scaled_otherwise(images: NDArray[Any], span: ValueRange, trained: ValueRange) -> bool:
    """Whether values within ±1 are x / 255 or x / 127.5 - 1, and centred training's were not."""
    some = np.unique(images.flat[:: images.size // 1024 | 1])
    if span == (0, 1) and len(images) >= _MANY:
        return True
    if len(some) < _MANY // 2 or not _in_steps(some, 1 / 255):
        return False
    if not _in_steps(trained, 1 / 255):
        return True
    return _in_steps(trained, 2 / 255, -1) and not _in_steps(some, 2 / 255, -1)


def _too_faint(images: NDArray[Any], size: float, trained: ValueRange) -> bool:
    """Whether small values are on a smaller scale, and not just dark."""
    low, high = trained
    if images.dtype.kind in "ui":
        return images.itemsize == 1 and high > _MAX_BRIGHTER * 255
    if size <= (level := _grey_level(low, high)):
        # A dark image has nothing between black and the first grey.
        return bool(((images > 0) & (images < 0.99 * level)).any())
    return len(images) >= _MANY and high >= MIN_WHITE and (low < 0 or high > 255)


def _disagrees(images: NDArray[Any], span: ValueRange, trained: ValueRange) -> bool:
    (least, greatest), (low, high) = span, trained
    floor, faint, most = _limits(low, high)
    size = max(-least, greatest)
    if least < floor or size > most:
        return True
    if least == greatest or images.size < _MANY:
        return False
    if low < -high / 8 and size <= 1 and _scaled_otherwise(images, span, trained):
        return True
    if low >= 0 and least < -size / 4 and size < high / _MAX_BRIGHTER and high >= 128:
        return True  # centred on 0, where training had grey levels
    return size <= faint and _too_faint(images, size, trained)


def _plainly_agrees(images: NDArray[Any], low: float, high: float) -> bool:
    """A sample clears most batches quickly. Only the whole can show that all of it is small."""
    _, faint, most = _limits(low, high)
    sample = images.ravel()[:: images.size // _SAMPLED_VALUES | 1].tolist()
    sample.sort()
    least, greatest = sample[0], sample[-1]
    if low >= 0:
        return bool(least >= 0 and faint < greatest <= most)
    if low == -1 and high <= 1:
        return bool(-1 <= least < -faint and greatest <= 1)
    size, between_levels = max(-least, greatest), 0.01 < least * 255 % 1 < 0.99
    return bool(size <= most and (size > 1 + faint or (least < -faint and between_levels)))


def check_scale(
    images: NDArray[Any], trained: ValueRange | None, *, validating: bool = False
) -> None:
    """Refuses values on another scale than the training data's. Dark and blank images pass."""
    if trained is None or images.size == 0:
        return
    low, high = trained
    if _plainly_agrees(images, low, high):
        return
    span = float(images.min()), float(images.max())
    if low == high or not math.isfinite(sum(span)) or not _disagrees(images, span, (low, high)):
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
