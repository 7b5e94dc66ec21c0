"""The input of a ready-made network."""

from collections.abc import Sequence

from ..core.layer import Input, Tensor
from ..support.validation import format_shape

Shape = Sequence[int | None]


def image_input(input_shape: Shape) -> Tensor:
    """An `Input`, which must be of images."""
    start = Input(input_shape)
    if len(start.dims) != 3:
        raise ValueError(
            f"input_shape is {format_shape(start.dims)}; expected (height, width, channels). "
            "Grey images have 1 channel."
        )
    return start
