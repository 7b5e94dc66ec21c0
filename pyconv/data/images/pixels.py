"""Changes of channels. Widening them gives the same before or after a resize."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]
Bounds = tuple[tuple[float, float], tuple[float, float]]  # of rows and of columns, as fractions

WHOLE: Bounds = ((0, 1), (0, 1))

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601
_VALUES_IN_A_BLOCK = 2**18


def white_of(dtype: np.dtype[Any]) -> int:
    """The value of white, and of full opacity."""
    return int(np.iinfo(dtype).max) if dtype.kind == "u" else 1


def rounded(values: Pixels, dtype: np.dtype[Any]) -> Pixels:
    """Return computed values in a type that pixels are stored in."""
    if dtype.kind == "u":
        values = np.rint(values).clip(0, white_of(dtype))
    return values.astype(dtype, copy=False)


def over_white(pixels: Pixels) -> Pixels:
    """Lay pixels whose last channel is alpha on a white ground."""
    white = white_of(pixels.dtype)
    colour, alpha = pixels[..., :-1], pixels[..., -1:]
    if alpha.min() == white:
        return colour
    # In blocks of rows, as the floats of a whole large image would take many times its memory.
    result, top = np.empty(colour.shape, pixels.dtype), np.float32(white)
    step = 1 + _VALUES_IN_A_BLOCK // pixels[0].size
    for rows in (slice(start, start + step) for start in range(0, len(pixels), step)):
        result[rows] = rounded(top - (top - colour[rows]) * (alpha[rows] / top), pixels.dtype)
    return result


def with_channels(pixels: Pixels, channels: int | None) -> Pixels:
    """Return grey or RGB pixels as grey, RGB or RGBA. Grey with alpha can become RGBA too."""
    own = pixels.shape[-1]
    if channels in (None, own):
        return pixels
    if (own, channels) == (3, 1):
        return rounded((pixels * _LUMA).sum(axis=-1, keepdims=True), pixels.dtype)
    if (own, channels) == (1, 3):
        return pixels.repeat(3, axis=-1)
    if (own, channels) == (2, 4):
        return pixels[..., [0, 0, 0, 1]]
    if own in (1, 3) and channels == 4:
        opaque = np.full_like(pixels[..., :1], white_of(pixels.dtype))
        return np.concatenate([with_channels(pixels, 3), opaque], axis=-1)
    raise ValueError(f"An image of {own} channels cannot become one of {channels}.")
