"""One output map of one layer, as the sliding window view tells it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pyconv import explain


@dataclass(frozen=True, eq=False)
class Scene:
    """A scan, the map that is being followed, and the magnitudes at full colour."""

    scan: explain.Scan
    channel: int
    x_limit: float
    y_limit: float
    input_name: str = "input"
    output_name: str = "output"
    channel_names: tuple[str, ...] = ()
    flattens: bool = False
    show_reads: bool = False
    x_photo: bool = False  # to be seen as brightness, and not as signed values
    y_photo: bool = False

    @property
    def vector_in(self) -> bool:
        """Whether the input is a list of numbers, and not maps."""
        return is_vector(self.scan.x.shape) and self.scan.geometry is None

    @property
    def vector_out(self) -> bool:
        """Whether the window goes from unit to unit, and not from pixel to pixel."""
        return is_vector(self.scan.y.shape)

    @property
    def output(self) -> NDArray[np.float32]:
        """The map; a vector is one row."""
        return self.scan.y[0] if self.vector_out else self.scan.y[..., self.channel]

    def window(self, row: int, column: int) -> explain.Window:
        """The window behind one cell of `output`."""
        if self.vector_out:
            return self.scan.at(0, 0, column)
        return self.scan.at(row, column, self.channel)

    @property
    def padding(self) -> tuple[int, int, int, int]:
        """The cells that windows cover above, below, left and right of the input."""
        g = self.scan.geometry
        if g is None or self.scan.transposed:
            return 0, 0, 0, 0
        bottom = (g.out_h - 1) * g.stride_h + (g.kernel_h - 1) * g.dilation_h + 1 - g.top - g.in_h
        right = (g.out_w - 1) * g.stride_w + (g.kernel_w - 1) * g.dilation_w + 1 - g.left - g.in_w
        return g.top, max(bottom, 0), g.left, max(right, 0)

    def cell_over(self, row: int, column: int, channel: int) -> tuple[int, int] | None:
        """The cell of `output` whose window is centred nearest to a pixel of the input."""
        height, width, depth = self.scan.x.shape
        rows, columns = self.output.shape
        if self.flattens:
            return 0, (row * width + column) * depth + channel
        if self.vector_out:
            return None
        place = (row + 0.5) * rows / height - 0.5, (column + 0.5) * columns / width - 0.5
        if g := self.scan.geometry:
            down = (g.kernel_h - 1) * g.dilation_h / 2 - g.top
            across = (g.kernel_w - 1) * g.dilation_w / 2 - g.left
            place = (
                (row * g.stride_h + down, column * g.stride_w + across)
                if self.scan.transposed
                else ((row - down) / g.stride_h, (column - across) / g.stride_w)
            )
        return min(max(round(place[0]), 0), rows - 1), min(max(round(place[1]), 0), columns - 1)

    def featured(self, window: explain.Window, count: int, *, moving: bool) -> list[int]:
        """Which of a window's channels to show in full: those that contribute most.

        While the window moves they are ranked over the whole map, so that they do not flicker.
        """
        if len(window.channels) <= count:
            return list(range(len(window.channels)))
        strength = np.abs(window.channel_sums)
        if moving and not self.vector_out:
            strength = self._activity[window.channels] * np.abs(window.kernel).sum(axis=(0, 1))
        strongest = np.argsort(-strength, kind="stable")[:count].tolist()
        return strongest if self.vector_in else sorted(strongest)

    def channel_name(self, channel: int) -> str:
        """What to call one channel of the input."""
        if self.channel_names:
            return self.channel_names[channel]
        return f"{'input' if self.vector_in else 'map'} {channel}"

    @cached_property
    def _activity(self) -> NDArray[np.float32]:
        stride = max(1, len(self.scan.x) // 32)
        with np.errstate(all="ignore"):
            return np.asarray(np.abs(self.scan.x[::stride, ::stride]).mean(axis=(0, 1)))


def is_vector(maps: tuple[int, ...]) -> bool:
    """Whether (height, width, channels) is many numbers with no layout."""
    return maps[:2] == (1, 1) and maps[2] > 1


def colour_names(channels: int) -> tuple[str, ...]:
    """The names of an image's channels, if they have any."""
    return ("red", "green", "blue") if channels == 3 else ()
