"""From a mask file or array to the values that it holds, and how each of them lies."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...support.validation import Pair
from .mask_values import COLOUR, TRANSPARENT
from .picture import UnreadableError

MAX_SMALL = 64  # values up to here are class numbers, and not greys that were chosen to be seen
FEW_VALUES = 8
_JPEG_NOISE = 48  # how far from black or white the flat parts of a two-tone JPEG stay

Codes = NDArray[np.int64]


class Tally(NamedTuple):
    """The rising codes of some values, and for each its pixels.

    `flat` counts those within an area of the value, and `sloping` those between a lower and a
    higher neighbour. Both are estimates, from the middle of each run.
    """

    codes: Codes
    counts: NDArray[Any]
    flat: NDArray[Any]
    sloping: NDArray[Any]

    @property
    def solid(self) -> NDArray[np.bool_]:
        """Which values fill areas."""
        return np.asarray(self.flat >= 0.4 * self.counts)


class Mask(NamedTuple):
    """`runs` has an index into the tally's codes and a length for each run of equal pixels."""

    shape: Pair
    tally: Tally
    colours: dict[int, str]  # of each code, if the file has a palette
    runs: tuple[NDArray[Any], NDArray[Any]] | None

    def painted(self, table: NDArray[Any]) -> NDArray[Any]:
        """The pixels, with the table's item in place of each of the tally's codes."""
        assert self.runs
        return table.take(self.runs[0]).repeat(self.runs[1]).reshape(self.shape)


def total(masks: Sequence[Mask]) -> Tally:
    """The tally of a set."""
    codes, *columns = map(np.concatenate, zip(*(mask.tally for mask in masks), strict=True))
    codes, places = np.unique(codes, return_inverse=True)
    return Tally(codes, *(np.bincount(places, column) for column in columns))


def decode_mask(content: bytes) -> Mask:
    """Decode a mask, or raise UnreadableError."""
    from .decoding import decode

    picture = decode(content, stored=True)
    pixels = np.atleast_3d(np.asarray(picture.pixels))
    if picture.bands and picture.shown != pixels.shape[2]:
        raise UnreadableError(
            f"it has {pixels.shape[2]} bands. Save one, with a value for each class"
        )
    return mask_of(_two_tone(pixels) if picture.lossy else _codes(pixels), picture.palette)


def mask_of(plane: NDArray[Any], palette: list[int] | None = None) -> Mask:
    """The mask of `(h, w)` codes, or UnreadableError if they are a photo."""
    # Only the first pixel of each run needs sorting.
    pixels = plane.ravel()
    ends = np.ones(pixels.size + 1, bool)
    np.not_equal(pixels[1:], pixels[:-1], out=ends[1:-1])
    bounds = ends.nonzero()[0]
    starts, lengths = bounds[:-1], bounds[1:] - bounds[:-1]
    values = pixels[starts]
    codes = np.unique(values)
    numbers = codes.searchsorted(values)
    counts = np.bincount(numbers, lengths)
    tally, used = Tally(codes.astype(np.int64), counts, counts, 0 * counts), codes.tolist()
    plain = len(used) <= FEW_VALUES and all(code <= MAX_SMALL or code == 255 for code in used)
    if palette is None and not plain:
        middles, width = starts + lengths // 2, plane.shape[1]
        above, below = (pixels.take(middles + step, mode="clip") for step in (-width, width))
        before, after = (pixels.take(at, mode="clip") for at in (starts - 1, bounds[1:]))
        flat = (lengths > 1) & (below == values)
        sloping = between(values, above, below) | (lengths == 1) & between(values, before, after)
        tally = Tally(*tally[:2], *(np.bincount(numbers, lengths * of) for of in (flat, sloping)))
        loose = counts[~tally.solid]
        if len(loose) > FEW_VALUES and loose.sum() > pixels.size / 2 and used[-1] > MAX_SMALL:
            raise UnreadableError(not_classes(len(used)))
    colours = (
        {c: "#" + bytes(palette[3 * c : 3 * c + 3]).hex().ljust(6, "0") for c in used}
        if palette
        else {}
    )
    runs = numbers.astype(np.min_scalar_type(len(used))), lengths.astype(np.int32)
    return Mask((len(plane), plane.shape[1]), tally, colours, runs)


def not_classes(count: int) -> str:
    """Why values that shade into each other are refused."""
    return (
        f"it has {count:,} values, as a photo has, or a mask whose smoothed edges hide its "
        "classes. Save one value for each class, without antialiasing"
    )


def between(values: NDArray[Any], first: NDArray[Any], last: NDArray[Any]) -> NDArray[np.bool_]:
    """Which values are strictly between their two neighbours."""
    return np.asarray((np.minimum(first, last) < values) & (values < np.maximum(first, last)))


def _two_tone(pixels: NDArray[Any]) -> NDArray[Any]:
    """Black and white. Greys may lie along their edges, but an area of grey is another class."""
    plane = (pixels[..., 0] > 127) * np.uint8(255)
    errors = pixels ^ plane[..., None]  # the distance from black or from white
    rows, columns, bands = np.unravel_index(np.flatnonzero(errors > _JPEG_NOISE), errors.shape)
    greys = pixels[rows, columns, bands].astype(np.int16)
    level = (np.abs(greys - pixels[rows - 1, columns, bands]) < 8) & (
        np.abs(greys - pixels[rows, columns - 1, bands]) < 8
    )
    faint = pixels.any() and not plane.any()
    if faint or len(greys) > pixels.size / 4 or level.sum() > 4 + len(greys) / 4:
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
