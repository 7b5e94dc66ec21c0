"""Layers that join the branches of a graph. They are called on a list of tensors."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import reduce
from itertools import zip_longest
from typing import ClassVar

from ..core.layer import Dims, Layer, Lowering, known
from ..engine import steps
from ..engine.steps import Step
from ..support.validation import check_bool
from .channelwise import AlongChannels


def _shared(shapes: Sequence[Dims], what: str) -> Dims:
    """The one shape that they all have, where a side that can vary matches any other."""
    if len(set(map(len, shapes))) == 1:
        sides = [set(side) - {None} for side in zip(*shapes, strict=True)]
        if all(len(side) <= 1 for side in sides):
            return tuple(side.pop() if side else None for side in sides)
    raise ValueError(
        f"they must have the same {what}. Use padding='same', Cropping2D or ZeroPadding2D, "
        "or an image size that the pools divide evenly."
    )


@dataclass(eq=False, repr=False)
class Add(Layer):
    """The sum of tensors of one shape."""

    merges: ClassVar[bool] = True

    def output_dims(self, *inputs: Dims) -> Dims:
        return _shared(inputs, "shape")

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        return reduce(steps.Add, inputs)


@dataclass(eq=False, repr=False)
class Multiply(Layer):
    """The product of tensors. A side of 1 is broadcast, and so is a vector over an image."""

    merges: ClassVar[bool] = True

    def output_dims(self, *inputs: Dims) -> Dims:
        axes = zip_longest(*(reversed(dims) for dims in inputs), fillvalue=1)
        sides = ([(side,) for side in axis if side != 1] or [(1,)] for axis in axes)
        return tuple(_shared(side, "shape, but for sides of 1")[0] for side in sides)[::-1]

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        return reduce(steps.Multiply, inputs)


@dataclass(eq=False, repr=False)
class Concatenate(AlongChannels):
    """Joins tensors along their last axis, the channels.

    With `crop`, images that differ in size lose rows at the bottom and columns at the right, down
    to the smallest. A skip then fits its decoder even where a pool has rounded an odd size up.
    """

    axis: int = -1
    _: KW_ONLY
    crop: bool = False

    merges: ClassVar[bool] = True

    def check_settings(self) -> None:
        if isinstance(self.axis, list | tuple):
            raise TypeError("axis is a list. Call the layer on the tensors: Concatenate()([a, b]).")
        super().check_settings()
        self.crop = check_bool("crop", self.crop)

    def output_dims(self, *inputs: Dims) -> Dims:
        super().output_dims(*inputs)
        channels = sum(known(tuple(dims[-1] for dims in inputs)))
        if self.crop and all(len(dims) == 3 for dims in inputs):
            sides = zip(*(dims[:2] for dims in inputs), strict=True)
            return (*(None if None in side else min(known(side)) for side in sides), channels)
        return (*_shared([dims[:-1] for dims in inputs], "height and width"), channels)

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        return steps.Concatenate(inputs, self.crop)
