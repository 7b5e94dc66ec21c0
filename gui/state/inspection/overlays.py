"""Images as 8-bit RGB, plain or under a mask or a heat map."""

import colorsys
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyconv.data import Dataset

Rgb = NDArray[np.uint8]
Span = tuple[float, float]

# Okabe and Ito's colours, which stay apart with any colour blindness.
_CLASSES = ("e69f00", "56b4e9", "009e73", "cc79a7", "f0e442", "0072b2", "d55e00")
_HEAT_STOPS = np.array([(8, 6, 40), (96, 24, 128), (204, 60, 84), (250, 150, 30), (255, 250, 170)])
HEAT: Rgb = np.stack(
    [np.interp(range(256), np.linspace(0, 255, 5), part) for part in _HEAT_STOPS.T], 1
).astype(np.uint8)
WRONG = (255, 40, 130)
_MEASURED_VALUES = 1 << 22
_CLIPPED = 0.0005  # of the values at each end, so that a hot pixel does not darken the rest
_STRIPES = 14  # along a picture's longer side


def span_of(images: Dataset) -> Span:
    """The values to show as black and as white: one scale for a whole set, from a sample of it."""
    if images.images.dtype == np.uint8:
        return 0, 255
    stride = 1 + len(images) * images.images[0].size // _MEASURED_VALUES
    return span_within(images.images[images.rows[::stride]])


def span_within(pixels: NDArray[Any]) -> Span:
    """The range of nearly all the values in the channels that show."""
    values = _shown(pixels) if pixels.ndim > 2 else pixels
    if not (finite := values[np.isfinite(values)].astype(np.float32)).size:
        return 0, 1
    low, high = np.quantile(finite, [_CLIPPED, 1 - _CLIPPED], method="nearest").tolist()
    return (low, high) if low < high else (float(finite.min()), float(finite.max()))


def _shown(pixels: NDArray[Any]) -> NDArray[Any]:
    return pixels[..., : 3 if pixels.shape[-1] >= 3 else 1]


def plain(image: NDArray[Any], span: Span) -> Rgb:
    """Of three channels or more, the first three show, and else the first. Features make a row."""
    picked, (low, high) = _shown(np.atleast_3d(image)), span
    if picked.dtype != np.uint8:
        scaled = (picked.astype(np.float32) - low) * (255 / (high - low or 1))
        picked = (np.fmin(np.fmax(scaled, 0), 255) + 0.5).astype(np.uint8)
    return np.broadcast_to(picked, (*picked.shape[:2], 3))


def class_colour(number: int) -> tuple[int, ...]:
    """Red, green and blue for a class of pixels."""
    if number < len(_CLASSES):
        return tuple(bytes.fromhex(_CLASSES[number]))
    return tuple(int(255 * part) for part in colorsys.hsv_to_rgb(number * 0.618 % 1, 0.7, 0.95))


def masked(picture: Rgb, classes: NDArray[Any], clear: int) -> Rgb:
    """Each class in its colour on grey, but for the class `clear`."""
    entries = np.clip(classes, 0, 255).astype(np.intp) << 8 | picture[..., 1]
    return np.asarray(_tints(clear).take(entries, axis=0))


@lru_cache(maxsize=8)
def _tints(clear: int) -> Rgb:
    """Each of 256 classes over each of 256 greys: a sheet of thumbnails has no time to blend."""
    numbers = np.arange(256)
    colours = np.array([class_colour(number) for number in range(256)])[:, None]
    return _blend(numbers[:, None], colours, 0.65 * (numbers != clear)[:, None]).reshape(-1, 3)


def marked(picture: Rgb, wrong: NDArray[np.bool_]) -> Rgb:
    """The wrong pixels in one bright colour, on grey."""
    return _blend(picture.mean(axis=2, keepdims=True), np.array(WRONG), 0.85 * wrong)


def striped(picture: Rgb, classes: NDArray[Any], void: int | None) -> Rgb:
    """The picture with stripes wherever its mask is void."""
    if void is None or not (covered := classes == void).any():
        return picture
    height, width = classes.shape
    period = max(3, max(height, width) // _STRIPES)
    dark = np.add.outer(np.arange(height), np.arange(width)) % period < period / 3
    # Some of the image stays visible between the stripes.
    stripes = np.where(dark, np.uint8(110), 170 + picture.min(axis=2) // 3)
    return np.where(covered[..., None], stripes[..., None], picture)


def heated(picture: Rgb, heat: NDArray[Any]) -> Rgb:
    """A map from 0 to 1, over the picture in grey."""
    colours = HEAT[(255 * np.fmin(np.fmax(heat, 0), 1)).astype(np.uint8)]
    return _blend(picture.mean(axis=2, keepdims=True), colours, np.full(heat.shape, 0.68))


def _blend(under: NDArray[Any], over: NDArray[Any], opacity: NDArray[Any]) -> Rgb:
    share = opacity[..., None].astype(np.float32)
    return np.asarray(under * (1 - share) + over * share, np.uint8)
