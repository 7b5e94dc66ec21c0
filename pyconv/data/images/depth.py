"""Relates 16-bit values to 8-bit ones. Cameras of 10, 12 or 14 bits leave the upper bits empty."""

from collections.abc import Sequence

import numpy as np

from .picture import UnreadableError
from .pixels import Pixels, rounded

FULL = 65535
_MAX_DARK = 2**14 - 1
_SAMPLED_VALUES = 2**14
_MANY_FILES = 10
_OUTLYING = 4  # times the rest


def _sample(pixels: Pixels) -> Pixels:
    step = 1 + int((pixels.size / _SAMPLED_VALUES) ** 0.5)
    return pixels[::step, ::step]


def brightness_of(pixels: Pixels) -> int:
    """How much of the 16-bit range an image uses, but for hot pixels, rows and columns.

    One that was widened from 8 bits uses all. One without contrast shows nothing, and gives 0.
    """
    peak = int(pixels.max())
    if peak == pixels.min():
        return 0
    if not peak % 257 and not (_sample(pixels) % 257).any():
        return FULL
    shared = int(np.minimum(pixels[1:, 1:], pixels[:-1, :-1]).max(initial=0))
    return shared if 0 < _OUTLYING * shared < peak and shared > np.median(_sample(pixels)) else peak


def white_for(brightness: Sequence[int]) -> int:
    """The top of the fewest bits that hold a set. One odd file among many does not count."""
    *rest, peak = sorted(filter(None, brightness)) or [FULL]
    if len(rest) >= _MANY_FILES and peak > _OUTLYING * rest[-1]:
        peak = rest[-1]
    return (1 << max(8, peak.bit_length())) - 1 if peak <= _MAX_DARK else FULL


def white_after(depth: str | None, greatest: float) -> int | None:
    """What the greatest training value says of `white`, for a recipe that does not."""
    if depth == "uint16" and 0 < greatest <= _MAX_DARK:
        return white_for([int(greatest)])
    # A model that trained on dark pixels takes dark ones.
    return FULL if depth == "uint8" and greatest <= _MAX_DARK // 255 else None


def check_brightness(pixels: Pixels, depth: str | None, white: int | None) -> None:
    """Refuse a 16-bit image that is not on the scale that a recipe takes it to be on."""
    if white is None and depth == "uint8" and 0 < (peak := brightness_of(pixels)) <= _MAX_DARK:
        raise UnreadableError(
            f"its 16-bit values reach only {peak:,}, so it may be a dark picture or a bright one "
            "of fewer bits, and the model's images had 8. Save it with 8 bits, train on files "
            "like it, or say which value is white: dataclasses.replace(model.recipe, white=4095)"
        )
    if white and white < FULL and np.mean(_sample(pixels) > min(_OUTLYING * white, 2**15)) > 0.05:
        raise UnreadableError(
            f"its 16-bit values reach {pixels.max():,}, but those of the training images end at "
            f"{white:,}. Save it as they were saved, or with 8 bits"
        )


def with_depth(pixels: Pixels, depth: str | None, white: int | None = None) -> Pixels:
    """Move 8 and 16 bits onto each other's scale, where `white` stands for 255.

    Floats have no known scale, and keep their values.
    """
    if depth is None or pixels.dtype == depth:
        return pixels
    if depth == "float32" or pixels.dtype.kind != "u":
        return pixels.astype(np.float32, copy=False)
    ratio = np.float32((white or FULL) / 255)
    return rounded(pixels * ratio if depth == "uint16" else pixels / ratio, np.dtype(depth))
