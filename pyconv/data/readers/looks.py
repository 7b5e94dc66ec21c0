"""What a few files look like, as evidence for what their folders are."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...engine.threads import thread_count
from ...support.parallel import map_in_order
from ...support.validation import Pair

_ROWS = 64
_FEW_VALUES = 16
_RINGING = 40  # how far JPEG moves black and white
_THUMBNAIL = 24
_LUMA = (0.299, 0.587, 0.114)  # which JPEG keeps far better than colours


class Look(NamedTuple):
    """`texture` is the share of pixels outside flat areas: near 0 in a mask, near 1 in a photo."""

    texture: float
    size: Pair
    blank: bool
    thumbnail: NDArray[Any]


class Looks(dict[str, Look | None]):
    """The look of each file that is asked for, or None if it cannot be read."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def __missing__(self, path: str) -> Look | None:
        from ..images.decoding import decode, read_bytes

        try:
            picture = decode(read_bytes(self._root / path), least_side=256)
        except (ValueError, OSError):
            self[path] = None
        else:
            pixels = np.atleast_3d(np.asarray(picture.pixels))
            rows = np.nan_to_num(pixels[:: 1 + len(pixels) // _ROWS].astype(np.float64))
            # One number for each colour.
            plane = rows @ 257.0 ** -np.arange(rows.shape[2])
            centres = (np.arange(_THUMBNAIL) + 0.5) / _THUMBNAIL
            y, x = ((centres * side).astype(int) for side in pixels.shape[:2])
            some = pixels[np.ix_(y, x)]
            self[path] = Look(
                min(_texture(plane), _mid_tones(rows) if picture.lossy else 1),
                picture.size,
                bool(plane.min() == plane.max()),
                np.nan_to_num(some[..., :3] @ _LUMA if some.shape[2] > 2 else some[..., 0] * 1.0),
            )
        return self[path]

    def fetch(self, paths: list[str]) -> None:
        """Looks at several files at once, which are about to be asked for."""
        list(map_in_order(self.__getitem__, list(dict.fromkeys(paths)), thread_count()))

    def alike(self, first: str, second: str) -> bool:
        """Whether two files show one picture, at whatever size or quality."""
        one, other = self[first], self[second]
        if not (one and other):
            return False
        # Averaged in blocks, since resizing and compression change the grain.
        blocks = (_THUMBNAIL // 3, 3) * 2
        coarse = (look.thumbnail.reshape(blocks).mean(axis=(1, 3)) for look in (one, other))
        return _correlation(*coarse) > 0.9


def are_aligned(firsts: list[Look], seconds: list[Look]) -> bool:
    """Whether each file shares far more shapes with its partner than with the others'."""
    ours, theirs = (np.array([look.thumbnail for look in side]) for side in (firsts, seconds))
    table = np.maximum(*_likeness(ours, theirs))
    if table.diagonal().mean() > np.roll(table, -1, axis=1).diagonal().mean() + 0.2:
        return True
    # Street scenes all have sky above road, so only what is a file's own can tell its partner.
    table = np.add(*_likeness(ours - ours.mean(axis=0), theirs - theirs.mean(axis=0)))
    found = np.sum(table.argmax(axis=1) == np.arange(len(table)))  # by chance, about one
    return bool(found > max(4, len(table) / 2))


def _likeness(ours: NDArray[Any], theirs: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """How each thumbnail of one side resembles each of the other, in its areas and its edges."""
    edges = [np.hypot(*np.gradient(side, axis=(1, 2))) for side in (ours, theirs)]
    areas, outlines = (
        np.array([[_correlation(one, other) for other in seconds] for one in firsts])
        for firsts, seconds in ((ours, theirs), edges)
    )
    return np.abs(areas), outlines


def shades_of(looks: list[Look]) -> int:
    """How many greys make up most of the files. Masks share a few, even after compression."""
    counts = np.unique(np.rint([look.thumbnail for look in looks]), return_counts=True)[1]
    return 1 + int(np.sort(counts)[::-1].cumsum().searchsorted(0.8 * counts.sum()))


def _correlation(first: NDArray[Any], second: NDArray[Any]) -> float:
    if not (first.std() and second.std()):
        return 0.0
    return float(np.corrcoef(first.ravel(), second.ravel())[0, 1])


def _texture(plane: NDArray[Any]) -> float:
    values, numbers, counts = np.unique(plane.ravel(), return_inverse=True, return_counts=True)
    if len(values) <= min(_FEW_VALUES, max(2, plane.size // 4)):
        return 0.0
    repeats = (plane == np.roll(plane, 1, axis=1)).ravel()
    is_flat = np.bincount(numbers, repeats) >= 0.6 * counts
    return float(counts[~is_flat].sum() / plane.size)


def _mid_tones(rows: NDArray[Any]) -> float:
    """The share of pixels between black and white; 1 if the picture is not made of those two."""
    dark, bright = (rows < _RINGING).all(axis=2).mean(), (rows > 255 - _RINGING).all(axis=2).mean()
    between = float(1 - dark - bright)
    return between if min(dark, bright) > between else 1.0
