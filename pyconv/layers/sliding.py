"""What convolutions and pools share."""

from dataclasses import dataclass
from typing import Any, ClassVar

from ..core.layer import Dims, Layer, known
from ..engine.shapes import Geometry, Plane
from ..engine.windows import Axes, axes_of, sliding_geometry
from ..support.validation import (
    Pair,
    Sides,
    check_choice,
    check_int,
    check_pair,
    check_sides,
    format_shape,
)

Padding = str | int | Pair | Sides

MAX_WINDOW = 1 << 15  # for a window's side, stride, dilation or padding


def check_signals(dims: Dims) -> None:
    """Refuses an input that a 1-D layer cannot take."""
    if len(dims) != 2:
        raise ValueError(
            "it takes signals of length×channels. Give a single signal a last axis of 1, and use "
            "the 2D layers for images."
        )


@dataclass(eq=False, repr=False)
class Sliding(Layer):
    """A convolution or a pool. To one that needs no images, a signal is an image of one row.

    Its `padding` is "valid" (none), "same" (the output has ceil(size / stride) pixels a side), a
    number for all four sides, or ((top, bottom), (left, right)). A signal's may be (before, after),
    or "causal", where no output reads a later input.
    """

    needs_images: ClassVar[bool] = True
    transposed: ClassVar[bool] = False

    def check_window(self, size: str, dilation: str | None = None) -> None:
        """Checks `strides`, `padding` and the settings of these names, and sets `axes`."""
        sizes, strides = self._checked_pair(size), self._checked_pair("strides")
        dilations = self._checked_pair(dilation) if dilation else (1, 1)
        padding: Any = vars(self)["padding"]
        sides: str | Sides
        if isinstance(padding, str):
            names = ("valid", "same") if self.needs_images else ("valid", "same", "causal")
            padding = sides = check_choice("padding", padding.lower(), names)
            if padding == "causal":
                sides = (0, 0), ((sizes[1] - 1) * dilations[1], 0)
        elif self.needs_images:
            padding = sides = check_sides("padding", padding, MAX_WINDOW)
        else:
            padding = check_pair("padding", padding, 0, MAX_WINDOW)
            sides = (0, 0), padding
        vars(self)["padding"] = padding
        self.axes: Axes = axes_of(sizes, strides, dilations, sides)

    def _checked_pair(self, name: str) -> Pair:
        value = getattr(self, name)
        if self.needs_images:
            setattr(self, name, pair := check_pair(name, value, most=MAX_WINDOW))
            return pair
        alone = value[0] if isinstance(value, tuple | list) and len(value) == 1 else value
        setattr(self, name, length := check_int(name, alone, 1, MAX_WINDOW))
        return 1, length

    def output_channels(self, channels: int) -> int:
        """How many channels come out, for so many going in."""
        return channels

    def output_dims(self, *inputs: Dims) -> Dims:
        if not self.needs_images:
            check_signals(inputs[0])
        *lengths, channels = inputs[0]
        axes = self.axes[-len(lengths) :]
        places = [
            None if n is None else axis.places(n) for axis, n in zip(axes, lengths, strict=True)
        ]
        if any(count is not None and count < 1 for count in places):
            span = format_shape([axis.span for axis in axes])
            window = f"{span} window" if self.needs_images else f"window of {span}"
            more = "larger images" if self.needs_images else "longer signals"
            raise ValueError(
                f"its {window} is larger than that, padding included. Use {more}, a smaller "
                "window, padding='same' or fewer pooling layers."
            )
        return (*places, self.output_channels(*known((channels,))))

    def geometry(self, input_dims: Dims) -> Geometry:
        """Sizes, strides and padding for an input of (height, width, channels)."""
        x = Plane.of(known(input_dims))
        return sliding_geometry(self.axes, x, self.output_channels(x.channels))
