"""The arithmetic of a window that slides over an image."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..support.validation import Pair, Sides
from .shapes import Geometry, Plane, ceil_div


class Axis(NamedTuple):
    """A window along rows or columns."""

    size: int
    stride: int
    dilation: int
    padding: str | Pair

    @property
    def span(self) -> int:
        """From the first tap to the last."""
        return (self.size - 1) * self.dilation + 1

    def pads(self, length: int) -> Pair:
        """The padding before and after. "same" puts an odd pixel after, as Keras does."""
        if not isinstance(self.padding, str):
            return self.padding
        if self.padding == "valid":
            return 0, 0
        total = max(0, (ceil_div(length, self.stride) - 1) * self.stride + self.span - length)
        return total // 2, total - total // 2

    def places(self, length: int) -> int:
        """floor((length + padding - span) / stride) + 1."""
        return (length + sum(self.pads(length)) - self.span) // self.stride + 1

    def covered(self, places: int) -> int:
        """The length that a transposed layer makes from that many places."""
        if self.padding == "same":
            return places * self.stride
        if isinstance(self.padding, str):
            return places * self.stride + max(0, self.span - self.stride)
        return (places - 1) * self.stride + self.span - sum(self.padding)


Axes = tuple[Axis, Axis]  # along the rows, and along the columns


def axes_of(size: Pair, strides: Pair, dilation: Pair, padding: str | Sides) -> Axes:
    """The window along the rows, and along the columns."""
    paddings = (padding, padding) if isinstance(padding, str) else padding
    rows, columns = map(Axis, size, strides, dilation, paddings)
    return rows, columns


ONE_PIXEL = axes_of((1, 1), (1, 1), (1, 1), "valid")


def whole_image(plane: Plane) -> Axes:
    """The one window that covers a plane."""
    return axes_of((plane.height, plane.width), (1, 1), (1, 1), "valid")


def sliding_geometry(axes: Axes, x: Plane, channels: int, groups: int = 1) -> Geometry:
    """That of a window over x, which gives so many channels."""
    places = Plane(axes[0].places(x.height), axes[1].places(x.width), channels)
    return _geometry(axes, x, places)._replace(groups=groups)


def transposed_geometry(axes: Axes, x: Plane, channels: int) -> Geometry:
    """That of the convolution whose transpose takes x, and gives so many channels."""
    return _geometry(axes, Plane(axes[0].covered(x.height), axes[1].covered(x.width), channels), x)


def _geometry(axes: Axes, covered: Plane, places: Plane) -> Geometry:
    rows, columns = axes
    window = rows.size, columns.size, rows.stride, columns.stride, rows.dilation, columns.dilation
    top, left = rows.pads(covered.height)[0], columns.pads(covered.width)[0]
    return Geometry._make((*covered, *places, *window, top, left, 1))


def _first_window(g: Geometry, axis: int) -> tuple[NDArray[np.intp], int]:
    """The positions that it reads along rows (0) or columns (1), and the stride."""
    if axis == 0:
        return np.arange(g.kernel_h) * g.dilation_h - g.top, g.stride_h
    return np.arange(g.kernel_w) * g.dilation_w - g.left, g.stride_w


def window_positions(g: Geometry, axis: int, place: int) -> NDArray[np.intp]:
    """For each kernel entry, the position that the window at `place` reads."""
    positions, stride = _first_window(g, axis)
    return positions + place * stride


def covering_windows(g: Geometry, axis: int, position: int) -> NDArray[np.intp]:
    """For each kernel entry, the window that lays it on `position`, or -1 if none does."""
    positions, stride = _first_window(g, axis)
    places, rest = np.divmod(position - positions, stride)
    return np.where(rest == 0, places, -1)


def window_reach(g: Geometry, axis: int, span: Pair) -> Pair:
    """The first and the last position that a span of windows reads."""
    return int(window_positions(g, axis, span[0])[0]), int(window_positions(g, axis, span[1])[-1])


def covering_reach(g: Geometry, axis: int, span: Pair) -> Pair:
    """The first and the last window that cover a span of positions."""
    positions, stride = _first_window(g, axis)
    return ceil_div(span[0] - int(positions[-1]), stride), (span[1] - int(positions[0])) // stride
