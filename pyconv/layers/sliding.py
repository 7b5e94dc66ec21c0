"""What convolutions and pools share."""

from dataclasses import dataclass
from typing import Any, ClassVar

from ..core.layer import Dims, Layer, known
from ..engine.shapes import Geometry, Plane
from ..engine.windows import Axes, sliding_geometry
from ..support.validation import Pair, Sides, check_choice, check_sides

Padding = str | int | Pair | Sides

MAX_WINDOW = 1 << 15  # for a window's side, stride, dilation or padding


def checked_padding(padding: Any) -> str | Sides:
    """The stored form: "valid", "same" or ((top, bottom), (left, right))."""
    if isinstance(padding, str):
        return check_choice("padding", padding.lower(), ("valid", "same"))
    return check_sides("padding", padding, MAX_WINDOW)


@dataclass(eq=False, repr=False)
class Sliding(Layer):
    """A convolution or a pool.

    Its `padding` is "valid" (none), "same" (the output has ceil(size / stride) pixels a side), a
    number for all four sides, or ((top, bottom), (left, right)).
    """

    needs_images: ClassVar[bool] = True
    transposed: ClassVar[bool] = False

    @property
    def axes(self) -> Axes:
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
        return sliding_geometry(
            self.axes, Plane(*known(input_dims)), known(self.output_dims(input_dims))[-1]
        )
