"""What convolutions and pools share."""

import numpy as np
from numpy.typing import NDArray

from ...support.validation import Pair
from ..shapes import Geometry
from ..windows import Axes, covering_reach, covering_windows, window_positions, window_reach
from .base import Step


class Sliding(Step):
    """Each output pixel reads one window of `geometry`."""

    axes: Axes
    geometry: Geometry

    def reach(self, axis: int, span: Pair) -> Pair:
        return window_reach(self.geometry, axis, span)

    def positions(self, row: int, column: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The input's row for each row of the kernel, and its column for each column."""
        return window_positions(self.geometry, 0, row), window_positions(self.geometry, 1, column)


class Stamping(Step):
    """The transpose of a `Sliding` step: each input pixel is spread over one window."""

    geometry: Geometry

    def reach(self, axis: int, span: Pair) -> Pair:
        return covering_reach(self.geometry, axis, span)

    def positions(self, row: int, column: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """As for `Sliding`, with -1 where a row or column of the kernel lays nothing."""
        return covering_windows(self.geometry, 0, row), covering_windows(self.geometry, 1, column)
