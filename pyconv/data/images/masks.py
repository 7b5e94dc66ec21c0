"""From the bytes of a mask file to the values that it holds."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .decoding import UnreadableError, decode
from .limits import MAX_MASK_VALUES
from .mask_values import COLOUR, TRANSPARENT

_JPEG_NOISE = 48  # how far from black or white nearly all of a two-tone JPEG stays
_MAX_SCATTERED_VALUES = 8  # whose runs are mostly one pixel long


class Mask(NamedTuple):
    """Each pixel is an index into `codes`. A palette file also gives the colour of each code."""

    indices: NDArray[np.uint8]
    codes: list[int]
    colours: dict[int, list[int]]


def decode_mask(content: bytes) -> Mask:
    """Decode a mask, or raise UnreadableError."""
    picture = decode(content, indices=True)
    pixels = np.atleast_3d(np.asarray(picture.pixels))
    plane = _two_tone(pixels) if picture.lossy else _codes(pixels)
    # Only the first pixel of each run needs sorting.
    flat = plane.ravel()
    starts = np.flatnonzero(np.r_[True, flat[1:] != flat[:-1]])
    codes, of_run, runs = np.unique(flat[starts], return_inverse=True, return_counts=True)
    lengths = np.diff(starts, append=flat.size)
    scattered = np.sum(np.bincount(of_run, lengths) < 2 * runs)
    if len(codes) > MAX_MASK_VALUES or (
        scattered > _MAX_SCATTERED_VALUES and picture.palette is None
    ):
        raise UnreadableError(
            f"it has {len(codes):,} values, as a photo or a mask with smoothed edges has. "
            f"Save one value for each class, {MAX_MASK_VALUES} at most, without antialiasing"
        )
    indices = of_run.astype(np.uint8).repeat(lengths).reshape(plane.shape)
    used, palette = codes.tolist(), picture.palette
    colours = {code: palette[3 * code : 3 * code + 3] for code in used} if palette else {}
    return Mask(indices, used, colours)


def _two_tone(pixels: NDArray[Any]) -> NDArray[Any]:
    bright = pixels[..., 0] > 127
    plane = bright * np.uint8(255)
    if np.mean(np.abs(pixels.astype(np.int16) - plane[..., None]) > _JPEG_NOISE) > 0.01:
        raise UnreadableError("JPEG has blurred its values. Save masks as PNG")
    return plane


def _codes(pixels: NDArray[Any]) -> NDArray[Any]:
    if pixels.dtype.kind == "f":
        if (pixels != np.rint(pixels)).any() or np.abs(pixels).max() >= 2**31:
            raise UnreadableError("its values are not class numbers. Save one for each class")
        pixels = pixels.astype(np.int32)
    channels, plane = pixels.shape[2], pixels[..., 0]
    if channels >= 3:
        coloured = (plane != pixels[..., 1]) | (plane != pixels[..., 2])
        if coloured.any():
            if pixels.dtype != np.uint8:
                raise UnreadableError("its colours have over 8 bits. Save it with 8")
            plane = np.where(coloured, pixels[..., :3] @ [1 << 16, 1 << 8, 1] + COLOUR, plane)
    if channels in (2, 4):
        plane = np.where(pixels[..., -1] == 0, np.int64(TRANSPARENT), plane)
    return plane
