"""How a file becomes pixels: the one path that training and prediction share."""

from __future__ import annotations

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..support.validation import (
    Pair,
    as_real_array,
    check_choice,
    check_float,
    check_int,
    check_pair,
)
from .images.limits import check_size
from .images.mask_values import MaskValue, checked_values, classes_of, pixel_table
from .images.pixels import WHOLE, Bounds, Pixels, over_white, with_channels, with_depth

if TYPE_CHECKING:
    from PIL import Image

    from .images.resizing import Span

FilePath = str | os.PathLike[str]
Result = TypeVar("Result")

_OVERSAMPLING = 1.5  # a JPEG decodes to at least this multiple of the size that is wanted


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How images are prepared. A field that is None leaves each file as it is in that respect.

    The fields are JSON values: `Recipe(**dataclasses.asdict(recipe))` is a round trip.

    Attributes:
        size: `(height, width)`.
        channels: 1 for grey or 3 for RGB, both over white, or 4 to keep alpha.
        resize: "stretch", "crop" (the centre) or "pad".
        crop_fraction: The share of the largest fitting crop's sides that "crop" keeps.
        interpolation: "bilinear" or "bicubic". Both are antialiased.
        depth: "uint8" or "uint16" puts both kinds of file on that scale. "float32" keeps values.
        mask_values: For segmentation, the value that each class has in mask files.
    """

    size: Pair | None = None
    channels: int | None = None
    resize: str = "stretch"
    crop_fraction: float = 1.0
    interpolation: str = "bilinear"
    depth: str | None = None
    mask_values: tuple[MaskValue, ...] | None = None

    def __post_init__(self) -> None:
        fields = vars(self)
        if self.size is not None:
            fields["size"] = check_pair("The image size", self.size)
            check_size(*self.size)
        if self.channels is not None:
            fields["channels"] = check_int("channels", self.channels)
        check_choice("resize", self.resize, ("stretch", "crop", "pad"))
        fields["crop_fraction"] = check_float("crop_fraction", self.crop_fraction, 0.01)
        if self.crop_fraction > 1:
            raise ValueError(f"crop_fraction is {self.crop_fraction}; expected at most 1.")
        check_choice("interpolation", self.interpolation, ("bilinear", "bicubic"))
        if self.depth is not None:
            check_choice("depth", self.depth, ("uint8", "uint16", "float32"))
        if self.mask_values is not None:
            fields["mask_values"] = checked_values(self.mask_values)

    def read(self, path: FilePath) -> Pixels:
        """Return an image file as `(h, w, c)`."""
        return _from_file(
            path, lambda content: np.require(self.decode(content)[0], None, ["C", "W"])
        )

    def decode(self, content: bytes) -> tuple[Pixels, Pair]:
        """Return the pixels of a file's content, and the upright size that the file had."""
        from .images.decoding import decode

        least = self.size and math.ceil(_OVERSAMPLING * max(self.size) / self.crop_fraction)
        picture = decode(content, least_side=least)
        pixels = picture.pixels
        if isinstance(pixels, np.ndarray) and pixels.shape[2] in (2, 4) and self.channels != 4:
            pixels = over_white(pixels)
        return self._fitted(pixels, picture.size, picture.bounds), picture.size

    def prepare(self, image: ArrayLike) -> Pixels:
        """Return an `(h, w)` or `(h, w, c)` array as `read` would return a file of it.

        Arrays other than uint8 and uint16 keep their values, as float32.
        """
        pixels = as_real_array("The image", image)
        if pixels.ndim not in (2, 3) or not pixels.size:
            raise ValueError(f"The image has shape {pixels.shape}; expected (h, w) or (h, w, c).")
        stored = pixels.dtype.name if pixels.dtype.name in ("uint8", "uint16") else "float32"
        pixels = np.atleast_3d(pixels.astype(stored, copy=False))
        if pixels.shape[2] in (2, 4) and self.channels in (1, 3):
            if stored == "float32" and not 0 <= pixels[..., -1].min() <= pixels[..., -1].max() <= 1:
                raise ValueError("The image's alpha is not within 0 to 1. Give it as uint8.")
            pixels = over_white(pixels)
        return np.array(self._fitted(pixels, (pixels.shape[0], pixels.shape[1])), order="C")

    def read_mask(self, path: FilePath) -> NDArray[np.uint8]:
        """Return a mask file as `(h, w)` class numbers."""
        from .images.masks import decode_mask

        if not self.mask_values:
            raise ValueError("This recipe has no mask_values. Use that of a data set with masks.")
        mask = _from_file(path, decode_mask)
        classes = classes_of(mask.codes, self.mask_values, os.fspath(path))
        return classes.take(self.prepare_mask(mask.indices))

    def prepare_mask(self, mask: NDArray[Any]) -> NDArray[Any]:
        """Move a mask's pixels as its image's are moved. No new value appears."""
        height, width = mask.shape[:2]
        if (spans := self._spans((height, width))) is None:
            return mask
        return mask[np.ix_(spans[0].sources(height), spans[1].sources(width))]

    def restore_mask(self, classes: ArrayLike, size: Pair | None = None) -> NDArray[Any]:
        """Return `(h, w)` class numbers as a mask file would hold them, for an image of `size`.

        The result is `(h, w)`, or RGB or RGBA if the masks were. What a crop left out takes the
        class of the nearest pixel.
        """
        mask = as_real_array("classes", classes)
        values = self.mask_values or range(int(mask.max(initial=0)) + 1)
        if mask.ndim != 2 or mask.dtype.kind == "f" or mask.min() < 0 or mask.max() >= len(values):
            raise ValueError(f"classes must be (h, w) integers from 0 to {len(values) - 1}.")
        if size is not None:
            from .images.resizing import spans

            size = check_pair("size", size)
            check_size(*size)
            resize = self.resize if self.size else "stretch"
            rows, columns = spans(size, (len(mask), mask.shape[1]), resize, self.crop_fraction)
            mask = mask[np.ix_(rows.targets(size[0]), columns.targets(size[1]))]
        return pixel_table(values).take(mask, axis=0)

    def _spans(self, size: Pair) -> tuple[Span, Span] | None:
        if self.size is None or (self.size == size and self.crop_fraction == 1):
            return None
        from .images.resizing import spans

        return spans(size, self.size, self.resize, self.crop_fraction)

    def _fitted(self, source: Pixels | Image.Image, size: Pair, bounds: Bounds = WHOLE) -> Pixels:
        if spans := self._spans(size):
            from .images.resizing import resized

            rows, columns = spans[0].within(*bounds[0]), spans[1].within(*bounds[1])
            # A mask has no class for a black border, so both reflect instead.
            pixels = resized(
                source, rows, columns, self.interpolation, self.mask_values is not None
            )
        else:
            pixels = np.atleast_3d(np.asarray(source))
        return with_depth(with_channels(pixels, self.channels), self.depth)


def read_image(
    path: FilePath,
    *,
    size: int | Pair | None = None,
    channels: int | None = None,
    resize: str = "stretch",
) -> Pixels:
    """Return an image file as `(h, w, c)`: upright, over white, and uint8 if it has 8 bits.

    A 16-bit file gives uint16, and a signed or floating-point TIFF float32. See `Recipe`.
    """
    sides = None if size is None else check_pair("size", size)
    return Recipe(size=sides, channels=channels, resize=resize).read(path)


def image_size(path: FilePath) -> Pair:
    """Return the height and width that `read_image` would give."""
    from .images.decoding import UnreadableError, upright_size

    try:
        return upright_size(path)
    except UnreadableError as error:
        raise _named(path, error) from error


def _from_file(path: FilePath, convert: Callable[[bytes], Result]) -> Result:
    from .images.decoding import UnreadableError, read_bytes

    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"The path is a {type(path).__name__}; expected the name of a file.")
    try:
        return convert(read_bytes(os.path.expanduser(path)))  # noqa: PTH111
    except UnreadableError as error:
        raise _named(path, error) from error


def _named(path: FilePath, error: Exception) -> ValueError:
    return ValueError(f"{os.fspath(path)!r} cannot be read: {error}.")
