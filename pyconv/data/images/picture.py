"""What every decoder gives, or raises."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...support.validation import Pair
from .pixels import WHOLE, Bounds

if TYPE_CHECKING:
    from PIL import Image

# The EXIF orientations that call for each of these steps, in this order.
TRANSPOSED, ROWS_REVERSED, COLUMNS_REVERSED = (5, 6, 7, 8), (3, 4, 7, 8), (2, 3, 6, 7)


class UnreadableError(ValueError):
    """A file gives no pixels. The message is the reason, without the file's name."""


class Picture(NamedTuple):
    """A decoded file.

    `pixels` is `(h, w, c)`, with alpha last if c is 2 or 4 and it has no `bands`. Opaque 8-bit
    pixels may stay a Pillow image, which resizes without a copy. They may be fewer than the
    file's upright `size`; the last ones then stick out of the picture, which lies within `bounds`.
    """

    pixels: NDArray[Any] | Image.Image
    size: Pair
    palette: list[int] | None = None  # given if the pixels are indices into it
    lossy: bool = False
    bounds: Bounds = WHOLE
    bands: bool = False  # whether it has measurements beyond grey or RGB
    shown: int = 0  # how many of those bands a viewer shows, with any alpha; 0 if that is unknown

    def without_alpha(self) -> NDArray[Any]:
        """The channels that hold colours or measurements."""
        pixels = np.atleast_3d(np.asarray(self.pixels))
        return pixels[..., :-1] if pixels.shape[2] in (2, 4) and not self.bands else pixels


def upright(pixels: NDArray[Any], orientation: int) -> Picture:
    """The picture of `(h, w)` or `(h, w, c)` pixels that were stored in an EXIF orientation."""
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if orientation in TRANSPOSED:
        pixels = pixels.swapaxes(0, 1)
    if orientation in ROWS_REVERSED:
        pixels = pixels[::-1]
    if orientation in COLUMNS_REVERSED:
        pixels = pixels[:, ::-1]
    return Picture(pixels, (pixels.shape[0], pixels.shape[1]))
