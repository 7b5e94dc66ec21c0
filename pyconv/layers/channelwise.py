"""Keras's `axis` argument, which can only name the channels."""

from dataclasses import dataclass

from ..core.layer import Dims, Layer
from ..support.validation import check_int


@dataclass(eq=False, repr=False)
class AlongChannels(Layer):
    """A layer with an `axis`: -1, or the last axis's number. It is stored as -1."""

    def check_settings(self) -> None:
        axis = vars(self)["axis"]
        if isinstance(axis, list | tuple) and len(axis) == 1:
            (axis,) = axis
        if isinstance(axis, list | tuple) or check_int("axis", axis, -4, 3) not in (-1, 1, 2, 3):
            raise ValueError(f"axis is {axis!r}; expected -1, since it works on the channels only.")
        self._given_axis, vars(self)["axis"] = axis, -1

    def output_dims(self, *inputs: Dims) -> Dims:
        if self._given_axis not in (-1, len(inputs[0])):
            raise ValueError(
                f"its axis is {self._given_axis}, but it works on the channels only. They come "
                f"last, as axis {len(inputs[0])} or -1."
            )
        return inputs[0]
