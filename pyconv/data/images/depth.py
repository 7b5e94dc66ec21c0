"""Relates 16-bit values to 8-bit ones. Cameras of 10, 12 or 14 bits leave the upper bits empty."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .picture import UnreadableError
from .pixels import Pixels, rounded

FULL = 65535
_MAX_DARK = 2**14 - 1
_SAMPLED_VALUES = 2**14
_SAMPLED_IMAGES = 256
_MANY_FILES = 10
_OUTLYING = 4  # times the rest
_FEWER_BITS = 3  # times darker: two bits fewer, with some room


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


def brightness_in(images: Pixels) -> list[int]:
    """That of an even sample of a set. A 1 stands for the darker ones that it may have missed."""
    some = [*map(brightness_of, images[:: 1 + len(images) // _SAMPLED_IMAGES])]
    return some if len(some) == len(images) else [1, *some]


class Peaks(NamedTuple):
    """The brightness of a set's 16-bit files. One odd file among many is not the `top`."""

    least: int
    median: int
    top: int

    def __repr__(self) -> str:
        return repr(tuple(self))  # so that a Recipe's repr is code that needs no other name


def peaks_of(brightness: Sequence[int]) -> Peaks | None:
    """None if no file has any contrast."""
    if not (found := sorted(filter(None, brightness))):
        return None
    is_odd = len(found) > _MANY_FILES and found[-1] > _OUTLYING * found[-2]
    return Peaks(found[0], found[len(found) // 2], found[-1 - is_odd])


def white_for(peak: int) -> int:
    """The top of the fewest bits that hold that value."""
    return (1 << max(8, peak.bit_length())) - 1 if peak <= _MAX_DARK else FULL


def white_after(depth: str | None, greatest: float) -> int | None:
    """What the greatest training value says of `white`, for a recipe that does not."""
    if depth == "uint16" and 0 < greatest <= _MAX_DARK:
        return white_for(int(greatest))
    # A model that trained on dark pixels takes dark ones.
    return FULL if depth == "uint8" and greatest <= _MAX_DARK // 255 else None


def undecided(peak: int, trained: str = "nothing tells the model which") -> str:
    """Why 16-bit values that reach only so far are refused."""
    return (
        f"16-bit values reach only {peak:,}, so they may be dark or have fewer bits, and {trained}"
        ". Save them as the model's were, or say which value is white, such as 4095 for 12 bits or "
        "65535 if they are dark: --white VALUE, or model.recipe = model.recipe.with_white(VALUE)"
    )


def check_peaks(given: Peaks | None, count: int, trained: Peaks | None) -> None:
    """Refuse a set of many files that are all far darker than the usual training file."""
    if not (given and trained) or count < _MANY_FILES:
        return
    if given.top <= min(_MAX_DARK, trained.median / _FEWER_BITS):
        usual = f"the model's files usually reached {trained.median:,}"
        raise ValueError(f"The set's {undecided(given.top, usual)}.")


def check_eight_bits(peak: int) -> None:
    """Refuse a brightness that leaves open which 16-bit value an 8-bit 255 stands for."""
    if 0 < peak <= _MAX_DARK:
        raise UnreadableError(f"its {undecided(peak)}")


def check_brightness(
    pixels: Pixels, depth: str | None, white: int | None, trained: Peaks | None
) -> None:
    """Refuse a 16-bit image that is not on the scale that a recipe takes it to be on."""
    if white is None and depth == "uint8":
        check_eight_bits(brightness_of(pixels))
    limit = min(_MAX_DARK, trained.least / _FEWER_BITS) if trained and white in (None, FULL) else 0
    if trained and limit and 0 < (peak := brightness_of(pixels)) <= limit:
        darkest = f"the model's darkest file reached {trained.least:,}"
        raise UnreadableError(f"its {undecided(peak, darkest)}")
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
