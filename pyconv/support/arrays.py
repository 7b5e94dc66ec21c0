"""Looks at large arrays of samples without copying them whole."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.int64] | None  # which samples of an array; None for all
ValueRange = tuple[float, float]

_SCANNED_VALUES = 1 << 17  # at a time, so that a second look finds them in cache


def blocks(values: NDArray[Any], rows: Rows) -> Iterator[tuple[int, NDArray[Any]]]:
    """Some samples, a few at a time, each block with the place of its first among `rows`."""
    if rows is not None and len(rows) == len(values) and np.array_equal(rows, np.arange(len(rows))):
        rows = None  # which spares a copy of each block
    step = max(1, _SCANNED_VALUES // max(1, values[:1].size))
    for start in range(0, len(values if rows is None else rows), step):
        yield (
            start,
            values[start : start + step] if rows is None else values[rows[start : start + step]],
        )


def value_range(values: NDArray[Any], rows: Rows, what: str) -> ValueRange:
    """The minimum and the maximum of some samples, which must be finite as float32."""
    least, greatest = np.inf, -np.inf
    for start, block in blocks(values, rows):
        low, high = float(block.min()), float(block.max())
        if not -3.4e38 < low <= high < 3.4e38:
            place = tuple(np.argwhere(~(np.abs(block.astype(np.float64)) < 3.4e38))[0])
            sample = start + place[0] if rows is None else rows[start + place[0]]
            value = "NaN" if np.isnan(block[place]) else block[place]
            raise ValueError(
                f"Sample {sample} of {what} holds {value}; expected finite numbers. "
                "Remove that sample, or fill its gaps with numpy.nan_to_num."
            )
        least, greatest = min(least, low), max(greatest, high)
    return least, greatest


def value_counts(values: NDArray[Any], rows: Rows) -> dict[Any, int]:
    """How often each value occurs in some samples, in rising order of the values."""
    counts: dict[Any, int] = {}
    for _, block in blocks(values, rows):
        flat = block.ravel()
        for start in range(0, flat.size, _SCANNED_VALUES):
            piece = flat[start : start + _SCANNED_VALUES]
            if piece.dtype == np.uint8:
                times = np.bincount(piece)
                found, times = np.flatnonzero(times), times[times > 0]
            else:
                found, times = np.unique(piece, return_counts=True)
            for value, count in zip(found.tolist(), times.tolist(), strict=True):
                counts[value] = counts.get(value, 0) + count
    return dict(sorted(counts.items()))


def centres(images: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """A view of the middle of each image, of at most that height and width."""
    top, left = (max(0, images.shape[1 + axis] - shape[axis]) // 2 for axis in range(2))
    return images[:, top : top + shape[0], left : left + shape[1]]
