"""Stretches, crops or pads an image to a size, and moves its mask the same way."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...support.validation import Pair
from .pixels import Pixels, rounded


class Span(NamedTuple):
    """Along one axis, the source from `start` to `stop` becomes `length` pixels between pads.

    `start` and `stop` are fractions of the source's side.
    """

    start: float
    stop: float
    length: int
    pads: Pair

    def within(self, low: float, high: float) -> Span:
        """The same, for a source that fills only `low` to `high` of its pixels."""
        start, stop = (min(1, low + end * (high - low)) for end in (self.start, self.stop))
        return self._replace(start=start, stop=stop)

    def sources(self, side: int) -> NDArray[np.intp]:
        """For each new pixel, the nearest of `side` old ones. Pads mirror the image."""
        centres = (np.arange(self.length) + 0.5) / self.length
        places = (self.start + centres * (self.stop - self.start)) * side
        return np.pad(places.astype(np.intp), self.pads, mode="symmetric")

    def targets(self, side: int) -> NDArray[np.intp]:
        """For each of `side` old pixels, the nearest new one."""
        places = ((np.arange(side) + 0.5) / side - self.start) / (self.stop - self.start)
        return (places * self.length).clip(0, self.length - 1).astype(np.intp) + self.pads[0]


def spans(old: Pair, new: Pair, resize: str, crop_fraction: float) -> tuple[Span, Span]:
    """Say where the rows and the columns go."""
    scales = new[0] / old[0], new[1] / old[1]

    def along(axis: int) -> Span:
        if resize == "crop":
            kept = crop_fraction * scales[axis] / max(scales)
            return Span((1 - kept) / 2, (1 + kept) / 2, new[axis], (0, 0))
        length = max(1, round(old[axis] * min(scales))) if resize == "pad" else new[axis]
        spare = new[axis] - length
        return Span(0, 1, length, (spare // 2, spare - spare // 2))

    return along(0), along(1)


def resized(
    pixels: Pixels | Image.Image, rows: Span, columns: Span, interpolation: str, mirror: bool
) -> Pixels:
    """Resize with antialiasing. Pads are black, or with `mirror` reflect the image."""

    def resample(image: Image.Image) -> Pixels:
        width, height = image.size
        box = columns.start * width, rows.start * height, columns.stop * width, rows.stop * height
        method = Image.Resampling[interpolation.upper()]
        return np.atleast_3d(np.asarray(image.resize((columns.length, rows.length), method, box)))

    if isinstance(pixels, Image.Image):
        result = resample(pixels)
    elif pixels.dtype == np.uint8 and pixels.shape[2] in (1, 3):
        result = resample(Image.fromarray(pixels if pixels.shape[2] == 3 else pixels[..., 0]))
    else:
        bands = (Image.fromarray(band.astype(np.float32)) for band in pixels.transpose(2, 0, 1))
        result = rounded(np.dstack([resample(band) for band in bands]), pixels.dtype)
    if any(rows.pads + columns.pads):
        pads = (rows.pads, columns.pads, (0, 0))
        return np.pad(result, pads, mode="symmetric" if mirror else "constant")
    return result
