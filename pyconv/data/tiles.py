"""Brings images with masks to one size without changing their scale."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..engine.shapes import ceil_div
from ..support.validation import Pair
from .images.mask_values import VOID


def tile_size(sizes: Sequence[Pair]) -> Pair:
    """The size that most images have; or else, from the median up, the one that wastes least."""
    usual, count = Counter(sizes).most_common(1)[0]
    if 2 * count > len(sizes):
        return usual

    def best(sides: NDArray[Any]) -> int:
        tried = np.quantile(sides, np.linspace(0.5, 1, 21), method="higher").tolist()
        return int(min(tried, key=lambda tile: (-(-sides // tile)).sum() * tile))

    heights, widths = np.transpose(sizes)
    return best(heights), best(widths)


def tile_count(size: Pair, tile: Pair) -> int:
    """How many tiles cover an image."""
    return ceil_div(size[0], tile[0]) * ceil_div(size[1], tile[1])


def _cuts(side: int, tile: int) -> Iterator[tuple[slice, slice]]:
    """Each tile's place along a side, and its even share of that side within the tile."""
    count = ceil_div(side, tile)
    for number in range(count):
        first, last = number * side // count, (number + 1) * side // count
        start = max(0, min((first + last - tile) // 2, side - tile))
        yield slice(start, start + tile), slice(first - start, last - start)


def _places(size: Sequence[int], tile: Pair) -> Iterator[tuple[Any, ...]]:
    for rows, columns in product(_cuts(size[0], tile[0]), _cuts(size[1], tile[1])):
        yield tuple(zip(rows, columns, strict=True))


def image_tiles(pixels: NDArray[Any], tile: Pair) -> Iterator[NDArray[Any]]:
    """Overlapping tiles of a larger image. A smaller one is mirrored to fill its tile."""
    for window, _ in _places(pixels.shape, tile):
        part = pixels[window]
        pads = ((0, tile[0] - part.shape[0]), (0, tile[1] - part.shape[1]), (0, 0))
        yield part if part.shape[:2] == tile else np.pad(part, pads, mode="symmetric")


def mask_tiles(labels: NDArray[np.uint8], tile: Pair) -> Iterator[NDArray[np.uint8]]:
    """The masks of `image_tiles`. Each pixel has its label in one of them, and the rest is void."""
    for window, share in _places(labels.shape, tile):
        part = np.full(tile, VOID, np.uint8)
        part[share] = labels[window][share]
        yield part
