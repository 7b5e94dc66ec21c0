"""Runs a network that labels pixels over images of any size, without resizing them.

An image that the network cannot take whole is mirrored out to a size that it can, or covered with
overlapping tiles. Each pixel's answer comes from a tile in which it has some margin around it.
"""

from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.network import Network
from ..engine.shapes import round_up

_MAX_SIDE = 1536  # of a tile, which bounds the memory: about 0.6 GB for the U-Net
_MAX_POOLINGS = 8
_MARGIN = 8  # one part in this many of a tile, on each side, is there only as context


class Stretch(NamedTuple):
    """A tile along one axis: it shows `pixels`, and its `core` answers for the image's `place`."""

    pixels: NDArray[np.int64]
    core: slice
    place: slice


class Tile(NamedTuple):
    """A part of an image, of a size that the network takes."""

    down: Stretch
    across: Stretch

    def cut(self, image: NDArray[Any]) -> NDArray[Any]:
        """Its pixels from an image or a mask, as a batch of one."""
        return image.take(self.down.pixels, 0).take(self.across.pixels, 1)[None]

    @property
    def core(self) -> tuple[slice, slice]:
        """The part of the tile that counts."""
        return self.down.core, self.across.core

    @property
    def place(self) -> tuple[slice, slice]:
        """Where its core lies in the image."""
        return self.down.place, self.across.place


def labels_pixels(model: Network) -> bool:
    """Whether its output is a map, and not one answer for the whole image."""
    return len(model.input.dims) == len(model.output.dims) == 3


def tile_size(model: Network, shape: tuple[int, ...]) -> tuple[int, int] | None:
    """The size of the tiles for an image. None if the network gives no answer for each pixel."""
    if not labels_pixels(model):
        return None
    *fixed, channels = model.input.dims
    for poolings in range(_MAX_POOLINGS + 1):
        height, width = (
            wanted or round_up(min(side, _MAX_SIDE), 2**poolings)
            for wanted, side in zip(fixed, shape[:2], strict=True)
        )
        with suppress(ValueError):
            if model.output_dims((height, width, channels or 1))[:2] == (height, width):
                return height, width
    return None


def _stretches(side: int, tile: int) -> list[Stretch]:
    if side <= tile:
        pixels = np.pad(np.arange(side), (0, tile - side), mode="symmetric")
        return [Stretch(pixels, slice(0, side), slice(0, side))]
    margin, found, done = tile // _MARGIN, [], 0
    while done < side:
        start = min(max(0, done - margin), side - tile)
        end = side if start + tile == side else start + tile - margin
        core = slice(done - start, end - start)
        found.append(Stretch(np.arange(start, start + tile), core, slice(done, end)))
        done = end
    return found


def tiles_over(shape: tuple[int, ...], size: tuple[int, int]) -> list[Tile]:
    """Tiles of that size, whose cores cover an image once."""
    return [Tile(*pair) for pair in product(*map(_stretches, shape[:2], size))]
