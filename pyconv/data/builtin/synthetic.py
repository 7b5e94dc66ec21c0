"""Coloured shapes, drawn on demand, for classification and segmentation."""

import colorsys
import math
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ..dataset import Dataset

if TYPE_CHECKING:
    from numpy.random import Generator

_NAMES = ("circle", "square", "triangle")
_CORNERS = (0, 4, 3)
_SMALLEST_SIDE = 16
_LARGEST_TILT = math.radians(20)
_NOISE = 16


def shapes(
    count: int = 1500,
    *,
    size: int | tuple[int, int] = 32,
    classes: int = 3,
    masks: bool = False,
    seed: int = 0,
) -> Dataset:
    """Draw `count` RGB images of circles, squares and triangles on a noisy ground.

    Colour says nothing about the class, so a network has to learn the outline.

    Args:
        count: How many images.
        size: Their side, or `(height, width)`.
        classes: 3, or 2 to leave out the triangles.
        masks: If false, an image has one shape and is labelled with its class. If true, it has
            two to four, and is labelled with a mask in which 0 is the background.
        seed: The same seed gives the same images.
    """
    height, width = size if isinstance(size, tuple | list) else (size, size)
    _require("count", count, 1)
    _require("size", height, _SMALLEST_SIDE)
    _require("size", width, _SMALLEST_SIDE)
    if classes not in (2, 3):
        raise ValueError(f"classes is {classes!r}; expected 2 or 3.")
    names = _NAMES[:classes]
    rng = np.random.default_rng(seed)
    images = np.empty((count, height, width, 3), np.uint8)
    labels = np.zeros((count, height, width) if masks else count, np.uint8)
    halves = [(slice(side // 2), slice(side // 2, None)) for side in (height, width)]
    quarters = [(rows, columns) for rows in halves[0] for columns in halves[1]]
    for index in range(count):
        canvas = np.full((height, width, 3), rng.uniform(_NOISE, 90, 3), np.float32)
        if masks:
            for quarter in rng.permutation(4)[: rng.integers(2, 5)]:
                kind, area = int(rng.integers(classes)), quarters[quarter]
                labels[index][area][_paint(canvas[area], kind, rng)] = kind + 1
        else:
            labels[index] = kind = index % classes
            _paint(canvas, kind, rng)
        images[index] = canvas + _NOISE * (2 * rng.random(canvas.shape, np.float32) - 1)
    return Dataset(images, labels, class_names=("background", *names) if masks else names)


def _paint(canvas: NDArray[np.float32], kind: int, rng: "Generator") -> NDArray[np.bool_]:
    """Paint one smooth-edged shape wholly inside `canvas`, and return the pixels that it covers."""
    height, width, _ = canvas.shape
    corners = _CORNERS[kind]
    # From the centre to a corner. A circle's is cut so that its area is like the others'.
    radius = rng.uniform(0.34, 0.48) * min(height, width) * (1 if corners else 0.75)
    y = np.arange(0.5, height)[:, np.newaxis] - rng.uniform(radius, height - radius)
    x = np.arange(0.5, width) - rng.uniform(radius, width - radius)
    if corners:
        tilt = rng.uniform(-_LARGEST_TILT, _LARGEST_TILT)
        normals = tilt + np.arange(corners).reshape(-1, 1, 1) * math.tau / corners
        farthest_side = (y * np.cos(normals) + x * np.sin(normals)).max(axis=0)
        depth = radius * math.cos(math.pi / corners) - farthest_side
    else:
        depth = radius - np.hypot(y, x)
    hue, saturation, value = rng.uniform((0, 0.4, 190), (1, 0.9, 255 - _NOISE))
    colour = np.array(colorsys.hsv_to_rgb(hue, saturation, value))
    canvas += (depth + 0.5).clip(0, 1)[..., np.newaxis] * (colour - canvas)
    return np.asarray(depth > 0)


def _require(name: str, value: object, least: int) -> None:
    if not isinstance(value, Integral):
        raise TypeError(f"{name} is {value!r}; expected an integer.")
    if int(value) < least:
        raise ValueError(f"{name} is {value}; expected at least {least}.")
