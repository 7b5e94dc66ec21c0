"""Layers that change an image's size and have no weights."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

from ..core.layer import Dims, Layer, Lowering, Preset
from ..engine import steps
from ..engine.steps import Step
from ..support.settings import optional
from ..support.validation import Pair, Sides, check_bool, check_choice, check_pair, check_sides
from .sliding import MAX_WINDOW


@dataclass(eq=False, repr=False)
class _Resizing(Layer):
    needs_images: ClassVar[bool] = True

    def length(self, axis: int, length: int) -> int:
        """The output's length along rows (0) or columns (1)."""
        raise NotImplementedError

    def output_dims(self, *inputs: Dims) -> Dims:
        *lengths, channels = inputs[0]
        resized = [None if n is None else self.length(axis, n) for axis, n in enumerate(lengths)]
        if any(length is not None and length < 1 for length in resized):
            raise ValueError("nothing would be left. Crop less, or use larger images.")
        return (*resized, channels)


@dataclass(eq=False, repr=False)
class UpSampling2D(_Resizing):
    """Enlarges by whole factors: "nearest" repeats pixels, "bilinear" blends them.

    Blending lines up the outer edges of the two images, or with `align_corners` the centres of
    their corner pixels.
    """

    size: int | Pair = 2
    _: KW_ONLY
    interpolation: str = "nearest"
    align_corners: bool = optional(False)

    preset = Preset("Upsampling")

    def check_settings(self) -> None:
        self.size = self._factors = check_pair("size", self.size, most=MAX_WINDOW)
        check_choice("interpolation", self.interpolation, ("nearest", "bilinear"))
        self.align_corners = check_bool("align_corners", self.align_corners)
        if self.align_corners and self.interpolation != "bilinear":
            raise ValueError("align_corners is True, which needs interpolation='bilinear'.")

    def length(self, axis: int, length: int) -> int:
        return length * self._factors[axis]

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        bilinear = self.interpolation == "bilinear"
        return steps.Upsample(inputs[0], self._factors, bilinear, self.align_corners)


@dataclass(eq=False, repr=False)
class _Reframing(_Resizing):
    def margins(self, axis: int) -> Pair:
        """How many pixels are added (or, if negative, removed) before and after."""
        raise NotImplementedError

    def length(self, axis: int, length: int) -> int:
        return length + sum(self.margins(axis))

    def lower(self, lowering: Lowering, *inputs: Step) -> Step:
        return steps.Reframe(inputs[0], (self.margins(0), self.margins(1)))


@dataclass(eq=False, repr=False)
class ZeroPadding2D(_Reframing):
    """Adds a border of zeros: a number, (rows, columns) or ((top, bottom), (left, right))."""

    padding: int | Pair | Sides = 1

    preset = Preset("Zero padding")

    def check_settings(self) -> None:
        self.padding = self._sides = check_sides("padding", self.padding, MAX_WINDOW)

    def margins(self, axis: int) -> Pair:
        return self._sides[axis]


@dataclass(eq=False, repr=False)
class Cropping2D(_Reframing):
    """Removes a border: a number, (rows, columns) or ((top, bottom), (left, right))."""

    cropping: int | Pair | Sides = 0

    preset = Preset("Cropping", cropping=1)

    def check_settings(self) -> None:
        self.cropping = self._sides = check_sides("cropping", self.cropping)

    def margins(self, axis: int) -> Pair:
        before, after = self._sides[axis]
        return -before, -after
