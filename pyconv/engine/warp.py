"""Runs the affine warp on a batch, reading the caller's array in its stored type."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .locks import new_lock
from .options import Options, current_options
from .program import SOURCE_TYPES, Program, Workspace, readable
from .shapes import Plane
from .storage import Floats
from .tasks import Buffer, Task

_MAP_SIZE = 7
_CYCLES_A_VALUE = 8


class _Warp:
    """The program for one shape of batch, with memory of its own."""

    def __init__(
        self, batch: int, source: Plane, result: Plane, nearest: bool, options: Options
    ) -> None:
        self._maps, self._y = Buffer(_MAP_SIZE, kept=True), Buffer(result.size, kept=True)
        arguments = {
            "maps": self._maps,
            "y": self._y,
            "input": source,
            "output": result,
            "source": 0,
            "nearest": nearest,
        }
        task = Task("warp", arguments, batch * result.size * _CYCLES_A_VALUE, result.height)
        self._program = Program([[task]], batch, options, (source.size, 0))
        self._workspace, self._lock = Workspace(), new_lock()
        self._has_arena = False

    def run(self, images: NDArray[Any], rows: NDArray[np.int64], maps: NDArray[Any]) -> Floats:
        program, workspace = self._program, self._workspace
        with self._lock:
            if not self._has_arena:  # The maps go into it, so run no stage to have it made.
                program.run(workspace, images, None, rows, end=0)
                self._has_arena = True
            program.read(workspace, self._maps).reshape(maps.shape)[:] = maps
            program.run(workspace, images, None, rows)
            return program.read(workspace, self._y).copy()


_warp_for = lru_cache(maxsize=8)(_Warp)


def warp(
    images: NDArray[Any],
    rows: NDArray[np.int64],
    maps: NDArray[Any],
    size: tuple[int, int],
    *,
    nearest: bool = False,
) -> Floats:
    """Warps `images[rows]`, which may lack a channel axis, to `size`. Borders reflect.

    `maps` has seven numbers for each row: new pixel (r, c) comes from row m0 r + m1 c + m2 and
    column m3 r + m4 c + m5, and is multiplied by m6. `nearest` is for masks, and ignores m6.
    """
    shape = (len(rows), *size, *images.shape[3:])
    if not len(rows) or not images.size:
        return np.zeros(shape, np.float32)
    flags = images.flags
    if not (images.dtype in SOURCE_TYPES and flags.c_contiguous and flags.aligned):
        images, rows = readable(images[rows]), np.arange(len(rows))
    height, width = images.shape[1:3]
    channels = images[0, 0, 0].size
    planes = Plane(height, width, channels), Plane(*size, channels)
    runner = _warp_for(len(rows), *planes, nearest, current_options())
    return runner.run(images, rows, maps).reshape(shape)
