"""Random changes to each training batch."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..engine.warp import warp
from ..support.validation import (
    Pair,
    check_bool,
    check_choice,
    check_float,
    check_pair,
    format_shape,
)

if TYPE_CHECKING:
    from numpy.random import Generator


@dataclass(frozen=True, kw_only=True)
class Augment:
    """Flips, shifts, turns, zooms, dims and crops each image at random, and its mask with it.

    Each amount is the most in either direction. Borders reflect, so no corner is filled in.

    Attributes:
        flip: True or "horizontal" mirrors left and right; also "vertical" and "both".
        shift: A fraction of each side, rounded to whole pixels.
        degrees: Of rotation.
        zoom: 0.2 scales by 0.8 to 1.2.
        brightness: 0.2 multiplies the values by 0.8 to 1.2.
        crop: The side, or `(height, width)`, in pixels of a window at a random place.
    """

    flip: bool | str = False
    shift: float = 0.0
    degrees: float = 0.0
    zoom: float = 0.0
    brightness: float = 0.0
    crop: int | Pair | None = None

    def __post_init__(self) -> None:
        fields = vars(self)
        if isinstance(self.flip, str):
            check_choice("flip", self.flip, ("horizontal", "vertical", "both"))
        else:
            fields["flip"] = check_bool("flip", self.flip)
        for name in ("shift", "zoom", "brightness"):
            fields[name] = check_float(f"{name}, a fraction,", fields[name], 0, 1)
        fields["degrees"] = check_float("degrees", self.degrees, 0, 361)
        if self.crop is not None:
            fields["crop"] = check_pair("crop", self.crop)

    def output_shape(self, image_shape: tuple[int, ...]) -> tuple[int, int, int]:
        """Return the shape of an augmented image, given one of `(h, w, c)`."""
        if len(image_shape) != 3:
            raise ValueError(
                f"Augment needs images, and the samples are {format_shape(image_shape)}."
            )
        height, width, channels = image_shape
        crop = (height, width) if self.crop is None else check_pair("crop", self.crop)
        if crop[0] > height or crop[1] > width:
            raise ValueError(
                f"crop is {format_shape(crop)}, but the images are "
                f"{format_shape((height, width))}. "
                "Give a smaller crop."
            )
        return *crop, channels

    def apply(
        self,
        images: NDArray[Any],
        labels: NDArray[Any],
        rows: ArrayLike,
        random: Generator,
        part: slice = slice(None),
        extents: NDArray[Any] | None = None,
    ) -> tuple[NDArray[np.float32], NDArray[Any]]:
        """Return one batch: the changed `images[rows]`, as float32, and their labels or masks.

        Only `rows[part]` is returned, with the changes that it has within the whole batch.
        Crops keep to `extents`: for each row and axis, where its mask's labels start and end.
        """
        height, width, _ = self.output_shape(images.shape[1:])
        has_masks = labels.ndim >= 3
        if has_masks and labels.shape[1:3] != images.shape[1:3]:
            raise ValueError(
                f"The masks are {format_shape(labels.shape[1:3])} and the images "
                f"{format_shape(images.shape[1:3])}. "
                "Augment moves them together, so they need one size."
            )
        chosen = np.asarray(rows, np.int64)
        draws = random.uniform(-1, 1, (len(chosen), 9))[part].T
        chosen = np.ascontiguousarray(chosen[part])
        extents = None if extents is None else extents[part]
        maps = self._maps(draws, images.shape[1:3], (height, width), extents)
        x = warp(images, chosen, maps, (height, width))
        if not has_masks:
            return x, labels[chosen]
        return x, warp(labels, chosen, maps, (height, width), nearest=True).astype(labels.dtype)

    def _maps(
        self,
        draws: NDArray[Any],
        size: tuple[int, ...],
        crop: Pair,
        extents: NDArray[Any] | None,
    ) -> NDArray[Any]:
        """For each image, where each new pixel comes from, in the form that `warp` takes."""
        turn, zoom, gain = draws[:3]
        flips = self.flip in ("vertical", "both"), self.flip in (True, "horizontal", "both")
        scale = 1 / (1 + self.zoom * zoom)
        angle = math.radians(self.degrees) * turn
        cos, sin = np.cos(angle) * scale, np.sin(angle) * scale
        middle = (crop[0] - 1) / 2, (crop[1] - 1) / 2
        maps = np.empty((7, len(turn)))
        maps[0], maps[1], maps[3], maps[4] = cos, -sin, sin, cos
        for axis in range(2):
            if flips[axis]:
                maps[axis:6:3] *= np.copysign(1, draws[3 + axis])
        for axis in range(2):
            # Whole pixels keep an image sharp unless it also turns or zooms.
            centre = middle[axis] + np.rint(self.shift * size[axis] * draws[5 + axis])
            if spare := size[axis] - crop[axis]:
                first, last = 0, spare
                if extents is not None:  # within the labels, or around them if they are smaller
                    first, last = np.sort(extents[:, axis] - (0, crop[axis])).clip(0, spare).T
                centre += first + np.floor((draws[7 + axis] + 1) / 2 * (last - first + 1))
            maps[3 * axis + 2] = (
                centre - middle[0] * maps[3 * axis] - middle[1] * maps[3 * axis + 1]
            )
        maps[6] = 1 + self.brightness * gain
        return maps.T
