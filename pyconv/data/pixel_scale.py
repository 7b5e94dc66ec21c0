"""The scales on which models take pixels, by the names that `--pixels` has for them."""

import copy
import tempfile
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..support.arrays import ValueRange, blocks
from .cache import MAX_BYTES_IN_MEMORY, cache_folder
from .dataset import Dataset
from .images.depth import FULL

CHOICES = "0-255, 0-1, -1-1, imagenet, or MEAN:STD for (x - MEAN) / STD on values of 0 to 255"

_NAMED = {
    "0-255": "0:1",
    "0-1": "0:255",
    "-1-1": "127.5:127.5",
    "imagenet": "123.675,116.28,103.53:58.395,57.12,57.375",
}


class PixelScale(NamedTuple):
    """(x - mean) / deviation, for x from 0 to 255. Each has one value, or one for each channel."""

    mean: NDArray[np.float32]
    deviation: NDArray[np.float32]

    @classmethod
    def named(cls, name: str, channels: int) -> "PixelScale":
        """The scale of one of `CHOICES`, for images of so many channels."""
        try:
            sides = _NAMED.get(name, name).split(":")
            mean, deviation = (np.array(side.split(","), np.float32) for side in sides)
        except (ValueError, AttributeError, TypeError):
            raise ValueError(f"pixels (--pixels) is {name!r:.60}; expected {CHOICES}.") from None
        if not (np.isfinite([*mean, *deviation]).all() and deviation.min() >= 1):
            raise ValueError(
                f"pixels (--pixels) is {name!r:.60}; expected a finite MEAN and a STD of at least "
                "1. If they are for values of 0 to 1, multiply both by 255."
            )
        if name in _NAMED and channels == 1:
            return cls(mean.mean(keepdims=True), deviation.mean(keepdims=True))
        if not {len(mean), len(deviation)} <= {1, channels}:
            raise ValueError(
                f"pixels (--pixels) is {name!r:.60}, which is not for the model's {channels} "
                "channels. Give MEAN:STD, each as one number or one for each channel, with commas."
            )
        return cls(mean, deviation)

    @property
    def span(self) -> ValueRange:
        """What black and white become."""
        black, white = ((level - self.mean) / self.deviation for level in (0, 255))
        return float(black.min()), float(white.max())

    def applied(self, pixels: NDArray[Any], white: int | None = None) -> NDArray[Any]:
        """8-bit pixels, or 16-bit ones with that `white`, on this scale.

        A large result lies in a temporary file.
        """
        top = (white or FULL) if pixels.dtype == np.uint16 else np.iinfo(pixels.dtype).max
        per_level = np.float64(top / 255)  # so that white comes out exact
        if per_level == 1 and self.span == (0, 255):
            return pixels
        mean, deviation = ((each * per_level).astype(np.float32) for each in self)
        if 4 * pixels.size <= MAX_BYTES_IN_MEMORY:
            result: NDArray[Any] = pixels - mean
            result /= deviation
            return result
        cache_folder().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=cache_folder()) as file:
            result = np.asarray(np.memmap(file, np.float32, "w+", shape=pixels.shape))
        for start, block in blocks(pixels, None):
            result[start : start + len(block)] = (block - mean) / deviation
        return result


def scaled(data: Dataset, name: str, white: int | None = None) -> Dataset:
    """The set on that scale, by its own `white` if none is given. Its validation part stays."""
    data.keys()  # which are those of the pixels as they were
    result, recipe = copy.copy(data), data.recipe
    white = white or (recipe.white if recipe else None)
    result.images = PixelScale.named(name, data.image_shape[-1]).applied(data.images, white)
    result.pixels = name
    if recipe and result.images is not data.images:
        result.recipe = replace(recipe, depth="float32", white=white)
    return result


def scale_behind(span: ValueRange) -> str | None:
    """The named scale that scaled images of this range are on, if the range leaves no doubt."""
    least, greatest = span
    if 0 <= least <= 0.5 < greatest <= 1:
        return "0-1"
    # Other scalings hardly ever put both ends exactly on levels of an 8-bit file.
    for name in ("-1-1", "imagenet") if least < 0 < greatest else ():
        mean, deviation = PixelScale.named(name, 3)
        levels = np.array(span)[:, None] * deviation + mean
        exact = np.abs(levels - np.clip(np.rint(levels), 0, 255)) < 2e-4
        if exact.any(axis=1).all() and np.ptp(levels) > 127:
            return name
    return None
