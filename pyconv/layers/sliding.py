"""The arithmetic of a window that slides over an image."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from ..core.graph import Dims
from ..core.layer import Layer, known
from ..engine.shapes import Geometry, ceil_div
from ..support.validation import Pair, Sides, check_choice, check_sides

Padding = str | int | Pair | Sides

MAX_WINDOW = 1 << 15  # for a window's side, stride, dilation or padding


def checked_padding(padding: Any) -> str | Sides:
    """The stored form: "valid", "same" or ((top, bottom), (left, right))."""
    if isinstance(padding, str):
        return check_choice("padding", padding.lower(), ("valid", "same"))
    return check_sides("padding", padding, MAX_WINDOW)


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


def axes_of(size: Pair, strides: Pair, dilation: Pair, padding: str | Sides) -> tuple[Axis, Axis]:
    """The window along the rows, and along the columns."""
    paddings = (padding, padding) if isinstance(padding, str) else padding
    rows, columns = map(Axis, size, strides, dilation, paddings)
    return rows, columns


@dataclass(eq=False, repr=False)
class Sliding(Layer):
    """A convolution or a pool.

    Its `padding` is "valid" (none), "same" (the output has ceil(size / stride) pixels a side), a
    number for all four sides, or ((top, bottom), (left, right)).
    """

    needs_images: ClassVar[bool] = True

    @property
    def axes(self) -> tuple[Axis, Axis]:
        """The window along the rows, and along the columns."""
        raise NotImplementedError

    def output_channels(self, channels: int) -> int:
        """How many channels come out, for so many going in."""
        return channels

    def output_dims(self, *inputs: Dims) -> Dims:
        (*lengths, channels), (rows, columns) = inputs[0], self.axes
        places = [
            None if n is None else axis.places(n)
            for axis, n in zip(self.axes, lengths, strict=True)
        ]
        if any(count is not None and count < 1 for count in places):
            raise ValueError(
                f"its {rows.span}×{columns.span} window is larger than that, padding included. "
                "Use larger images, a smaller window, padding='same' or fewer pooling layers."
            )
        return (*places, self.output_channels(*known((channels,))))

    def geometry(self, input_dims: Dims) -> Geometry:
        """Sizes, strides and padding for an input of (height, width, channels)."""
        return self._geometry(known(input_dims), known(self.output_dims(input_dims)))

    def _geometry(self, covered: tuple[int, ...], places: tuple[int, ...]) -> Geometry:
        rows, columns = self.axes
        window = (
            rows.size,
            columns.size,
            rows.stride,
            columns.stride,
            rows.dilation,
            columns.dilation,
        )
        top, left = rows.pads(covered[0])[0], columns.pads(covered[1])[0]
        return Geometry._make((*covered, *places, *window, top, left))
