"""Collects decoded images into one array, with one size, channel count and scale."""

from dataclasses import replace

import numpy as np

from ..support.validation import format_shape
from . import cache
from .images.depth import FULL, with_depth
from .images.pixels import Pixels, with_channels
from .recipe import Recipe


class MixedSizesError(ValueError):
    """The images differ in size, and no `image_size` was given."""


def scale_remarks(white: int | None, depth: str | None) -> list[str]:
    """What to tell the user of a measured `white`."""
    if white is None or white == FULL:
        return []
    change = "becomes 255" if depth == "uint8" else "is what 255 in an 8-bit file stands for"
    return [f"The 16-bit images use {white.bit_length()} bits, so {white:,} {change}."]


class ImageStack:
    """Starts with the first file's channels and depth, and widens them if a later file has more."""

    def __init__(self, capacity: int, slot: cache.Slot) -> None:
        self.capacity, self._slot = capacity, slot
        self.place: cache.Slot | None = None  # the slot, once the images are too many for memory
        self.stack: cache.Stack | None = None
        self._first_name = ""
        self._deep: list[bool] = []  # whether each image came with 16 bits

    def add(self, name: str, pixels: Pixels) -> None:
        """Take the next image."""
        self._deep.append(pixels.itemsize == 2)
        if self.stack is None:
            self._first_name = name
            self.stack = cache.Stack(pixels, self.capacity, self._place_for(pixels))
        elif (pixels.shape, pixels.dtype) != (self.stack.shape, self.stack.dtype):
            pixels = self._reconcile(self.stack, name, pixels)
        self.stack.append(pixels)

    def settle(self, recipe: Recipe, brightness: list[int]) -> Recipe:
        """Put all on one scale, given how bright the 16-bit files are, and give its recipe."""
        assert self.stack
        depth = recipe.depth or self.stack.dtype.name
        if brightness:
            converts, deep = recipe.finds_white, self._deep
            recipe = recipe.measured(brightness)

            def rescaled(number: int, pixels: Pixels) -> Pixels:
                own = pixels if deep[number] else with_depth(pixels, "uint8")
                return with_depth(own, depth, recipe.white)

            # 8-bit files among 16-bit ones were widened to the whole range.
            widened = depth == "uint16" and not recipe.depth and not all(deep)
            if (converts and depth == "uint8") or (widened and (recipe.white or FULL) < FULL):
                self.stack = self.stack.changed(rescaled, self.place)
        return replace(recipe, channels=self.stack.shape[2], depth=depth)

    def _place_for(self, pixels: Pixels) -> cache.Slot | None:
        if self.capacity * pixels.nbytes > cache.MAX_BYTES_IN_MEMORY:
            self.place = self._slot
        return self.place

    def _reconcile(self, stack: cache.Stack, name: str, pixels: Pixels) -> Pixels:
        if pixels.shape[:2] != stack.shape[:2]:
            raise MixedSizesError(
                f"The images differ in size: {self._first_name!r} is "
                f"{format_shape(stack.shape[:2])}, and "
                f"{name!r} is {format_shape(pixels.shape[:2])}. Give image_size=(height, width)."
            )
        if pixels.dtype.kind != stack.dtype.kind:
            raise ValueError(
                f"{self._first_name!r} holds {stack.dtype} values and {name!r} {pixels.dtype} "
                "ones, which share no scale. Save all the images in one way."
            )
        channels = max(pixels.shape[2], stack.shape[2])
        depth = np.promote_types(pixels.dtype, stack.dtype).name

        def widen(sample: Pixels) -> Pixels:
            return with_depth(with_channels(sample, channels), depth)

        pixels = widen(pixels)
        if (pixels.shape, pixels.dtype) != (stack.shape, stack.dtype):
            self.stack = stack.changed(lambda _, sample: widen(sample), self._place_for(pixels))
        return pixels
