"""Arrays as Qt images."""

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PyQt6.QtCore import Qt
from PyQt6.QtGui import QImage, QPainter

from ..state.inspection import overlays
from .theme import ZERO


def shades(values: NDArray[Any], limit: float) -> NDArray[np.uint8]:
    """Each value's entry in a colour table whose ends are −`limit` and `limit`."""
    with np.errstate(all="ignore"):
        scaled = np.multiply(values, 127 / (limit or 1), dtype=np.float32)
    # fmax and fmin also take NaN to an end of the table.
    return np.asarray(np.fmin(np.fmax(scaled, -127), 127) + (ZERO + 0.5), np.uint8)


def indexed(entries: NDArray[np.uint8], table: list[int]) -> QImage:
    """An image of (height, width) entries of a colour table."""
    height, width = entries.shape
    pixels = entries.tobytes()
    image = QImage(pixels, width, height, width, QImage.Format.Format_Indexed8)
    image.setColorTable(table)
    return image.convertToFormat(QImage.Format.Format_RGB32)  # a copy that owns its pixels


@cache
def ramp(colours: tuple[int, ...]) -> QImage:
    """A strip of colours, for a legend."""
    return indexed(np.arange(len(colours), dtype=np.uint8)[None], list(colours))


def photo(pixels: NDArray[Any]) -> QImage:
    """A (height, width, channels) image as it looks. Deeper than 8 bits, it is stretched to fit."""
    low, high = (0, 255) if pixels.dtype == np.uint8 else overlays.span_within(pixels)
    rgb, (height, width) = overlays.plain(pixels, (min(low, 0), high)), pixels.shape[:2]
    image = QImage(rgb.tobytes(), width, height, 3 * width, QImage.Format.Format_RGB888)
    return image.convertToFormat(QImage.Format.Format_RGB32)


def pixels_of(image: QImage) -> NDArray[np.uint8]:
    """A Qt image as (height, width, 3) RGB, over white where it is transparent."""
    flat = QImage(image.size(), QImage.Format.Format_RGBX8888)
    flat.fill(Qt.GlobalColor.white)
    with QPainter(flat) as painter:
        painter.drawImage(flat.rect(), image)
    image = flat
    bits = image.constBits()
    assert bits is not None
    pixels = np.frombuffer(bits.asstring(image.sizeInBytes()), np.uint8)
    return pixels.reshape(image.height(), image.width(), 4)[..., :3]


def thinned(values: NDArray[Any], pixels: float) -> NDArray[Any]:
    """Every nth row and column of a map that is far larger than the `pixels` that show it."""
    stride = max(1, int(max(values.shape[:2]) / max(pixels, 1)))
    return values[::stride, ::stride]


def fold(count: int, aspect: float = 1.0) -> tuple[int, int]:
    """Rows and columns for `count` cells, about `aspect` times as wide as tall; full if it can."""
    ideal = max(1.0, math.sqrt(count * aspect))
    near = range(math.ceil(ideal / 1.5), int(ideal * 1.5) + 1)
    columns = min(near, key=lambda each: (count % each != 0, abs(each - ideal)))
    return math.ceil(count / columns), columns


def folded(vector: NDArray[Any], rows: int, columns: int) -> NDArray[Any]:
    """A vector wrapped into rows, with zeros after its end."""
    sheet = np.zeros(rows * columns, vector.dtype)
    sheet[: vector.size] = vector.ravel()
    return sheet.reshape(rows, columns)
